import sqlite3
import threading
from contextlib import closing

from benchmarks.harness.programs import eventually
from jobstore.broker import Broker
from worker.consumer import consuming


def test_the_sqlite_broker_delivers_and_then_forgets(settings):
    def kept():
        with closing(sqlite3.connect(settings.broker_url.removeprefix("sqla+sqlite:///"))) as file:
            return file.execute("SELECT count(*) FROM kombu_message").fetchone()[0]

    woken = []
    with closing(Broker(settings)) as broker:
        broker.wake_worker()
        broker.forget_delivered()
        assert kept() == 1
        with consuming(broker, "test", lambda: woken.append(True)):
            broker.wake_worker()
            eventually(lambda: len(woken) == 2)
            broker.forget_delivered()
            assert kept() == 0


def test_wake_ups_arrive_again_after_redis_was_wiped(settings, redis):
    woken = threading.Event()

    def wakes():
        broker.wake_worker()
        return woken.wait(0.2)

    broker = Broker(settings.model_copy(update={"broker_url": redis.url}))
    with closing(broker), consuming(broker, "test", woken.set):
        eventually(wakes)
        redis.stop()
        broker.wake_worker()
        redis.start()
        woken.clear()
        eventually(wakes)
