"""Celery's part: a message wakes a worker, which then asks the database what to run."""

import logging
import sqlite3
import threading
from typing import Any

from celery import Celery
from kombu.exceptions import KombuError
from kombu.transport import sqlalchemy as sql_transport
from sqlalchemy import Engine, delete, event
from sqlalchemy.exc import SQLAlchemyError

from jobstore.settings import Settings

ADMIT_TASK = "graphkiln.admit"
SQL_POLL_SECONDS = 0.03

log = logging.getLogger(__name__)
_sent_here = threading.Event()


class SqlChannel(sql_transport.Channel):
    def _engine_from_config(self) -> Engine:
        engine = super()._engine_from_config()

        @event.listens_for(engine, "connect")
        def skip_syncs(connection: sqlite3.Connection, _: object) -> None:
            """A power cut may then lose the last messages, which nothing depends on."""
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")

        return engine

    def _put(self, *arguments: Any, **options: Any) -> None:
        super()._put(*arguments, **options)
        _sent_here.set()


class SqlTransport(sql_transport.Transport):
    """Polls for the messages of other processes, and sees those of its own at once."""

    Channel = SqlChannel

    def drain_events(self, connection: object, timeout: float | None = None, **_: Any) -> None:
        _sent_here.clear()
        try:
            super().drain_events(connection, timeout=0)
        except TimeoutError:
            _sent_here.wait(SQL_POLL_SECONDS)
            raise


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._is_sql = settings.broker_url.startswith("sqla+")
        self.celery = Celery("graphkiln", set_as_current=False)
        self.celery.conf.update(
            broker_url=settings.broker_url,
            broker_transport_options={"max_retries": 0},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
            accept_content=["json"],
            task_default_queue="graphkiln",
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_cancel_long_running_tasks_on_connection_loss=True,  # there are none
            worker_enable_remote_control=False,
        )
        if self._is_sql:
            self.celery.conf.broker_url = settings.broker_url.removeprefix("sqla+")
            self.celery.conf.broker_transport = f"{__name__}:SqlTransport"
        else:
            timeouts = {"socket_timeout": 2, "socket_connect_timeout": 2}
            self.celery.conf.broker_transport_options.update(timeouts)

    def wake_worker(self) -> None:
        """Never fails: workers also poll, so a lost message costs a moment and no job."""
        try:
            self.celery.send_task(ADMIT_TASK)
        except (KombuError, SQLAlchemyError) as error:
            log.warning("could not wake a worker: %s", error)

    def check(self) -> None:
        with self.celery.connection_for_write() as connection:
            connection.default_channel.queue_declare(self.celery.conf.task_default_queue)

    def forget_delivered(self) -> None:
        """The SQL transport keeps every message that it has delivered, and scans them all."""
        if self._is_sql:
            with self.celery.connection_for_write() as connection:
                channel = connection.default_channel
                message = channel.message_cls
                channel.session.execute(delete(message).where(message.visible.is_(False)))
                channel.session.commit()

    def close(self) -> None:
        self.celery.close()
