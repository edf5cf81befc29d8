"""The results of recently queried jobs, kept mapped so that the next query starts at once."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, BinaryIO, TypeVar

from fastapi import Depends, Request

from api.dependencies import TheJob
from gpu_core.data.datasets import Dataset, load_dataset
from gpu_core.job.results import open_results
from gpu_core.results.query.results import Results
from gpu_core.spec.counts import Counts
from jobstore.database.tables import DatasetRow, JobRow
from jobstore.errors import NoArtifactsError, NotFoundError
from jobstore.store import Store

Derived = TypeVar("Derived")

MOST_JOBS = 8
IDLE_SECONDS = 600
"""A deleted job's disk space is free only once its files are unmapped."""


class OpenJob:
    def __init__(self, store: Store, job: JobRow) -> None:
        self._store = store
        self._job = job
        self._made: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}
        self.last_used = time.monotonic()

    @property
    def results(self) -> Results:
        return self._once(Results, self._open)

    def derived(self, make: Callable[[Results], Derived]) -> Derived:
        return self._once(make, lambda: make(self.results))

    def dataset(self, dataset_id: str) -> Dataset:
        """The caller has checked that it is the owner's, and is ready."""
        return self._once(dataset_id, lambda: self._load_dataset(dataset_id))

    def _once(self, key: object, make: Callable[[], Derived]) -> Derived:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]

    def _open(self) -> Results:
        store, folder = self._store, self._job.result_folder

        def open_file(name: str) -> BinaryIO:
            try:
                return store.storage.open(f"{folder}/{name}")
            except FileNotFoundError:
                raise NotFoundError(f"{name} is no longer in storage. Run the job again.") from None

        # A layout of vectors or of a job has no links to look up, and its source may be gone.
        has_links = Counts.model_validate(self._job.counts).edges > 0
        dataset = self.dataset(self._job.spec["dataset"]) if has_links else None
        return open_results(open_file, dataset, store.storage.scratch)

    def _load_dataset(self, dataset_id: str) -> Dataset:
        storage = self._store.storage
        with self._store.database.read() as session:
            row = session.get(DatasetRow, dataset_id)
        storage.scratch.mkdir(parents=True, exist_ok=True)
        # Mapped files outlive their names, so a copy from a bucket leaves nothing to clean up.
        with TemporaryDirectory(dir=storage.scratch) as spare:
            if row and row.result_folder:
                folder = storage.fetch(row.result_folder, Path(spare))
                if folder.is_dir():
                    return load_dataset(folder)
        raise NotFoundError(f"{dataset_id} is no longer in storage. Upload it and train again.")


class OpenJobs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._jobs: dict[str, OpenJob] = {}
        self._lock = threading.Lock()

    def get(self, job: JobRow) -> OpenJob:
        if job.outcome is None:
            raise NoArtifactsError(
                f"Only a job that has succeeded has results; this is {job.status}."
            )
        with self._lock:
            opened = self._jobs.pop(job.id, None) or OpenJob(self._store, job)
            self._jobs[job.id], opened.last_used = opened, time.monotonic()
            if len(self._jobs) > MOST_JOBS:
                del self._jobs[next(iter(self._jobs))]
        return opened

    def close_idle(self) -> None:
        since = time.monotonic() - IDLE_SECONDS
        with self._lock:
            self._jobs = {id_: job for id_, job in self._jobs.items() if job.last_used > since}


async def _open_jobs(request: Request) -> OpenJobs:
    return request.app.state.open_jobs


TheOpenJobs = Annotated[OpenJobs, Depends(_open_jobs)]


async def _open_job(job: TheJob, open_jobs: TheOpenJobs) -> OpenJob:
    return open_jobs.get(job)


TheOpenJob = Annotated[OpenJob, Depends(_open_job)]
