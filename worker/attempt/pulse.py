"""Telling the supervisor that the main thread is not stuck in one call."""

import _thread
import signal
import threading
import time

from worker.attempt.channel import Channel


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
