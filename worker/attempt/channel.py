"""An attempt's end of the pipes to its supervisor: one JSON object a line, each way."""

import _thread
import json
import logging
import os
import select
import signal
import threading
import time
from concurrent.futures import Future
from typing import Any

from pydantic_core import to_json

Message = dict[str, Any]

ORPHANED = 75  # exit status


class Channel:
    def __init__(self) -> None:
        self.suspend = threading.Event()
        self.ordered = threading.Event()
        self.leader: Future[Message] = Future()
        """Where the leader of a job on several workers listens."""

        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # what libraries print must not be taken for a message
        threading.Thread(target=self._listen, daemon=True).start()

    def order(self) -> Message:
        self.ordered.wait()
        return self._order

    def send(self, type_: str, **fields: Any) -> None:
        self._out.write(to_json({"type": type_, **fields}, inf_nan_mode="null") + b"\n")
        self._out.flush()

    def _listen(self) -> None:
        """Exit when the supervisor dies or the lease runs out: the memory is no longer ours."""
        deadline, pending = None, b""
        (arrivals := select.poll()).register(0, select.POLLIN)
        while True:
            wait_ms = None if deadline is None else max(deadline - time.monotonic(), 0) * 1000
            if not arrivals.poll(wait_ms) or not (data := os.read(0, 2**16)):
                os._exit(ORPHANED)
            *lines, pending = (pending + data).split(b"\n")
            for message in map(json.loads, lines):
                match message["type"]:
                    case "lease":
                        deadline = message["deadline"]
                    case "suspend":
                        self.suspend.set()
                    case "leader":
                        self.leader.set_result(message["endpoint"])
                    case "order":
                        self._order: Message = message
                        self.ordered.set()


class LogForwarder(logging.Handler):
    """The supervisor logs these lines, with the ids of the job and the attempt."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self._channel.send("log", level=record.levelno, text=self.format(record))


def start_pulse(channel: Channel, seconds: float) -> None:
    """Send a `pulse` every `seconds`, but only once the main thread has run Python again."""
    has_run = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: has_run.set())

    def beat() -> None:
        while True:
            time.sleep(seconds)
            has_run.clear()
            # Unlike a real signal, this wakes no waiting call: the handler runs after it returns.
            _thread.interrupt_main(signal.SIGUSR1)
            has_run.wait()
            channel.send("pulse")

    threading.Thread(target=beat, daemon=True).start()


def as_seen(device: str, purpose: str) -> str:
    """The name to open `device` by, in a process that sees only the cards of its `purpose`."""
    return f"{device}@{purpose.split(',').index(device)}" if device.startswith("cuda:") else device
