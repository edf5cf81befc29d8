"""Checkpoints: every trained column, and how much of the training they hold.

A checkpoint is a folder with `checkpoint.json` and a raw little-endian file for each column. Rows
are in the order of the nodes, so it can be resumed under any partition count and on any device.

That is format 1. Several workers write format 2, in which each has a folder `part-N` with its share
of the partitioned tables, and with the nodes of those rows in `nodes.i32`. The index lists all
files. Any number of workers can resume either format.
"""

import hashlib
import json
import logging
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gpu_core.engine.sink import Sink
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.team.team import ALONE, Team
from gpu_core.planning.buffers import CHUNK_BYTES

WHOLE, IN_PARTS = FORMAT_VERSIONS = (1, 2)
_INDEX, _NODES = "checkpoint.json", "nodes.i32"
_DAMAGE = (OSError, ValueError, LookupError, TypeError)
_FILES_AT_ONCE = 4  # each has up to three chunks in memory

Result = TypeVar("Result")

log = logging.getLogger(__name__)


def _for_each_file(
    tables: Tables, work: Callable[[str, HostTable, np.ndarray], Result]
) -> dict[str, Result]:
    """Run `work` on all files side by side: one core's SHA-256 is slower than a fast disk."""
    with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
        files = {
            file: threads.submit(work, file, table, array) for file, table, array in _files(tables)
        }
    return {file: future.result() for file, future in files.items()}


def _files(tables: Tables) -> Iterator[tuple[str, HostTable, np.ndarray]]:
    for name, table in tables.items():
        for column, array in table.columns.items():
            yield f"{name}.{column.label}.f32", table, array


def _stored_type(array: np.ndarray) -> np.dtype:
    """A column's type on disk. Halves are widened, since the next device may keep float32."""
    return np.dtype(np.float32) if array.dtype == np.float16 else array.dtype


def part_name(rank: int) -> str:
    return f"part-{rank}"


def save(parent: Path, tables: Tables, fraction: float, team: Team = ALONE) -> Path:
    """The folder gets its name only once it is complete.

    On several workers each gets a folder with its own part, and the leader's has all the rest.
    """
    folder = parent / f"{fraction:.6f}-{uuid.uuid4().hex[:8]}"
    unfinished = parent / f".{folder.name}"
    part = unfinished / part_name(team.rank)
    shares = {name: table for name, table in tables.items() if table.share is not None}
    whole = {name: table for name, table in tables.items() if table.share is None and team.leads}

    def write(path: Path, chunks: Iterable[np.ndarray]) -> str:
        with Sink(path) as sink:
            sink.sha256.update(repr(fraction).encode())  # which guards the position too
            for chunk in chunks:
                sink.write(chunk.astype(_stored_type(chunk), copy=False).data)
        return sink.sha256.hexdigest()

    def write_column(place: Path, name: str, table: HostTable, array: np.ndarray) -> str:
        return write(place / name, (array[table.rows(nodes)] for nodes in table.chunks()))

    unfinished.mkdir(parents=True)
    try:
        checksums = _for_each_file(whole, partial(write_column, unfinished))
        index = {"format_version": WHOLE, "fraction": fraction, "sha256": checksums}
        if shares:
            part.mkdir()
            own = _for_each_file(shares, partial(write_column, part))
            own[_NODES] = write(part / _NODES, [np.asarray(next(iter(shares.values())).share)])
            for name, checksum in own.items():
                for rank, digest in enumerate(team.gather(*bytes.fromhex(checksum))):
                    checksums[f"{part_name(rank)}/{name}"] = digest.astype(np.uint8).data.hex()
            index |= {"format_version": IN_PARTS, "parts": team.size}
        if team.leads:
            (unfinished / _INDEX).write_text(json.dumps(index))
        return unfinished.rename(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def holds_tables(folder: Path) -> bool:
    return (folder / _INDEX).exists()


def attach(folder: Path, name: str, content: bytes) -> None:
    """Add a file to a checkpoint, which is then not intact without it."""
    index = json.loads((folder / _INDEX).read_text())
    index["sha256"][name] = hashlib.sha256(repr(index["fraction"]).encode() + content).hexdigest()
    (folder / name).write_bytes(content)
    (folder / _INDEX).write_text(json.dumps(index))


def lists(folder: Path, name: str) -> bool:
    """Whether a checkpoint was written with that file, even if the file has been lost since."""
    try:
        return name in json.loads((folder / _INDEX).read_text())["sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def is_intact(folder: Path) -> bool:
    """Whether `restore` is going to accept it."""
    try:
        index = json.loads((folder / _INDEX).read_text())
        if index["format_version"] not in FORMAT_VERSIONS:
            return False
        for name, checksum in index["sha256"].items():
            with (folder / name).open("rb") as file:
                if hashlib.file_digest(file, partial(_salted, index)).hexdigest() != checksum:
                    return False
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return True


def restore(folders: Sequence[Path], tables: Tables, team: Team = ALONE) -> float | None:
    """Fill `tables` from the first undamaged checkpoint, and return its fraction of training.

    None if there is no such checkpoint, and the tables are then all zeros.
    """
    for folder in folders:
        try:
            fraction = _read(folder, tables)
        except _DAMAGE as error:
            log.warning("Skipping the damaged checkpoint %s: %r", folder.name, error)
            fraction = None
        (is_damaged,) = team.any(fraction is None)
        if not is_damaged:
            return fraction
        for _, _, array in _files(tables):
            array[...] = 0
    return None


def _salted(index: dict[str, Any]) -> "hashlib._Hash":
    return hashlib.sha256(repr(index["fraction"]).encode())


def _read(folder: Path, tables: Tables) -> float:
    index = json.loads((folder / _INDEX).read_text())
    if index["format_version"] not in FORMAT_VERSIONS:
        raise ValueError(f"unknown format {index['format_version']}")

    def chunks(name: str, size: int) -> Iterator[bytes]:
        digest = _salted(index)
        with (folder / name).open("rb") as file:
            while chunk := file.read(size):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != index["sha256"][name]:
            raise ValueError(f"{name} does not match its checksum")

    parts = {
        part: np.frombuffer(b"".join(chunks(f"{part}/{_NODES}", CHUNK_BYTES)), np.int32)
        for part in map(part_name, range(index.get("parts", 0)))
    }

    def read_file(name: str, nodes: np.ndarray | None, table: HostTable, array: np.ndarray) -> int:
        """Take the table's rows from a file of these `nodes`, or of all. Returns their number."""
        stored, first, taken = _stored_type(array), 0, 0
        row_bytes = array[:1].size * stored.itemsize
        for chunk in chunks(name, max(CHUNK_BYTES // row_bytes, 1) * row_bytes):
            rows = np.frombuffer(chunk, stored).reshape(-1, *array.shape[1:])
            span, first = slice(first, first + len(rows)), first + len(rows)
            places: slice | np.ndarray = span if nodes is None else nodes[span]
            if table.share is not None:
                is_own = _among(table.share, listed := np.r_[places].astype(np.int32))
                places, rows = np.searchsorted(table.share, listed[is_own]), rows[is_own]
            array[table.rows(places)] = rows
            taken += len(rows)
        return taken

    def read(name: str, table: HostTable, array: np.ndarray) -> None:
        files: dict[str, np.ndarray | None] = {name: None}
        if parts and name not in index["sha256"]:
            files = {
                f"{part}/{name}": nodes
                for part, nodes in parts.items()
                if table.share is None or _among(nodes, table.share).any()
            }
        if sum(read_file(*file, table, array) for file in files.items()) != table.count:
            raise ValueError(f"{name} has the rows of another table")

    _for_each_file(tables, read)
    return float(index["fraction"])


def _among(ascending: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Whether each of the `nodes` is one of the `ascending` ones."""
    return np.searchsorted(ascending, nodes, "right") > np.searchsorted(ascending, nodes)
