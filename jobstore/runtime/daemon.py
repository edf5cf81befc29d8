"""What the API and the worker have in common as long-running processes."""

import logging
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from jobstore.database.connection import OUTAGES
from jobstore.runtime.logs import configure_logging
from jobstore.settings import Settings

log = logging.getLogger(__name__)


class Daemon(ABC):
    """Runs in threads as a context manager, or in the foreground with `run`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def _start(self, stack: ExitStack) -> None:
        """Return once ready, having put on `stack` whatever stops it."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._start(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self) -> None:
        """Block until SIGTERM or SIGINT, then stop in good order. A second signal does not wait."""
        configure_logging(self.settings)
        stop = threading.Event()
        signals = (signal.SIGTERM, signal.SIGINT)

        def on_signal(*_: object) -> None:
            stop.set()
            for number in signals:
                signal.signal(number, signal.SIG_DFL)

        for number in signals:
            signal.signal(number, on_signal)
        with self:
            # Handlers run only when this thread wakes, and the signal may go to another.
            while not stop.wait(0.2):
                pass


@contextmanager
def repeating(
    action: Callable[[], None], seconds: float, wake: threading.Event | None = None
) -> Iterator[None]:
    """Call `action` in a thread every `seconds`, and whenever `wake` is set. It may fail."""
    wake = wake or threading.Event()
    stopped = threading.Event()

    def repeat() -> None:
        while not stopped.is_set():
            try:
                action()
            except OUTAGES as error:
                log.warning("could not reach the database: %s", getattr(error, "orig", error))
            except Exception:
                log.exception("will try again")
            wake.wait(seconds)
            wake.clear()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        wake.set()
        thread.join()
