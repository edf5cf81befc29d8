"""Child processes that can be killed and started again."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

Value = TypeVar("Value")

HOST = "127.0.0.1"

_given_ports: set[int] = set()


class MissingProgramError(Exception):
    pass


def free_port() -> int:
    """Never the same one twice, since its program may not have taken it yet."""
    while True:
        with socket.create_server((HOST, 0)) as listener:
            if (port := listener.getsockname()[1]) not in _given_ports:
                _given_ports.add(port)
                return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def eventually(condition: Callable[[], Value | None], seconds: float = 90) -> Value:
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s")
        time.sleep(0.05)
    return value


class Program:
    stop_signal = signal.SIGTERM

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        is_ready: Callable[[], bool] = lambda: True,
        environment: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> None:
        self.log = log
        self._command = command
        self._is_ready = is_ready
        self._environment = environment or {}
        self._user = user

    def start(self) -> None:
        # The developer's own settings must not point a test at a real installation.
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("GRAPHKILN_", "AWS_"))
        }
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.log.parent,
                env={**inherited, **self._environment},
                user=self._user,
            )
        try:
            eventually(lambda: self.process.poll() is not None or self._is_ready())
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        if self.process.poll() is not None:
            raise RuntimeError(f"{self._command[0]} ended at once:\n{self.log.read_text()[-3000:]}")

    def stop(self, number: signal.Signals | None = None) -> int:
        self.process.send_signal(number or self.stop_signal)
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait()

    def restart(self, number: signal.Signals | None = None) -> None:
        self.stop(number)
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
