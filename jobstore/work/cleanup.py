"""Removing files that no row refers to.

Whatever may leave such files first schedules a cleanup in SQL. So none is forgotten in a crash,
storage is never scanned, and files that this database never knew are never touched.
"""

import shutil

from sqlalchemy import select
from sqlalchemy.orm import Session

from jobstore.database.connection import now
from jobstore.database.tables import (
    CleanupRow,
    DatasetRow,
    InputRow,
    JobRow,
    LeaseRow,
    Work,
    find_work,
    leases_of,
)
from jobstore.storage import layout
from jobstore.store import Store


def schedule(session: Session, work_id: str, delay: float = 0) -> None:
    session.merge(CleanupRow(work_id=work_id, due_at=now(session) + delay, delay=delay))


def remove(session: Session, work: Work, delay: float = 0) -> None:
    session.delete(work)
    schedule(session, work.id, delay)


def purge_datasets(session: Session, delay: float = 0) -> list[str]:
    """Remove the rows of deleted datasets that nothing needs any more."""
    needed = select(InputRow).join(JobRow).where(JobRow.status == "succeeded")
    unneeded = select(DatasetRow).where(
        DatasetRow.deleted,
        # Queries read a dataset's links, and vectors have none.
        (DatasetRow.kind == "vectors")
        | ~needed.where(InputRow.source_id == DatasetRow.id).exists(),
        DatasetRow.id.not_in(select(LeaseRow.work_id)),
    )
    datasets = session.scalars(unneeded).all()
    for dataset in datasets:
        remove(session, dataset, delay)
    return [dataset.id for dataset in datasets]


def tidy(store: Store, *work_ids: str) -> None:
    """Remove their unused files, and what the database's own files have of those that are gone."""
    is_any_gone = False
    for work_id in work_ids:
        # List first: whatever appears after the row has been read is then left alone.
        found = store.storage.folders(layout.work_folder(work_id))
        with store.database.read() as session:
            # The lease before the row: an attempt that ends in between is seen in one of them.
            lease = next(iter(leases_of(session, work_id)), None)
            work = find_work(session, work_id)
        if work is None:
            store.storage.delete(layout.work_folder(work_id))
            is_any_gone = True
            continue
        for folder in set(found) - _in_use(work):
            if not (lease and folder.startswith(layout.attempt_prefix(work_id, lease.attempt))):
                store.storage.delete(folder)
    store.database.erase_deleted(is_any_gone)


def tidy_copies(store: Store) -> None:
    """Remove the copies of deleted work that a process left behind when it was killed."""
    for folder in store.storage.scratch.glob(layout.copy_name("*_*", "*")):
        with store.database.read() as session:
            if find_work(session, folder.name.partition("-")[0]):
                continue
        shutil.rmtree(folder, ignore_errors=True)


def tidy_scratch(store: Store) -> None:
    folders = list(store.storage.scratch.glob("*.*/"))
    with store.database.read() as session:
        leases = session.scalars(select(LeaseRow))
        in_use = {layout.scratch_name(it.work_id, it.attempt, it.member) for it in leases}
    for folder in folders:
        if folder.name not in in_use:
            shutil.rmtree(folder, ignore_errors=True)


def _in_use(work: DatasetRow | JobRow) -> set[str | None]:
    if isinstance(work, JobRow):
        return {work.result_folder, *(checkpoint["folder"] for checkpoint in work.checkpoints)}
    return {layout.upload_folder(work.id) if work.status == "parsing" else work.result_folder}
