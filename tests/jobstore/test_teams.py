"""Admitting and ending jobs on several workers, each of which has a simulated host of its own."""

from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import pytest
from pydantic import ValidationError

from gpu_core.spec.errors import DeviceUnavailableError, DoesNotFitError, SpecError
from jobstore.access import Owner
from jobstore.admission.ledger import reserved_by
from jobstore.database.tables import LeaseRow, WorkerRow
from jobstore.settings import Settings
from jobstore.work import jobs, recovery
from jobstore.work.leases import Ending
from tests.service.support import GIB
from worker.hardware import survey

TWO = {"workers": 2}
ISOLATED = Ending("isolated", {"code": "crashed", "detail": "It lost touch."})
DIVERGED = Ending("failed", {"code": "diverged", "detail": "It diverged."})


@pytest.fixture
def add_hosts(monkeypatch):
    monkeypatch.setattr(survey, "find_spec", lambda _: True)  # admission needs no PyTorch

    def add(bench, names, gib=8, address="127.0.0.1", **changes):
        changes |= {"cluster_address": address and ip_address(address), "devices": "cpu"}
        for name in names:
            monkeypatch.setattr(survey, "host_id", lambda name=name: name)
            bench.add_worker(name, host_memory_capacity=int(gib * GIB), **changes)

    return add


def holders(bench, job):
    leases = sorted(bench.all(LeaseRow), key=lambda lease: lease.member)
    return [lease.worker_id for lease in leases if lease.work_id == job]


def change_worker(bench, name, **values):
    with bench.store.database.write() as session:
        for field, value in values.items():
            setattr(session.get(WorkerRow, name), field, value)


def test_one_pass_reserves_on_all_workers_and_each_takes_its_part(bench, add_hosts):
    add_hosts(bench, "ab")
    add_hosts(bench, "c", address=None)
    job = bench.submit(3, resources=TWO)
    assert bench.claim("c") == [] and not bench.all(LeaseRow)
    assert bench.claim("a") == [job]
    assert sorted(holders(bench, job)) == ["a", "b"]
    assert (bench.claim("a"), bench.claim("b"), bench.claim("b")) == ([], [job], [])

    plan = bench.row(job).plan
    each = plan["host_bytes"] + plan["device_bytes"] + plan["overhead_bytes"]
    reserved = reserved_by(bench.all(LeaseRow))
    assert (plan["workers"], reserved["host-a"], reserved["host-b"]) == (2, each, each)


def test_nothing_is_reserved_while_one_worker_is_busy(bench, add_hosts):
    add_hosts(bench, "ab")
    alone = bench.submit(6)
    assert bench.claim("b") == [alone]
    team = bench.submit(3, resources=TWO)
    assert bench.claim("a") == [] and holders(bench, team) == []
    assert bench.row(team).waiting_for.startswith("2 workers at once")
    bench.end(alone)
    assert bench.claim("a") == [team]


def test_memory_that_other_programs_use_on_another_host_is_not_reserved(bench, add_hosts):
    add_hosts(bench, "abc")
    change_worker(bench, "b", usable={"host-b": GIB})
    job = bench.submit(3, resources=TWO)
    bench.claim("a")
    assert sorted(holders(bench, job)) == ["a", "c"]


def test_a_worker_that_is_stopping_is_not_counted_in(bench, add_hosts):
    add_hosts(bench, "ab")
    change_worker(bench, "b", usable={"b/cpu": 0})
    job = bench.submit(3, resources=TWO)
    assert bench.claim("a") == [] and holders(bench, job) == []


def test_two_jobs_that_want_the_same_workers_take_turns(bench_on_each_database, add_hosts):
    add_hosts(bench := bench_on_each_database, "abc")
    waiting = [bench.submit(3, resources=TWO) for _ in range(3)]
    for job in waiting:
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(bench.claim, "abc"))
        assert [lease.work_id for lease in bench.all(LeaseRow)] == [job, job]
        bench.end(job, Ending("succeeded"), member=1)
        bench.end(job)
    assert {bench.row(job).status for job in waiting} == {"succeeded"}


def test_jobs_on_one_worker_cannot_starve_a_team(bench, add_hosts):
    add_hosts(bench, "ab")
    running = bench.submit(6)
    bench.claim("b")
    team, later = bench.submit(3, resources=TWO), bench.submit(6)
    bench.change(team, queued_at=0)
    assert bench.claim("a") == []
    assert "ahead in the queue" in bench.row(later).waiting_for
    bench.end(running)
    assert bench.claim("b") == [team]


def test_a_team_cannot_starve_a_job_that_only_another_worker_holds(bench, add_hosts):
    add_hosts(bench, "a", gib=8)
    add_hosts(bench, "b", gib=20)
    running = bench.submit(9)
    assert bench.claim("b") == [running]
    large, team = bench.submit(17), bench.submit(3, resources=TWO)
    bench.change(large, queued_at=0)
    assert bench.claim("a") == [] and holders(bench, team) == []
    bench.end(running)
    assert bench.claim("b") == [large]


def test_a_job_too_large_for_any_host_is_told_how_many_workers_would_do(bench, add_hosts):
    add_hosts(bench, "a", gib=16)
    with pytest.raises(DoesNotFitError, match="each with a host of that size") as refusal:
        bench.submit(30)
    (change,) = (it for it in refusal.value.would_fit if "resources.workers" in it)
    workers = change["resources.workers"]
    add_hosts(bench, "bcdefghijklmnop"[: workers - 1], gib=16)
    with pytest.raises(DoesNotFitError):
        bench.submit(30, resources={"workers": workers - 1})
    job = bench.submit(30, resources={"workers": workers})
    assert bench.claim("a") == [job] and len(holders(bench, job)) == workers


def test_a_job_needs_enough_workers_that_have_an_address(make_bench, add_hosts):
    add_hosts(bench := make_bench(), "a")
    add_hosts(bench, "b", address=None)
    with pytest.raises(DeviceUnavailableError, match="2 workers, and 1 can join"):
        bench.submit(resources=TWO)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"model": "cleora", "resources": TWO}, "runs on one worker"),
        ({"resources": TWO | {"devices": 2}}, "one device"),
        ({"resources": {"workers": 3, "partitions": 2}}, "at least 3"),
        ({"resources": TWO, "tune": {}}, "`tune` runs on one worker"),
    ],
)
def test_what_cannot_be_shared_is_refused(bench, add_hosts, spec, cause):
    add_hosts(bench, "abc")
    with pytest.raises(SpecError, match=cause):
        bench.submit(**spec)


@pytest.fixture
def running(bench, add_hosts):
    add_hosts(bench, "ab")
    job = bench.submit(2, resources=TWO)
    assert bench.claim("a") == bench.claim("b") == [job]
    return job


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("ending", [DIVERGED, Ending("handed_back"), Ending.lost("Killed.")])
@pytest.mark.parametrize("is_noticed_first", [False, True])
def test_an_attempt_ends_with_its_last_worker_and_for_the_real_cause(
    bench, running, first, ending, is_noticed_first
):
    earlier, later = (ISOLATED, ending) if is_noticed_first else (ending, ISOLATED)
    bench.end(running, earlier, first)
    (other,) = bench.all(LeaseRow)
    assert other.ending and bench.row(running).status == "running"
    bench.end(running, later, 1 - first)
    job = bench.row(running)
    expected = {"failed": ("failed", 0), "handed_back": ("queued", 0), "lost": ("queued", 1)}
    assert (job.status, job.failures) == expected[ending.how]


def test_the_leaders_result_counts_even_if_another_worker_is_lost_after_it(bench, running):
    bench.end(running)
    bench.end(running, Ending.lost("Killed."), member=1)
    assert bench.row(running).status == "succeeded"


def test_cancelling_reaches_every_worker(bench, running):
    jobs.cancel(bench.store, Owner(), running)
    assert [lease.cancelled for lease in bench.all(LeaseRow)] == [True, True]


def test_a_job_that_has_lost_a_worker_waits_and_then_goes_on_with_fewer(bench, running):
    with bench.store.database.write() as session:
        recovery.declare_dead(session, "b")
    recovery.sweep(bench.store)
    (left,) = bench.all(LeaseRow)
    bench.end(running, ISOLATED, left.member)
    assert bench.claim("a") == []
    assert "2 workers, and 1 can join" in bench.row(running).waiting_for
    bench.change(running, queued_at=0)
    assert bench.claim("a") == [running]
    assert bench.row(running).plan["workers"] == 1


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "a-host"])
def test_the_address_is_one_address(tmp_path, address):
    with pytest.raises(ValidationError, match="cluster_address"):
        Settings.embedded(tmp_path, cluster_address=address)


def test_a_worker_without_pytorch_says_so_when_it_starts(bench, monkeypatch):
    monkeypatch.setattr(survey, "find_spec", lambda _: None)
    with pytest.raises(DeviceUnavailableError, match="the extra `cluster`"):
        bench.add_worker(cluster_address=ip_address("127.0.0.1"))
