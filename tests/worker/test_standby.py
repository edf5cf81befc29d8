"""Real processes that stand by, are taken over, are evicted and exit."""

import logging
import os
import re
import signal
import threading

import psutil
import pytest

from benchmarks.harness.programs import eventually
from gpu_core.planning.plan import OVERHEAD_BYTES
from tests.service.support import EDGES, QUICK
from tests.worker.hooks import before_order
from worker.processes import AttemptProcess


@pytest.fixture
def pids(caplog):
    """Of the log lines that begin with some words and have some fields."""
    caplog.set_level(logging.INFO, "worker")

    def find(words, **fields):
        lines = (each for each in caplog.records if fields.items() <= vars(each).items())
        matches = (re.match(rf"{words} in process (\d+)", line.getMessage()) for line in lines)
        return [int(match[1]) for match in matches if match]

    return find


def cpu(calls):
    return calls.read("/v1/workers")["items"][0]["devices"][0]


def test_a_standby_runs_one_job_and_is_replaced_even_if_it_dies(start_api, start_worker, pids):
    def standby(number):
        return eventually(lambda: pids("standby ready", device="cpu")[number:])[0]

    calls = start_api()
    start_worker(standby_processes=1, poll_seconds=0.05)
    graph, first = calls.upload(EDGES), standby(0)
    assert (cpu(calls)["standby_bytes"], calls.reserved_bytes()) == (OVERHEAD_BYTES["cpu"], 0)
    job = calls.finished(calls.submit(graph, **QUICK))
    assert (job["status"], pids("attempt started", job=job["id"])) == ("succeeded", [first])
    eventually(lambda: not psutil.pid_exists(first))

    os.kill(standby(1), signal.SIGKILL)
    standby(2)
    assert (cpu(calls)["standby_bytes"], cpu(calls)["exiting_bytes"]) == (OVERHEAD_BYTES["cpu"], 0)


def test_a_job_that_needs_all_memory_evicts_another_workers_standby(
    start_api, start_worker, pids, monkeypatch
):
    calls = start_api()
    small = start_worker(standby_processes=1, memory_capacity=OVERHEAD_BYTES["cpu"])
    graph = calls.upload(EDGES)
    (standby,) = eventually(lambda: pids("standby ready", worker=small.id, device="cpu"))
    spec = {"dataset": graph, "model": "deepwalk", "resources": {"memory_limit": "1MiB"}, **QUICK}
    start_worker(memory_capacity=OVERHEAD_BYTES["cpu"] + 2**20)

    was_alive = []
    before_order(monkeypatch, lambda *_: was_alive.append(psutil.pid_exists(standby)))
    job = calls.finished(calls.submit(**spec))
    assert (job["status"], job["attempt"], was_alive) == ("succeeded", 1, [False])


def test_a_result_is_published_while_its_process_still_holds_its_memory(
    start_api, start_worker, monkeypatch, stack
):
    calls = start_api()
    start_worker()
    graph = calls.upload(EDGES)
    eventually(lambda: calls.read("/v1/workers")["items"][0]["host"]["exiting_bytes"] == 0)
    # As on a GPU, where a process takes a while to die.
    has_died, kill = threading.Event(), AttemptProcess.kill
    stack.callback(has_died.set)
    monkeypatch.setattr(AttemptProcess, "is_alive", lambda self: not has_died.is_set())
    monkeypatch.setattr(AttemptProcess, "kill", lambda self: has_died.wait() and kill(self))

    job = calls.finished(calls.submit(graph, **QUICK))
    assert all(calls.checksums_match(job["id"]))
    held = job["plan"]["device_bytes"] + job["plan"]["overhead_bytes"]
    assert (cpu(calls)["exiting_bytes"], calls.reserved_bytes()) == (held, 0)
    has_died.set()
    eventually(lambda: cpu(calls)["exiting_bytes"] == 0)
