"""Standbys and exiting processes are in the ledger, and give way to work."""

from jobstore.admission import idle
from jobstore.database.tables import IdleRow, LeaseRow, WorkerRow
from jobstore.work import leases, recovery
from jobstore.work.claims import claim_work
from tests.jobstore.conftest import TRAINED
from tests.service.support import GIB

CONTEXT = GIB // 2  # what a standby really takes of a card


def stand_by(bench, worker="a", purpose="cuda:0"):
    hardware = bench.hardware[worker]
    return idle.reserve_standby(
        bench.store.database, worker, purpose, hardware.machine, hardware.free_memory
    )


def exiting(bench):
    return {row.id for row in bench.all(IdleRow) if row.exiting}


def let_exit(bench):
    with bench.store.database.write() as session:
        session.query(IdleRow).filter_by(exiting=True).delete()


def taken_over(bench, worker="a"):
    claims = claim_work(bench.store, bench.schedulers[worker], worker)
    return [claim.start.standby and claim.start.standby.id for claim in claims]


def test_standbys_of_all_workers_keep_within_what_jobs_leave(bench_on_each_database):
    bench = bench_on_each_database
    bench.plug_in(10)
    bench.add_worker("a", memory_capacity=5 * GIB)
    bench.add_worker("b", memory_capacity=5 * GIB)
    job = bench.submit(4)
    assert bench.claim() == [job]
    assert stand_by(bench, "a")
    assert not stand_by(bench, "b")
    bench.end(job)
    assert stand_by(bench, "b")


def test_standbys_keep_within_the_hosts_memory(bench):
    bench.plug_in(10)
    bench.add_worker(host_memory_capacity=int(1.2 * GIB))
    assert stand_by(bench)
    assert not stand_by(bench)


def test_a_job_that_needs_the_whole_capacity_takes_its_standby_over(bench):
    bench.plug_in(10)
    bench.add_worker(memory_capacity=4 * GIB)
    standby = stand_by(bench)
    bench.submit(4, resources={"partitions": 1})
    assert taken_over(bench) == [standby]
    assert bench.all(IdleRow) == []


def test_a_standby_serves_one_job_on_its_own_device_and_worker(bench):
    bench.plug_in(10)
    bench.add_worker("a")
    bench.add_worker("b")
    stand_by(bench, "b")
    own = stand_by(bench, "a")
    bench.submit(resources={"device": "cpu"})
    bench.submit()
    bench.submit()
    assert taken_over(bench) == [None, own, None]
    assert not exiting(bench)


def test_another_workers_standby_is_evicted_and_the_job_keeps_its_turn(bench_on_each_database):
    bench = bench_on_each_database
    bench.plug_in(10)
    bench.add_worker("a")
    bench.add_worker("b")
    own, other = stand_by(bench, "a"), stand_by(bench, "b")
    large, small = bench.submit(10), bench.submit()
    for _ in range(2):
        assert bench.claim() == []
        assert exiting(bench) == {other}
    let_exit(bench)
    assert taken_over(bench) == [own]
    assert (bench.row(large).status, bench.row(small).status) == ("running", "queued")
    assert bench.row(large).plan["partitions"] == 1


def test_a_standby_is_not_taken_for_another_program_and_does_not_hide_one(bench):
    (card,) = bench.plug_in(10)
    bench.add_worker()
    standby = stand_by(bench)
    card.free = card.total - 2 * CONTEXT
    job = bench.submit(10, resources={"partitions": 1})
    assert bench.claim() == []
    assert "idle process" in bench.row(job).waiting_for
    assert exiting(bench) == {standby}

    let_exit(bench)
    card.free += CONTEXT - GIB // 4
    assert bench.claim() == []
    assert "other programs" in bench.row(job).waiting_for
    card.free = card.total
    assert bench.claim() == [job]


def test_a_job_is_planned_into_2_gib_that_standbys_share_with_it(bench):
    def read_card():
        card.free = 2 * GIB - len(bench.all(IdleRow)) * CONTEXT

    (card,) = bench.plug_in(80)
    bench.add_worker()
    assert all(stand_by(bench) for _ in range(3))
    read_card()
    job = bench.submit(8)
    bench.change(job, queued_at=0)
    for _ in range(2):  # the other standbys go, and then its own
        assert bench.claim() == []
        let_exit(bench)
        read_card()
    assert bench.claim() == [job]
    assert bench.row(job).plan["partitions"] > 1


def test_a_finished_job_frees_its_slot_at_once_and_its_memory_when_it_has_exited(bench):
    bench.plug_in(10)
    bench.add_worker(jobs_per_device=1)
    first = bench.submit(6)
    bench.claim()
    with bench.store.database.write() as session:
        lease = session.get(LeaseRow, (first, 0))
        idle.keep_until_exit(session, lease, bench.hardware["a"].machine)
        leases.end(session, lease, TRAINED, bench.store.settings)
    small = bench.submit(2)
    assert bench.claim() == [small]
    bench.end(small)

    standby, large = stand_by(bench), bench.submit(6)
    assert bench.claim() == []
    assert "idle process" in bench.row(large).waiting_for
    let_exit(bench)
    assert taken_over(bench) == [standby]


def test_a_dead_workers_standby_leaves_the_ledger(bench):
    bench.plug_in(10)
    bench.add_worker("a")
    bench.add_worker("b")
    stand_by(bench, "b")
    bench.change("b", WorkerRow, expires_at=0)
    job = bench.submit(10)
    assert bench.claim() == [job]
    recovery.sweep(bench.store)
    assert bench.all(IdleRow) == []
