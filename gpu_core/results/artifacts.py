"""Writing a job's results, in chunks and side by side."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpu_core.data.background import beside
from gpu_core.data.checksums import FileChecksums, write_checksums
from gpu_core.data.datasets import Dataset, Interactions, Triples, halved_by_bytes
from gpu_core.data.threads import map_ahead
from gpu_core.engine.sink import Sink
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.planning.buffers import CHUNK_BYTES

FORMAT_VERSION = 1
_IDS_AT_ONCE = 2**14
_ID_BYTES_AT_ONCE = 2**23  # writing copies them several times
_NEEDS_ESCAPE = r'[^ -~]|["\\]'
_ROWS_ENCODED_AT_ONCE = 2**9  # so that the encoder's working arrays stay in the cache
_PARQUET_OPTIONS: dict[str, Any] = {
    # Trained numbers do not compress, and trying would take most of the time.
    "compression": "none",
    "use_dictionary": False,
    "data_page_version": "1.0",  # fastparquet cannot read lists in pages of version 2
    "write_statistics": ["id"],
    "write_batch_size": 2**16,
    "data_page_size": 2**19,
}


Writer = Callable[[BinaryIO], object]


@dataclass(frozen=True)
class Export:
    """Named vectors, which become `{stem}.parquet` with `id` and each of `columns`."""

    stem: str
    ids: pa.Array
    columns: Tables


@dataclass(frozen=True)
class Artifact:
    name: str
    size: int
    sha256: str


def exported_ids(dataset: Dataset) -> dict[str, pa.Array]:
    """A dataset's lists of names, by the stem of the Parquet file that has their vectors."""
    named = {"embeddings": dataset.ids}
    if isinstance(dataset, Triples):
        named["relations"] = dataset.relation_ids
    elif isinstance(dataset, Interactions):
        named["users"] = dataset.user_ids
    return named


class _Written(NamedTuple):
    artifact: Artifact
    blocks: FileChecksums


def _write_file(folder: Path, name: str, writer: Writer) -> _Written:
    folder.mkdir(parents=True, exist_ok=True)
    with Sink(folder / name) as sink:
        writer(cast(BinaryIO, sink))
    return _Written(Artifact(name, sink.tell(), sink.sha256.hexdigest()), sink.blocks.result())


def writers_of(
    exports: Sequence[Export],
    files: Mapping[str, Writer] = {},
) -> dict[str, Writer]:
    """The writers by file name. The first export also gives `embeddings.npy` and `ids.json`."""
    writers: dict[str, Writer] = {f"{it.stem}.parquet": partial(_parquet, it) for it in exports}
    writers |= files
    if exports:
        writers["embeddings.npy"] = partial(_npy, exports[0].columns["vector"])
        writers["ids.json"] = partial(_json_list, exports[0].ids)
    return writers


class Saving:
    """A folder that artifacts are written into, each by a thread of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Future[_Written]] = {}

    def begin(self, writers: Mapping[str, Writer]) -> None:
        """Start on the files that have not been begun. Their contents must not change any more."""
        for name in writers.keys() - self._files.keys():
            self._files[name] = beside(_write_file, self._folder, name, writers[name])

    def finish(self, writers: Mapping[str, Writer], manifest: dict[str, Any]) -> list[Artifact]:
        """`writers` are those of all files. The manifest is written last."""
        self.begin(writers)
        wait(self._files.values())
        written = [self._files[name].result() for name in writers]
        checksums = {artifact.name: artifact.sha256 for artifact, _ in written}
        fields = {"format_version": FORMAT_VERSION, **manifest, "checksums": checksums}
        text = json.dumps(fields, indent=2).encode()
        written.append(_write_file(self._folder, "manifest.json", lambda file: file.write(text)))
        write_checksums(self._folder, {artifact.name: blocks for artifact, blocks in written})
        return [artifact for artifact, _ in written]


def _parquet(export: Export, file: BinaryIO) -> None:
    dims = {name: table.dim for name, table in export.columns.items()}
    vector_fields = [(name, pa.list_(pa.float32(), dim)) for name, dim in dims.items()]
    schema = pa.schema([("id", pa.string()), *vector_fields])

    def group(rows: slice) -> pa.Table:
        vectors = [
            pa.FixedSizeListArray.from_arrays(table.vectors(rows).ravel(), dims[name])
            for name, table in export.columns.items()
        ]
        ids = pa.concat_arrays([export.ids[rows]]).cast(pa.string())  # offsets from 0 again
        whole = pa.table([ids, *vectors], schema=schema)
        return pa.Table.from_batches(whole.to_batches(_ROWS_ENCODED_AT_ONCE))

    parts = halved_by_bytes(export.ids, export.columns["vector"].chunks(), _ID_BYTES_AT_ONCE)
    with pq.ParquetWriter(file, schema, **_PARQUET_OPTIONS) as writer:
        for table in _ahead(group, parts):
            writer.write_table(table, len(table))


def _ahead(read: Callable[[slice], Any], parts: Iterable[slice]) -> Iterator[Any]:
    """Widening float16, or gathering partitions' rows, takes as long as writing the result."""
    return map_ahead(read, parts, 2, lambda _: CHUNK_BYTES, inline=1)


def _npy(table: HostTable, file: BinaryIO) -> None:
    shape = (table.count, table.dim)
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for vectors in _ahead(table.vectors, table.chunks()):
        file.write(vectors.data)


def _json_list(ids: pa.Array, file: BinaryIO) -> None:
    starts = range(0, len(ids), _IDS_AT_ONCE)
    for rows in halved_by_bytes(
        ids, (slice(i, min(i + _IDS_AT_ONCE, len(ids))) for i in starts), _ID_BYTES_AT_ONCE
    ):
        file.write(f"{', ' if rows.start else '['}{_json_items(ids[rows])}".encode())
    file.write(b"]")


def _json_items(ids: pa.Array) -> str:
    if pc.any(pc.match_substring_regex(ids, _NEEDS_ESCAPE)).as_py():
        return json.dumps(ids.to_pylist())[1:-1]
    # Unlike Python's encoder, this leaves the interpreter to the other files' threads.
    whole = pa.ListArray.from_arrays([0, len(ids)], ids)
    joined = pc.binary_join(whole, pa.scalar('", "', ids.type))[0].as_py()
    return f'"{joined}"'
