"""The Celery worker. Its one task only asks for a pass over the queue, so it is never busy."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from celery.exceptions import WorkerShutdown

from jobstore.broker import ADMIT_TASK, Broker

STOP_SECONDS = 3  # a little longer than Celery's loop waits for a message


@contextmanager
def consuming(broker: Broker, name: str, on_wake: Callable[[], None]) -> Iterator[None]:
    @broker.celery.task(name=ADMIT_TASK, shared=False, lazy=False)
    def admit() -> None:
        on_wake()

    controller = broker.celery.WorkController(
        hostname=name,
        pool_cls="solo",
        concurrency=1,
        use_eventloop=False,  # that loop is one for the whole process
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )

    def consume() -> None:
        broker.celery.set_current()  # for this thread, where Celery looks tasks up
        controller.start()

    thread = threading.Thread(target=consume, daemon=True)
    thread.start()
    try:
        yield
    finally:
        # Celery's connections belong to its thread, so that thread has to stop itself.
        controller.consumer.call_soon(_shut_down)
        broker.wake_worker()
        thread.join(STOP_SECONDS)


def _shut_down() -> None:
    raise WorkerShutdown(0)
