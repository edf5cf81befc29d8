"""Whose rows a request may see, and how much it may add."""

from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from jobstore.access.allowance import Allowance
from jobstore.database.tables import CleanupRow, DatasetRow, JobRow, KeyRow, Work
from jobstore.errors import QueueQuotaError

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

    def allowance(self, session: Session, apart_from: str = "") -> Allowance:
        """What is left of the storage quota, without counting the dataset `apart_from`."""
        if self.max_stored_bytes is None:
            return Allowance()
        sums = (
            select(func.sum(table.stored_bytes)).where(table.owner == self.name, id_ != apart_from)
            for table, id_ in (
                (DatasetRow, DatasetRow.id),
                (JobRow, JobRow.id),
                (CleanupRow, CleanupRow.work_id),
            )
        )
        used = sum(int(session.scalar(query) or 0) for query in sums)
        return Allowance(self.max_stored_bytes, used)


def allowance_for(session: Session, dataset: DatasetRow) -> Allowance:
    """For a dataset's parsed files, by the limit of its owner's newest key."""
    keys = select(KeyRow.max_stored_bytes).filter_by(name=dataset.owner)
    limit = session.scalar(keys.order_by(KeyRow.created_at.desc()).limit(1))
    return Owner(dataset.owner, max_stored_bytes=limit).allowance(session, dataset.id)
