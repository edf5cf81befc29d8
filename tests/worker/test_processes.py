import os
import re
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from celery.utils.threads import default_socket_timeout

from benchmarks.harness.programs import eventually
from worker import processes
from worker.attempt.channel import ORPHANED
from worker.forks import FORK_SERVER, ForkServer
from worker.processes import AttemptProcess

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only there are attempts forked")


@pytest.fixture(params=[pytest.param("forked", marks=on_linux), "new"])
def process(request, monkeypatch):
    FORK_SERVER.start()
    FORK_SERVER.wait_until_ready()
    if request.param == "forked":
        monkeypatch.delattr(processes, "start_module")
    else:
        monkeypatch.setattr(processes, "FORK_SERVER", ForkServer())  # which is not running
    process = AttemptProcess("parse", {})
    yield process
    process.kill()


def until_its_end(process):
    messages = []
    while not messages or messages[-1]["type"] != "end":
        messages.append(process.next_message(60))
    return [message for message in messages if message["type"] != "ready"]


def test_an_attempt_exits_when_its_supervisor_has_gone():
    command = [sys.executable, "-m", "worker.attempt", "parse"]
    assert subprocess.run(command, input=b"", timeout=60).returncode == ORPHANED


def test_an_attempt_exits_when_its_lease_runs_out(process):
    process.renew(time.monotonic() + 0.2)
    (end,) = until_its_end(process)
    assert (end["how"], process.is_alive()) == ("lost", False)
    assert "froze" in end["details"]["detail"]


def test_a_lease_reaches_an_attempt_through_a_descriptor_above_1023(stack):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    for _ in range(1024):
        stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    process = AttemptProcess("parse", {})
    stack.callback(process.kill)
    process.renew(time.monotonic() + 0.2)
    eventually(lambda: not process.is_alive())
    assert until_its_end(process)[-1]["details"]["detail"] == processes.CUT_OFF


def test_renewing_never_waits_for_a_frozen_process(process):
    os.kill(process.pid, signal.SIGSTOP)
    with ThreadPoolExecutor(1) as thread:
        renewals = thread.map(process.renew, [time.monotonic()] * 5000, timeout=60)
        try:
            list(renewals)
        finally:
            process.kill()


def test_a_crash_is_reported_without_the_servers_paths(process, tmp_path):
    (tmp_path / "file").touch()
    process.send("order", pulse_seconds=60, location={"url": str(tmp_path / "file" / "storage")})
    traceback, end = until_its_end(process)
    assert str(tmp_path) in traceback["text"]
    assert end["details"]["detail"] == "NotADirectoryError: [Errno 20] Not a directory: <path>"


@on_linux
def test_a_fork_is_the_workers_child_and_outlives_the_server_which_is_replaced():
    FORK_SERVER.start()
    FORK_SERVER.wait_until_ready()
    server, fork = psutil.Process(FORK_SERVER._process.pid), FORK_SERVER.fork("parse")
    assert psutil.Process(fork.pid).ppid() == os.getpid()
    assert not [each for each in server.memory_maps() if re.search("libcuda|cupy", each.path)]
    server.kill()
    eventually(lambda: server.status() == psutil.STATUS_ZOMBIE)
    assert FORK_SERVER.fork("parse") is None
    for each in (fork, eventually(lambda: FORK_SERVER.fork("cpu"))):
        with each.stdin, each.stdout:
            assert b"ready" in each.stdout.readline()
        assert each.wait() == ORPHANED


@on_linux
def test_a_server_that_starts_while_sockets_have_a_default_timeout_waits_for_requests():
    server = ForkServer()
    with default_socket_timeout(5):
        server.start()
    server.wait_until_ready()
    with server._process, server._socket:
        for _ in range(2):
            fork = server.fork("parse")
            with fork.stdin, fork.stdout:
                assert b"ready" in fork.stdout.readline()
            assert fork.wait() == ORPHANED


def test_only_attempts_load_the_training_libraries_and_they_load_no_server_libraries():
    def loaded(modules, suspects):
        code = f"import sys, {modules}; print(*sorted(set(sys.modules) & {suspects}))"
        return subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert loaded("gpu_core.data.readers.kind", {"numba"}) == []
    assert loaded("api.server, worker.service", {"cupy", "numba"}) == []
    attempt = "worker.attempt.__main__, worker.attempt.train"
    assert loaded(attempt, {"celery", "fastapi", "sqlalchemy"}) == []
