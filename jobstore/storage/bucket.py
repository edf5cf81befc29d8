"""Storage in an S3-compatible bucket. Attempts work on local copies.

This uses obstore, because `pyarrow.fs` does not suit a service. It buffers an upload without limit
when the store is slow, or else sends one part at a time, and cannot abort one. Its retries have no
time limit, and deleting a file leaves an empty object for the folder.
"""

import hashlib
import shutil
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from obstore.store import S3Store

from jobstore.storage.base import CHUNK_BYTES, Location, Storage, reporting_full_disk

PART_BYTES = 16 * 2**20
MAX_PARTS = 10_000
FILES_AT_ONCE = 8
RETRIES = 2
ATTEMPT_RETRIES = 100  # an attempt has hours of work to lose
ANSWER_SECONDS = 60
PART_SECONDS = 3600
"""The wait for an answer includes the time that sending takes. This allows about 20 kB/s."""


class BucketStorage(Storage):
    def __init__(self, location: Location) -> None:
        self._location = location
        self._store = _connect(location, RETRIES, ANSWER_SECONDS)
        self._patient = _connect(location, ATTEMPT_RETRIES, ANSWER_SECONDS)
        # Workers remove scratch folders that they do not know, so installations must not share.
        endpoint = location.s3_config.get("endpoint")
        digest = hashlib.sha256(f"{endpoint} {location.url}".encode()).hexdigest()
        self.scratch = Path(location.scratch_dir or Path.home() / ".cache/graphkiln") / digest[:16]

    @cached_property
    def _uploader(self) -> S3Store:
        return _connect(self._location, RETRIES, PART_SECONDS)

    @cached_property
    def _patient_uploader(self) -> S3Store:
        return _connect(self._location, ATTEMPT_RETRIES, PART_SECONDS)

    async def write(self, key: str, chunks: AsyncIterator[bytes]) -> None:
        await self._uploader.put_async(key, chunks, chunk_size=PART_BYTES, max_concurrency=2)

    def read(self, key: str, start: int, stop: int) -> Iterator[bytes]:
        return _read(self._store, key, start, stop)

    def open(self, key: str) -> BinaryIO:
        chunks = self._store.get(key).stream(CHUNK_BYTES)
        self.scratch.mkdir(parents=True, exist_ok=True)
        with reporting_full_disk(self.scratch):
            file = TemporaryFile(dir=self.scratch)  # noqa: SIM115
            file.writelines(map(bytes, chunks))
            file.seek(0)
        return file

    def fetch(self, key: str, spare: Path) -> Path:
        folder = spare / key

        def copy(entry: Any) -> None:
            path = folder / Path(entry["path"]).relative_to(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(_read(self._patient, entry["path"], 0, entry["size"]))

        with ThreadPoolExecutor(FILES_AT_ONCE) as threads:
            list(threads.map(copy, self._patient.list(key).collect()))
        return folder

    def publish(self, folder: Path, key: str) -> None:
        for path in filter(Path.is_file, folder.rglob("*")):
            part = max(PART_BYTES, path.stat().st_size // MAX_PARTS + 1)
            name = path.relative_to(folder).as_posix()
            self._patient_uploader.put(f"{key}/{name}", path, chunk_size=part, max_concurrency=4)
        shutil.rmtree(folder)

    def folders(self, key: str) -> list[str]:
        entries = self._store.list(key).collect()
        return list({f"{key}/{Path(entry['path']).relative_to(key).parts[0]}" for entry in entries})

    def delete(self, key: str) -> None:
        for entry in self._store.list(key).collect():
            with suppress(FileNotFoundError):  # another process was quicker
                self._store.delete(entry["path"])

    def check(self) -> None:
        self._store.put("ready", b"ready")


def _connect(location: Location, retries: int, answer_seconds: float) -> S3Store:
    # Not every store can delete in bulk, and a folder has only a few files.
    config: Any = {**location.s3_config, "disable_bulk_delete": True}
    credentials: Any = None
    if "access_key_id" in config and "secret_access_key" in config:
        # Left in `config`, they would be sent with any AWS_SESSION_TOKEN, which is another key's.
        keys = {name: config.pop(name) for name in ("access_key_id", "secret_access_key")}
        credentials = (keys | {"token": None, "expires_at": None}).copy
    return S3Store.from_url(
        location.url,
        config=config,
        credential_provider=credentials,
        client_options={
            "allow_http": True,
            "timeout": timedelta(days=1),  # of a whole body, however large
            "read_timeout": timedelta(seconds=answer_seconds),
        },
        retry_config={"max_retries": retries, "retry_timeout": timedelta(minutes=4)},
    )


def _read(store: S3Store, key: str, start: int, stop: int) -> Iterator[bytes]:
    if start == stop:
        return iter(())
    return map(bytes, store.get(key, options={"range": (start, stop)}).stream(CHUNK_BYTES))
