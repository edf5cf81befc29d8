"""The supervisor's handle on attempt processes."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil

from jobstore.leases import Ending
from worker.attempt.channel import ORPHANED, Message

Role = Literal["parse", "train", "warm_up"]


class AttemptProcess:
    """Never a fork: a crash, a cancel or a poisoned CUDA context ends one attempt and no other."""

    def __init__(self, role: Role, environment: Mapping[str, str]) -> None:
        paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
        self._process = subprocess.Popen(
            # -P keeps folders such as ./api in the user's directory from shadowing our packages.
            [sys.executable, "-P", "-m", "worker.attempt", role],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths)), **environment},
            start_new_session=True,  # Ctrl-C is for the worker, which then asks for checkpoints
        )
        self.pid = self._process.pid
        with suppress(OSError):  # if the kernel must kill something, let it not be the worker
            Path(f"/proc/{self.pid}/oom_score_adj").write_text("1000")
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, type_: str, **fields: Any) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # its end will arrive as a message
            self._process.stdin.write(json.dumps({"type": type_, **fields}).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, timeout: float) -> list[Message]:
        """All messages so far, waiting for the first. An `end` comes however the process ends."""
        messages = []
        with suppress(queue.Empty):
            messages.append(self._messages.get(timeout=timeout))
            while True:
                messages.append(self._messages.get_nowait())
        return messages

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def private_bytes(self) -> int:
        """Resident memory, without the mapped files that the kernel can take back."""
        try:
            memory = psutil.Process(self.pid).memory_info()
        except psutil.Error:
            return 0
        return memory.rss - getattr(memory, "shared", 0)

    def kill(self) -> None:
        """Returns when the process has gone and its memory is free."""
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                with suppress(ValueError):  # cut short by a kill
                    self._messages.put(json.loads(line))
        self._messages.put({"type": "end", **vars(Ending.lost(_cause(self._process.wait())))})


def _cause(status: int) -> str:
    if status == ORPHANED:
        return "Its worker froze or was cut off from the database."
    if status == -signal.SIGKILL:
        return "Its process was killed (SIGKILL), by an operator or for lack of host memory."
    if status < 0:
        return f"Its process died of signal {-status} ({signal.strsignal(-status)})."
    return f"Its process exited with status {status}."


class Launcher:
    """Keeps a process of each role started, so that work does not wait for imports."""

    def __init__(self, environment: Mapping[str, str], keep_spares: bool) -> None:
        self._environment = environment
        self._keep_spares = keep_spares
        self._spares: dict[Role, AttemptProcess] = {}
        self._lock = threading.Lock()

    def take(self, role: Role) -> AttemptProcess:
        with self._lock:
            spare = self._spares.pop(role, None)
        return spare if spare and spare.is_alive() else AttemptProcess(role, self._environment)

    def prepare(self, role: Role) -> None:
        with self._lock:
            if self._keep_spares and role not in self._spares:
                self._spares[role] = AttemptProcess(role, self._environment)

    def close(self) -> None:
        with self._lock:
            self._keep_spares = False
            while self._spares:
                self._spares.popitem()[1].kill()
