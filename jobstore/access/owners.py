"""Whose rows a request may see, and how much it may add."""

from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from jobstore.database.tables import DatasetRow, JobRow, Work
from jobstore.errors import QueueQuotaError, StorageQuotaError
from jobstore.sizes import readable

Row = TypeVar("Row", bound=Work)


@dataclass(frozen=True)
class Owner:
    name: str = "local"
    """The default owns everything in a service without keys."""

    max_queued_jobs: int | None = None
    max_stored_bytes: int | None = None

    def rows(self, table: type[Row]) -> Select[Row]:
        return select(table).where(table.owner == self.name)

    def check_queue_room(self, session: Session) -> None:
        if self.max_queued_jobs is None:
            return
        count = select(func.count()).where(JobRow.owner == self.name, JobRow.status == "queued")
        if session.execute(count).scalar_one() >= self.max_queued_jobs:
            raise QueueQuotaError(
                f"This key may have {self.max_queued_jobs} jobs queued. "
                "Wait for one to start, or cancel one."
            )

    def storage_room(self, session: Session) -> int | None:
        if self.max_stored_bytes is None:
            return None
        sums = (
            select(func.sum(table.stored_bytes)).where(table.owner == self.name)
            for table in (DatasetRow, JobRow)
        )
        return self.max_stored_bytes - sum(int(session.scalar(query) or 0) for query in sums)

    def check_storage_room(self, room: int | None, size: int) -> None:
        if room is not None and size > room:
            raise StorageQuotaError(
                f"This key may store {readable(self.max_stored_bytes or 0)}, and has "
                f"{readable(max(room, 0))} left. Delete finished jobs or datasets."
            )
