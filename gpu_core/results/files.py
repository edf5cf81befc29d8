"""A model's artifacts by name, whether they are still in memory or are stored as files."""

import math
import mmap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpu_core.data.threads import for_each, map_ahead
from gpu_core.engine.tables import HostTable
from gpu_core.results.artifacts import Export, Writer, writers_of
from gpu_core.results.chunks import gathered, spilled
from gpu_core.spec.errors import NoArtifactsError, not_written

_IDS_DECODED_AT_ONCE = 2**8  # each may be 16 KiB long
_NUMBERS_DECODED_AT_ONCE = 2**17

Share = Callable[[str, Callable[[], Iterable[bytes | memoryview]]], pa.Buffer | None]
"""Maps the scratch file of a name, made of some pieces unless another process has made it."""


class Files(Protocol):
    """A `stem` names a Parquet file of vectors: `users` is `users.parquet`."""

    def __contains__(self, name: str) -> bool: ...

    def ids(self, stem: str) -> pa.Array | pa.ChunkedArray: ...

    def table(self, stem: str, column: str = "vector", in_memory: bool = False) -> HostTable:
        """All vectors of a column, for reading in any order.

        A caller that has room for them `in_memory` has them decoded on all cores.
        """

    def chunks(self, stem: str, column: str = "vector") -> Iterator[np.ndarray]:
        """A table's vectors from first to last, as float32[some rows, dim]."""

    def array(self, name: str) -> np.ndarray:
        """The contents of a `.npy` file."""

    def read(self, name: str) -> pa.Buffer:
        """The bytes of any file."""

    def writers(self) -> dict[str, Writer]:
        """What writes each file."""

    def derived(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        """The array that `make` gives, which another process of the API may have made already."""


class MemoryFiles:
    """What training has made. Nothing is encoded until it is read or saved."""

    def __init__(
        self, exports: Sequence[Export] = (), others: Mapping[str, Writer | np.ndarray] = {}
    ) -> None:
        """The first of the `exports` holds the embeddings."""
        self._exports = {export.stem: _without_optimizer_state(export) for export in exports}
        self._others = dict(others)

    def add(self, others: Mapping[str, Writer | np.ndarray]) -> None:
        self._others |= others

    def add_export(self, export: Export) -> None:
        self._exports[export.stem] = export

    def __contains__(self, name: str) -> bool:
        return name in self.writers()

    def ids(self, stem: str) -> pa.Array:
        return self._exports[stem].ids

    def table(self, stem: str, column: str = "vector", in_memory: bool = False) -> HostTable:
        return self._exports[stem].columns[column]

    @property
    def tables(self) -> list[HostTable]:
        return [table for export in self._exports.values() for table in export.columns.values()]

    def chunks(self, stem: str, column: str = "vector") -> Iterator[np.ndarray]:
        table = self.table(stem, column)
        return map(table.vectors, table.chunks())

    def array(self, name: str) -> np.ndarray:
        return cast(np.ndarray, self._others[name])

    def read(self, name: str) -> pa.Buffer:
        self.writers()[name](file := BytesIO())
        return pa.py_buffer(file.getbuffer())

    def writers(self) -> dict[str, Writer]:
        others: dict[str, Writer] = {
            name: content if callable(content) else partial(np.save, arr=content)
            for name, content in self._others.items()
        }
        return writers_of(list(self._exports.values()), others)

    def derived(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        return make()


def _without_optimizer_state(export: Export) -> Export:
    columns = {name: replace(table, columns={}) for name, table in export.columns.items()}
    return replace(export, columns=columns)


class StoredFiles:
    """Mapped files. What must be decoded goes to scratch files, so memory stays bounded."""

    def __init__(
        self,
        read: Callable[[str], pa.Buffer],
        names: Collection[str],
        omitted: Collection[str],
        scratch: Path | None = None,
        share: Share | None = None,
    ) -> None:
        """`read` gives the bytes of one of the `names`. The job never wrote those `omitted`."""
        self._read, self._names, self._omitted, self._scratch = cache(read), names, omitted, scratch
        self._share = share
        self._tables: dict[tuple[str, str], HostTable] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def ids(self, stem: str) -> pa.ChunkedArray:
        def stream() -> Iterator[bytes]:
            file = self._parquet(stem)
            yield pa.schema([file.schema_arrow.field("id")]).serialize()
            batches = file.iter_batches(_IDS_DECODED_AT_ONCE, columns=["id"], use_threads=False)
            for group in gathered(batches, lambda batch: batch.nbytes):
                yield pa.Table.from_batches(group).combine_chunks().to_batches()[0].serialize()

        return pa.ipc.open_stream(pa.py_buffer(spilled(stream, self._scratch))).read_all()["id"]

    def table(self, stem: str, column: str = "vector", in_memory: bool = False) -> HostTable:
        if (stem, column) not in self._tables:
            self._tables[stem, column] = HostTable.of(self._matrix(stem, column, in_memory))
        return self._tables[stem, column]

    def _matrix(self, stem: str, column: str, in_memory: bool) -> np.ndarray:
        if stem == "embeddings" and "embeddings.npy" in self:
            return self.array("embeddings.npy")
        if in_memory:
            return self._decoded(stem, column)

        def pieces() -> Iterator[bytes | memoryview]:
            sizes, dim = self._groups(stem, column)
            yield _npy_header((sum(sizes), dim), np.dtype(np.float32))
            yield from (part.data for part in self.chunks(stem, column))

        shared = self._share and self._share(f"{stem}-{column}", pieces)
        return _npy_array(shared or pa.py_buffer(spilled(pieces, self._scratch)))

    def derived(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        def pieces() -> Iterator[bytes | memoryview]:
            yield _npy_header((array := make()).shape, array.dtype)
            yield array.data

        shared = self._share and self._share(name, pieces)
        return _npy_array(shared) if shared else make()

    def _decoded(self, stem: str, column: str) -> np.ndarray:
        sizes, dim = self._groups(stem, column)
        matrix = np.empty((sum(sizes), dim), np.float32)
        parts = np.split(matrix, np.cumsum(sizes))[:-1]
        for_each(lambda it: self._decode(stem, column, *it), enumerate(parts))
        return matrix

    def chunks(self, stem: str, column: str = "vector") -> Iterator[np.ndarray]:
        sizes, dim = self._groups(stem, column)
        room = (pa.allocate_buffer(4 * size * dim) for size in sizes)  # Arrow reuses its pages
        parts = enumerate(np.frombuffer(it, np.float32).reshape(-1, dim) for it in room)
        return map_ahead(
            lambda it: self._decode(stem, column, *it), parts, 3, lambda it: it[1].nbytes, inline=1
        )

    def _groups(self, stem: str, column: str) -> tuple[list[int], int]:
        """The rows of each row group, and the vectors' length."""
        file = self._parquet(stem)
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        return sizes, file.schema_arrow.field(column).type.list_size

    def _decode(self, stem: str, column: str, group: int, vectors: np.ndarray) -> np.ndarray:
        rows, rest = -(-_NUMBERS_DECODED_AT_ONCE // vectors.shape[1]), vectors.ravel()
        for batch in self._parquet(stem).iter_batches(rows, [group], [column], use_threads=False):
            numbers = np.from_dlpack(batch[0].flatten())  # `to_numpy` would import pandas
            rest[: len(numbers)], rest = numbers, rest[len(numbers) :]
        return vectors

    def array(self, name: str) -> np.ndarray:
        return _npy_array(self.read(name))

    def read(self, name: str) -> pa.Buffer:
        if name in self._names:
            return self._read(name)
        if name in self._omitted:
            raise not_written([name])
        raise NoArtifactsError(f"This needs {name}, which the folder lacks. Download it too.")

    def writers(self) -> dict[str, Writer]:
        return {name: writer_of(self.read(name)) for name in self._names}

    def _parquet(self, stem: str) -> pq.ParquetFile:
        """Read it without Arrow's threads: one that lets go of it as Python exits would abort."""
        return pq.ParquetFile(pa.BufferReader(self.read(f"{stem}.parquet")), pre_buffer=False)


def _npy_header(shape: tuple[int, ...], dtype: np.dtype) -> bytes:
    fields = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := BytesIO(), fields)
    return file.getvalue()


def _npy_array(content: pa.Buffer) -> np.ndarray:
    """The array in the bytes of a `.npy` file, which are not copied."""
    np.lib.format.read_magic(file := pa.BufferReader(content))
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    values = np.frombuffer(content, dtype, math.prod(shape), file.tell())
    return values.reshape(shape, order="F" if by_column else "C")


def writer_of(content: bytes | pa.Buffer) -> Writer:
    return lambda file: file.write(content)


def mapped(file: BinaryIO) -> pa.Buffer:
    """The bytes of a file, which is closed. They outlast the file's name."""
    with file:
        return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
