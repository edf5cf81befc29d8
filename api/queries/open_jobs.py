"""The results of recently queried jobs, kept mapped so that the next query starts at once."""

import gc
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any, TypeVar
from weakref import WeakSet

import pyarrow as pa

from api.queries.leases import delaying_writers
from api.queries.shared_files import SharedFiles
from gpu_core.catalog import task_of
from gpu_core.data.datasets import Dataset, load_dataset
from gpu_core.job.load import open_model
from gpu_core.results.candidates import CandidateTable, Shortlist
from gpu_core.results.chunks import gathered
from gpu_core.results.files import mapped
from gpu_core.results.model import Model
from gpu_core.results.queries import rehearse
from gpu_core.results.schemas import StoredCandidates
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import NoArtifactsError, UnsuitableQueryError
from jobstore.database.tables import DatasetRow, JobRow, Json
from jobstore.errors import DamagedError, NotFoundError
from jobstore.storage import layout
from jobstore.storage.base import CHUNK_BYTES, reporting_full_disk
from jobstore.storage.published import Published
from jobstore.store import Store

Derived = TypeVar("Derived")
Source = TypeVar("Source", Model, Published)
_Key = tuple[str, object]
"""The id of a job or a dataset, and what is made of it."""

MOST_JOBS = 8
MOST_DATASETS = 8
"""Of one job: what it was trained on, and the labels and candidates that its queries name."""

IDLE_SECONDS = 600
"""An open job takes scratch space, and keeps a deleted dataset of candidates on the disk."""

_MOST_SECONDS_UNCOLLECTED = 30


def outcome_of(job: JobRow) -> Json:
    """What a job's successful attempt reported. Raises NoArtifactsError for any other job."""
    if job.outcome is None:
        raise NoArtifactsError(
            f"Only a job that has succeeded has artifacts; this is {job.status}."
        )
    return job.outcome


class OpenJob:
    """A job's mapped files, verified when they are opened and opened anew after a change."""

    def __init__(self, store: Store, job: JobRow, shared: SharedFiles | None) -> None:
        self._store = store
        self.shared = shared
        self._job = job
        self._made: dict[_Key, Any] = {}
        self._locks: dict[_Key, threading.Lock] = {}
        self._versions: dict[str, object] = {}
        self._copied: set[str] = set()
        self._versions_lock = threading.Lock()
        self._datasets_used: dict[str, float] = {}
        self.last_used = time.monotonic()

    @property
    def artifacts(self) -> Published:
        def make() -> Published:
            key, listed = str(self._job.result_folder), outcome_of(self._job)["artifacts"]
            sha256 = {each["name"]: each["sha256"] for each in listed}
            return Published(self._store.storage, key, sha256, copy=key in self._copied)

        return self._once((self._job.id, Published), make)

    @contextmanager
    def model(self) -> Iterator[Model]:
        """The model, and whatever is derived from it, may be read only inside this context."""
        if not task_of(self._job.spec["model"]).makes_vectors:
            raise NoArtifactsError(
                f"{self._job.id} has lists and no vectors. Download its artifacts, or ask the job "
                "that it lists."
            )
        with ExitStack() as stack:
            stack.enter_context(self._unchanging(str(self._job.result_folder)))
            dataset = None
            if self._has_links:
                dataset = stack.enter_context(self.dataset(self._job.spec["dataset"]))
            yield self._once((self._job.id, Model), partial(self._open_model, dataset))

    @cached_property
    def _has_links(self) -> bool:
        """A layout of vectors or of a job has no links to look up, and its source may be gone."""
        return Counts.model_validate(self._job.counts).edges > 0

    def _open_model(self, dataset: Dataset | None) -> Model:
        share = self.shared.map if self.shared else None
        return open_model(self._read, dataset, self._store.storage.scratch, share=share)

    def warm_up(self) -> None:
        """Fetch, verify and index now what the first queries would otherwise wait for."""
        with suppress(NoArtifactsError, UnsuitableQueryError), self.model() as model:
            rehearse(model)

    def _read(self, name: str) -> pa.Buffer:
        def pieces() -> Iterator[bytes]:
            with self.artifacts.open(name) as file:
                yield from iter(partial(file.read, CHUNK_BYTES), b"")

        shared = self._sharing(str(self._job.result_folder))
        return (shared and shared.map(name, pieces)) or mapped(self.artifacts.open(name))

    def _sharing(self, key: str) -> SharedFiles | None:
        """None for a folder that is read in place."""
        return None if self._store.storage.in_place(key) else self.shared

    def reading(self, model: Model, pieces: Iterator[bytes], at_once: int = 1) -> Iterator[bytes]:
        """Pieces that are made from `model` after its context has ended, so many at a time."""
        runs = gathered(pieces, len, at_once)
        while True:
            with self.model() as current:
                if current is not model:
                    detail = f"The files of {self._job.id} changed while they were read. Ask again."
                    raise DamagedError(detail, self._job.id)
                if not (run := next(runs, None)):
                    return
            while run:
                yield run.pop(0)

    def derived(self, make: Callable[[Source], Derived], source: Source) -> Derived:
        """`source` is the job's model or its artifacts."""
        return self._once((self._job.id, (make, source)), lambda: make(source))

    @contextmanager
    def dataset(self, dataset_id: str) -> Iterator[Dataset]:
        """The caller has checked that it is the owner's, and is ready."""
        self._note_use(dataset_id)
        key = self._once((dataset_id, str), lambda: self._folder_of(dataset_id))
        with self._unchanging(key):
            yield self._once((dataset_id, Dataset), lambda: self._load_dataset(key))

    def shortlist(self, model: Model, stored: StoredCandidates) -> Shortlist:
        """The caller has checked the dataset, as for `dataset`."""
        with self.dataset(stored.dataset) as dataset:
            table = self._once((stored.dataset, model), lambda: CandidateTable(model, dataset))
            return table.shortlist(stored.labels)

    def _note_use(self, dataset_id: str) -> None:
        """Let go of datasets that are no longer asked for, since a busy job is never closed."""
        with self._versions_lock:
            used, now = self._datasets_used, time.monotonic()
            used.pop(dataset_id, None)
            used[dataset_id] = now
            while len(used) > MOST_DATASETS or used[next(iter(used))] < now - IDLE_SECONDS:
                del used[oldest := next(iter(used))]
                for key in [key for key in list(self._locks) if key[0] == oldest]:
                    self._made.pop(key, None)
                    del self._locks[key]

    @contextmanager
    def _unchanging(self, key: str) -> Iterator[None]:
        folder = self._store.storage.in_place(key)
        with delaying_writers(folder) as state, reporting_full_disk(self._store.storage.scratch):
            with self._versions_lock:
                version, is_quiet = state
                must_copy = not is_quiet and key not in self._copied
                if must_copy:
                    self._copied.add(key)
                if must_copy or self._versions.get(key, version) != version:
                    self._made, self._locks = {}, {}
                self._versions[key] = version
            yield

    def _once(self, key: _Key, make: Callable[[], Derived]) -> Derived:
        made = self._made
        with self._locks.setdefault(key, threading.Lock()):
            if (value := made.get(key)) is None:
                value = made[key] = make()
            return value

    def _folder_of(self, dataset_id: str) -> str:
        with self._store.database.read() as session:
            row = session.get(DatasetRow, dataset_id)
        if not (row and row.result_folder):
            raise NotFoundError(f"{dataset_id} is no longer in storage. Upload it and train again.")
        return row.result_folder

    def _load_dataset(self, key: str) -> Dataset:
        storage, dataset_id = self._store.storage, layout.work_id(key)
        fetch = Published(storage, key, copy=key in self._copied).fetch
        # Any other dataset may be deleted before the job is, and must then leave no copy.
        shared = self._sharing(key) if dataset_id == self._job.spec["dataset"] else None
        if shared and (dataset := shared.load(dataset_id, fetch, load_dataset)):
            return dataset
        spare = storage.scratch / layout.copy_name(dataset_id, secrets.token_hex(8))
        try:
            return load_dataset(fetch(spare))
        finally:
            shutil.rmtree(spare, ignore_errors=True)  # mapped files outlive their names


class OpenJobs:
    def __init__(self, store: Store, token: str | None = None) -> None:
        """Processes that have the same `token` share their larger scratch files."""
        self._store, self._token = store, token
        self._jobs: dict[str, OpenJob] = {}
        self._lock = threading.Lock()
        self._closed = WeakSet[OpenJob]()
        self._unshared: list[SharedFiles] = []
        self._closed_at = self._collect_at = 0.0
        self.pinned: Collection[str] = ()
        """The jobs that stay open however little they are asked, beside `MOST_JOBS` others."""

    def get(self, job: JobRow) -> OpenJob:
        outcome_of(job)
        with self._lock:
            opened = self._jobs.pop(job.id, None) or self._open(job)
            self._jobs[job.id], opened.last_used = opened, time.monotonic()
            self._drop([id_ for id_ in self._jobs if id_ not in self.pinned][:-MOST_JOBS])
        return opened

    def _open(self, job: JobRow) -> OpenJob:
        token, store = self._token, self._store
        return OpenJob(
            store, job, SharedFiles(store.storage.scratch, job.id, token) if token else None
        )

    def ids(self) -> set[str]:
        with self._lock:
            return set(self._jobs)

    def close(self, job_ids: Collection[str]) -> None:
        """Queries under way keep their job until they end."""
        with self._lock:
            self._drop(job_ids)
            unshared, self._unshared = self._unshared, []
            # A model is in a cycle, and its maps keep even deleted files on the disk. Collecting
            # stops every thread, so it gets rarer while a long download holds a closed job.
            if is_due := bool(self._closed) and (now := time.monotonic()) >= self._collect_at:
                self._collect_at = now + min(now - self._closed_at, _MOST_SECONDS_UNCOLLECTED)
        for files in unshared:
            files.remove()
        if is_due:
            gc.collect()

    def _drop(self, job_ids: Collection[str]) -> None:
        for id_ in self._jobs.keys() & job_ids:
            self._closed.add(job := self._jobs.pop(id_))
            if job.shared:
                self._unshared.append(job.shared)
            self._closed_at = self._collect_at = time.monotonic()

    def close_idle(self) -> None:
        since = time.monotonic() - IDLE_SECONDS
        with self._lock:
            idle = {id_ for id_, job in self._jobs.items() if job.last_used <= since}
        self.close(idle - set(self.pinned))
