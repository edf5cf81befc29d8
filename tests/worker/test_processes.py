import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from worker.attempt.channel import ORPHANED
from worker.processes import AttemptProcess


def test_an_attempt_exits_when_its_supervisor_has_gone():
    command = [sys.executable, "-m", "worker.attempt", "parse"]
    assert subprocess.run(command, input=b"", timeout=60).returncode == ORPHANED


def test_an_attempt_exits_when_its_lease_runs_out():
    process = AttemptProcess("parse", {})
    process.renew(time.monotonic() + 0.2)
    (end,) = process.receive(60)
    assert (end["how"], process.is_alive()) == ("lost", False)
    assert "froze" in end["details"]["detail"]
    process.kill()


def test_renewing_never_waits_for_a_frozen_process():
    process = AttemptProcess("parse", {})
    os.kill(process.pid, signal.SIGSTOP)
    with ThreadPoolExecutor(1) as thread:
        renewals = thread.map(process.renew, [time.monotonic()] * 5000, timeout=60)
        try:
            list(renewals)
        finally:
            process.kill()


def test_a_crash_is_reported_without_the_servers_paths(tmp_path):
    (tmp_path / "file").touch()
    process = AttemptProcess("parse", {})
    process.send("order", pulse_seconds=60, location={"url": str(tmp_path / "file" / "storage")})
    messages = []
    while not any(message["type"] == "end" for message in messages):
        messages += process.receive(60)
    process.kill()
    traceback, end = messages[:2]
    assert str(tmp_path) in traceback["text"]
    assert end["details"]["detail"] == "NotADirectoryError: [Errno 20] Not a directory: <path>"


def test_only_attempts_load_the_training_libraries_and_they_load_no_server_libraries():
    def loaded(modules, suspects):
        code = f"import sys, {modules}; print(*sorted(set(sys.modules) & {suspects}))"
        return subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert loaded("api.server, worker.service", {"cupy", "numba"}) == []
    attempt = "worker.attempt.__main__, worker.attempt.train"
    assert loaded(attempt, {"celery", "fastapi", "sqlalchemy"}) == []
