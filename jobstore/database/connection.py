"""Connections and transactions, with the same meaning on SQLite and PostgreSQL."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import DBAPIError, InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from jobstore.database.scrubber import Scrubber
from jobstore.errors import UnusableDatabaseError
from jobstore.settings import Settings

WRITE_LOCK = int.from_bytes(b"kiln")
OUTAGES = (OperationalError, InternalError, InterfaceError, PoolTimeoutError)
"""Errors that are worth another try. Any other is a bug."""

RESERVE_BYTES = 2**23
CONNECTIONS = 10


class Database:
    def __init__(self, settings: Settings, connections: int = CONNECTIONS) -> None:
        """It keeps at most so many `connections` to PostgreSQL."""
        url = make_url(settings.database_url)
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite(url) if self._is_sqlite else _postgresql(url, settings, connections)
        self._watching: sqlite3.Connection | None = None
        self._autocommit = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        # Threads queue here, because SQLite waits for its own lock by sleeping.
        self._writer = threading.Lock()
        self._reserve = DiskReserve(self._engine) if self._is_sqlite else None
        self._scrubber = (
            Scrubber(Path(str(url.database)), self._writer) if self._is_sqlite else None
        )

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A session with no lock and no transaction. Changes to its rows are discarded."""
        engine = self._engine if self._is_sqlite else self._autocommit
        with Session(engine, autoflush=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction under the installation's one lock, so what it reads holds until it ends.

        Row locks would not do: two claims of different jobs can overcommit one device.
        """
        lock = (
            "BEGIN IMMEDIATE" if self._is_sqlite else f"SELECT pg_advisory_xact_lock({WRITE_LOCK})"
        )
        with self._writer, Session(self._engine, expire_on_commit=False) as session:
            session.execute(text(lock))
            yield session
            session.commit()

    @property
    def is_remote(self) -> bool:
        return not self._is_sqlite

    def version(self) -> object:
        """A value that differs after any commit by any process.

        Unless the database `is_remote`, this never waits, and is for one thread at a time.
        """
        if self.is_remote:
            with self._autocommit.connect() as connection:
                return connection.exec_driver_sql("SELECT txid_current_snapshot()::text").scalar()
        try:
            # The pragma counts the commits of other connections, so this one makes none.
            self._watching = self._watching or sqlite3.connect(
                str(self._engine.url.database), timeout=0, check_same_thread=False
            )
            return self._watching.execute("PRAGMA data_version").fetchall()
        except sqlite3.Error:  # it is locked, or a read will tell what is wrong
            return object()

    def using_reserve(self) -> AbstractContextManager[None]:
        """A context in which writes succeed on a full disk, so that files can be removed."""
        return self._reserve.lent() if self._reserve else nullcontext()

    def erase_deleted(self, has_more: bool = False) -> None:
        """Leave nothing of deleted rows in SQLite's files. `has_more` says that some have gone.

        On PostgreSQL that is the operator's VACUUM.
        """
        if self._scrubber:
            self._scrubber.scrub(has_more)

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        try:
            with self.write() as session:
                config.attributes["connection"] = session.connection()
                command.upgrade(config, "head")
        except OperationalError as error:
            raise UnusableDatabaseError(
                f"Cannot open the database. Check GRAPHKILN_DATABASE_URL. {error.orig}"
            ) from error
        except CommandError as error:
            raise UnusableDatabaseError(
                f"A newer graphkiln has upgraded this database ({error}). "
                "Run that version, or restore a backup."
            ) from error

    def check(self) -> None:
        with self.write():
            pass

    def close(self) -> None:
        if self._scrubber:
            self._scrubber.finish()
        if self._watching:
            self._watching.close()
        self._engine.dispose()


def is_disk_full(error: DBAPIError) -> bool:
    return (
        getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(error.orig, "sqlstate", None) == "53100"
    )


def now(session: Session) -> float:
    """The database's clock, read once a session, so that hosts need not agree on the time."""
    if "now" not in session.info:
        if session.get_bind().dialect.name == "sqlite":
            session.info["now"] = time.time()
        else:
            clock = text("SELECT extract(epoch FROM clock_timestamp())::float")
            session.info["now"] = session.scalar(clock)
    return session.info["now"]


def _sqlite(url: URL) -> Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(url, pool_size=16, max_overflow=-1, connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # `write` begins its own transactions
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    return engine


def _postgresql(url: URL, settings: Settings, connections: int) -> Engine:
    if settings.database_password_file:
        url = url.set(password=settings.database_password_file.read_text().strip())
    lease_ms = int(settings.lease_seconds * 1000)
    defaults = {"connect_timeout": 5, "tcp_user_timeout": lease_ms, "keepalives_idle": 5}
    arguments = {name: str(value) for name, value in defaults.items() if name not in url.query}
    # A process frozen inside `write` must lose the lock before others lose their leases.
    idle_limit = f"-c idle_in_transaction_session_timeout={lease_ms // 3}"
    arguments["options"] = " ".join([*url.normalized_query.get("options", ()), idle_limit])
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=connections,
        max_overflow=0,
        pool_pre_ping=True,
        connect_args=arguments,
    )


class DiskReserve:
    """Disk space kept beside a SQLite database, since a deletion must first be recorded."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._file = Path(f"{engine.url.database}-reserve")
        self._lock = threading.Lock()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """A context in which the reserved space is free, if the disk is nearly full."""
        if self._file.exists() and shutil.disk_usage(self._file.parent).free > 4 * RESERVE_BYTES:
            yield
            return
        with self._lock:
            self._file.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._refill()

    def _refill(self) -> None:
        # After a checkpoint, later writes reuse the log's space and need no more.
        with suppress(sqlite3.OperationalError), closing(self._engine.raw_connection()) as raw:
            raw.cursor().execute("PRAGMA wal_checkpoint")
        disk = shutil.disk_usage(self._file.parent)
        size = min(RESERVE_BYTES, disk.free // 2, disk.total // 16)
        with suppress(OSError):  # something else has taken the space
            self._file.write_bytes(os.urandom(2**16) * (size // 2**16))  # zeros might take none
