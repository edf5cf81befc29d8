"""Storage in an S3-compatible bucket. Attempts work on local copies."""

import hashlib
import shutil
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from obstore.store import S3Store

from jobstore.storage.base import CHUNK_BYTES, Location, Storage, reporting_full_disk

PART_BYTES = 16 * 2**20
MAX_PARTS = 10_000


class BucketStorage(Storage):
    def __init__(self, location: Location) -> None:
        config: Any = location.s3_config

        def connect(retries: int) -> S3Store:
            return S3Store.from_url(
                location.url,
                config=config,
                client_options={
                    "allow_http": True,
                    "timeout": timedelta(days=1),  # of a whole body, however large
                    "read_timeout": timedelta(seconds=60),
                },
                retry_config={"max_retries": retries, "retry_timeout": timedelta(minutes=4)},
            )

        self._store = connect(retries=2)
        self._patient = connect(retries=100)  # an attempt has hours of work to lose
        # Workers remove scratch folders that they do not know, so installations must not share.
        digest = hashlib.sha256(f"{config.get('endpoint')} {location.url}".encode()).hexdigest()
        self.scratch = Path(location.scratch_dir or Path.home() / ".cache/graphkiln") / digest[:16]

    async def write(self, key: str, chunks: AsyncIterator[bytes]) -> None:
        await self._store.put_async(key, chunks, chunk_size=PART_BYTES, max_concurrency=2)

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
        for entry in self._patient.list(key).collect():
            path = folder / Path(entry["path"]).relative_to(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(_read(self._patient, entry["path"], 0, entry["size"]))
        return folder

    def publish(self, folder: Path, key: str) -> None:
        for path in filter(Path.is_file, folder.rglob("*")):
            part = max(PART_BYTES, path.stat().st_size // MAX_PARTS + 1)
            name = path.relative_to(folder).as_posix()
            self._patient.put(f"{key}/{name}", path, chunk_size=part, max_concurrency=4)
        shutil.rmtree(folder)

    def folders(self, key: str) -> list[str]:
        entries = self._store.list(key).collect()
        return list({f"{key}/{Path(entry['path']).relative_to(key).parts[0]}" for entry in entries})

    def delete(self, key: str) -> None:
        for entries in self._store.list(key):
            self._store.delete([entry["path"] for entry in entries])

    def check(self) -> None:
        self._store.put("ready", b"ready")


def _read(store: S3Store, key: str, start: int, stop: int) -> Iterator[bytes]:
    if start == stop:
        return iter(())
    return map(bytes, store.get(key, options={"range": (start, stop)}).stream(CHUNK_BYTES))
