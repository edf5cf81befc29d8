"""One job on several workers, with real servers and processes."""

import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest

from api.server import Server
from benchmarks.harness.calls import Calls, community_graph
from benchmarks.harness.installation import ROOT
from benchmarks.harness.programs import eventually
from gpu_core.spec.errors import DeviceUnavailableError
from tests.service.support import ENDLESS, require_pytorch, until_training
from tests.worker.hooks import before_order, kill_at_checkpoint
from worker.service import Worker

ADDRESSES = {"127.0.0.2", "127.0.0.3"}
TEAM = {"workers": 2}


@pytest.fixture(autouse=True)
def pytorch():
    require_pytorch()


@pytest.fixture
def processes(monkeypatch):
    """Those of the jobs' attempts, in the order in which they start."""
    found = []

    def note(process, order):
        if "spec" in order:
            found.append(psutil.Process(process.pid))

    before_order(monkeypatch, note)
    return found


@pytest.fixture
def start(stack, tmp_path, compiled_kernels):
    def start(settings, addresses=ADDRESSES):
        calls = stack.enter_context(Calls(stack.enter_context(Server(settings, port=0)).url))
        workers = []
        for number, address in enumerate(addresses):
            own = {"cluster_address": ip_address(address), "scratch_dir": f"{tmp_path}/{number}"}
            workers.append(stack.enter_context(Worker(settings.model_copy(update=own))))
        edges, labels = community_graph(1000)
        spec = {"dataset": calls.upload(edges), "dim": 16, "epochs": 600}
        return calls, workers, spec | {"evaluate": {"labels": calls.upload(labels, kind="labels")}}

    return start


@pytest.fixture
def on_servers(settings, postgres, redis):
    servers = {"database_url": postgres.create_database(), "broker_url": redis.url}
    return settings.model_copy(update=servers)


def listening(processes):
    sockets = (it for each in processes for it in each.net_connections())
    return {it.laddr.ip for it in sockets if it.status == "LISTEN"}


def has_pytorch(process):
    return "libtorch" in Path(f"/proc/{process.pid}/maps").read_text()


def resumed_at(calls, job):
    events = (it for it in calls.events(job) if it["type"] == "progress" and it["attempt"] == 2)
    return next(events)["progress"]["fraction"]


def test_two_workers_lose_a_process_and_learn_what_one_does(start, on_servers, monkeypatch):
    calls, _, spec = start(on_servers)
    assert [each["in_cluster"] for each in calls.read("/v1/workers")["items"]] == [True, True]
    alone = calls.finished(calls.submit(**spec, resources={"partitions": 2}))
    kill_at_checkpoint(monkeypatch, 3)
    job = calls.finished(calls.submit(**spec, resources=TEAM, checkpoint_seconds=0.001))

    assert (job["status"], job["attempt"], job["device"]) == ("succeeded", 2, "cpu,cpu")
    assert resumed_at(calls, job["id"]) > 0
    assert job["metrics"]["micro_f1"] == pytest.approx(alone["metrics"]["micro_f1"], abs=0.01)
    assert job["metrics"]["micro_f1"] > 0.95 and job["metrics"]["sent_bytes_per_sweep"] > 0
    listed = [calls.read(f"/v1/jobs/{it['id']}/artifacts")["items"] for it in (job, alone)]
    assert len({frozenset(item["name"] for item in items) for items in listed}) == 1
    assert all(calls.checksums_match(job["id"]))
    assert calls.read(f"/v1/jobs/{job['id']}/neighbors", id="0")["items"]
    assert calls.reserved_bytes() == 0


def test_only_a_job_on_several_workers_loads_pytorch_and_listens(start, settings, processes):
    calls, _, spec = start(settings)
    spec |= ENDLESS
    for resources, addresses in ({}, set()), (TEAM, ADDRESSES):
        until_training(calls, job := calls.submit(**spec, resources=resources))
        assert listening(processes) == addresses
        assert {has_pytorch(each) for each in processes} == {bool(addresses)}
        calls.post(f"/v1/jobs/{job}/cancel")
        assert calls.finished(job)["status"] == "cancelled"
        assert not any(each.is_running() for each in processes)
        assert not listening([psutil.Process()]) & ADDRESSES
        assert calls.reserved_bytes() == 0
        processes.clear()


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_two_workers_resume_to_the_bytes_of_two_devices(start, settings, monkeypatch, device):
    changes = {"devices": device, "logical_devices": 2}
    try:  # NCCL can only be given an interface's first address
        calls, *_ = start(settings.model_copy(update=changes), ["127.0.0.1"] * 2)
    except DeviceUnavailableError:
        pytest.skip("needs an NVIDIA GPU and the extra cuda12 or cuda13")
    rows = (f"{node},r{step},{(node + step) % 300}\n" for node in range(300) for step in (1, 2, 7))
    spec = {"dataset": calls.upload("".join(rows).encode(), kind="triples"), "model": "complex"}
    spec |= {"dim": 16, "epochs": 2, "deterministic": True, "evaluate": {"holdout": 0.1}}

    def checksums(resources, **more):
        resources |= {"device": device, "compress": True}
        job = calls.finished(calls.submit(**spec, **more, resources=resources))
        assert job["status"] == "succeeded", job["error"]
        items = calls.read(f"/v1/jobs/{job['id']}/artifacts")["items"]
        return job["attempt"], [it["sha256"] for it in items if it["name"].endswith(".parquet")]

    _, expected = checksums({"devices": 2})
    kill_at_checkpoint(monkeypatch, 5)
    assert checksums(dict(TEAM), checkpoint_seconds=0.001) == (2, expected)


@pytest.mark.slow
def test_a_worker_that_stops_leaves_a_checkpoint_in_a_bucket_for_the_other(
    start, settings_on_servers
):
    calls, workers, spec = start(settings_on_servers.model_copy(update={"patience_seconds": 0}))
    until_training(calls, job_id := calls.submit(**spec | {"epochs": 20_000}, resources=TEAM))
    workers[0].__exit__()
    job = calls.finished(job_id)
    assert (job["status"], job["attempt"], job["plan"]["workers"]) == ("succeeded", 2, 1)
    assert resumed_at(calls, job_id) > 0 and job["metrics"]["micro_f1"] > 0.95
    assert "ended on 1 of its 2" in job["warnings"][-1]
    eventually(lambda: calls.reserved_bytes() == 0)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_every_job_ends_once_through_one_fault_of_each_kind(postgres, redis, compiled_kernels):
    if subprocess.run("ip -V && socat -V && unshare --net true", shell=True).returncode:
        pytest.skip("needs iproute2, socat and the right to make a network namespace")
    command = [sys.executable, "-m", "benchmarks.cluster", "faults", "--runs", "6"]
    subprocess.run(command, cwd=ROOT, check=True)
