"""One API of several processes, beside the service that trains."""

import sys
from pathlib import Path

import psutil
import pytest

from benchmarks.harness.calls import Calls
from benchmarks.harness.installation import Graphkiln
from benchmarks.harness.programs import eventually
from graphkiln.embedded import EmbeddedService
from jobstore.access import create_key, revoke_key
from tests.service.support import EDGES, QUICK, problem

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has further processes")

LINKS = {"queries": [{"head": "7"}]}


def holder(api, client):
    """The process that has the other end of a client's connection."""
    stream = client.get("/healthz").extensions["network_stream"]
    first = psutil.Process(api.process.pid)
    for process in (first, *first.children(recursive=True)):
        if stream.get_extra_info("client_addr") in [it.raddr for it in process.net_connections()]:
            return process
    return None


def test_processes_share_connections_and_files_and_all_see_each_change(
    settings, compiled_kernels, tmp_path, stack
):
    key = create_key(settings, "shop")
    with EmbeddedService(settings) as service, Calls(service.url, key) as calls:
        dataset = calls.upload(EDGES)
        jobs = [calls.finished(calls.submit(dataset, seed=it, **QUICK))["id"] for it in (1, 2)]
    variables = settings.model_dump(include={"database_url", "broker_url", "storage_url"})
    variables |= {"api_processes": 3, "poll_seconds": 0.1}
    api = stack.enter_context(Graphkiln("api", tmp_path / "log", variables))
    clients = [stack.enter_context(Calls(api.url, key)) for _ in range(3)]
    processes = [holder(api, client) for client in clients]
    assert len(set(processes)) == 3

    def decoded_tables(job):
        return list(Path(settings.storage_url, "scratch").glob(f"{job}-*/context-vector"))

    for job in jobs:
        clients[1].put("/v1/aliases/shop", json={"job": job}).raise_for_status()
        answers = [client.post("/v1/jobs/@shop/predict", json=LINKS) for client in clients]
        assert {it.raise_for_status().headers["Graphkiln-Job"] for it in answers} == {job}
        assert len({it.content for it in answers}) == 1
        (table,) = decoded_tables(job)
        shared = {str(table), str(table.with_name("embeddings-index"))}
        assert all(shared <= {it.path for it in each.memory_maps()} for each in processes)

    for client in clients:
        client.post(f"/v1/jobs/{jobs[0]}/predict", json=LINKS).raise_for_status()
    clients[0].delete("/v1/aliases/shop").raise_for_status()
    clients[2].delete(f"/v1/jobs/{jobs[0]}").raise_for_status()
    for client in clients:
        problem(client.post(f"/v1/jobs/{jobs[0]}/predict", json=LINKS), 404, "not_found")
    eventually(lambda: not decoded_tables(jobs[0]))

    processes.pop().kill()
    eventually(lambda: "an API process ended" in api.log.read_text())
    clients[2] = stack.enter_context(Calls(api.url, key))
    processes.append(holder(api, clients[2]))
    assert len(set(processes)) == 3

    for client in clients:
        client.post(f"/v1/jobs/{jobs[1]}/predict", json=LINKS).raise_for_status()
    revoke_key(settings, "shop")
    for client in clients:
        problem(client.post(f"/v1/jobs/{jobs[1]}/predict", json=LINKS), 401, "unauthorized")

    everyone = processes[0].children(recursive=True)
    assert api.stop() == 0
    assert not any(it.is_running() for it in everyone) and not decoded_tables(jobs[1])
