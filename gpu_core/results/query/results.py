"""A finished job's files, opened once and shared by its queries."""

import json
import mmap
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpu_core.data.datasets import Dataset, Graph, Interactions, Triples
from gpu_core.results.artifacts import exported_ids
from gpu_core.results.query.chunks import chunks, gathered
from gpu_core.results.query.names import Names
from gpu_core.results.query.scorer import Scorer, UnsuitableQueryError
from gpu_core.results.query.scratch import on_disk, spilled
from gpu_core.spec.errors import not_written

_IDS_DECODED_AT_ONCE = 2**8  # each may be 16 KiB long


class Results:
    """`dataset` is what the job was trained on. Without it, no link is known."""

    def __init__(
        self,
        open_file: Callable[[str], BinaryIO],
        dataset: Dataset | None,
        scratch: Path | None,
        scorer_of: Callable[[str], type[Scorer]],
    ) -> None:
        with open_file("manifest.json") as file:
            manifest = json.load(file)
        spec, omitted = manifest["spec"], manifest.get("omitted", ())

        def open_written(name: str) -> BinaryIO:
            if name in omitted:
                raise not_written([name])
            return open_file(name)

        self.scratch = scratch
        self.open_file: Callable[[str], BinaryIO] = open_written
        self._mapped = cache(lambda name: _map(open_written(name)))
        self.model: str = spec["model"]
        self.params: dict[str, Any] = spec["params"]
        self.has_features = bool(spec.get("features"))
        """Nodes that only they have then come after the dataset's."""

        if "embeddings.npy" in omitted:
            self.vectors = self.mapped_vectors("embeddings")
        else:
            self.vectors = self.mapped_array("embeddings.npy")
        ids = dataset.ids if dataset else self._exported_ids("embeddings")
        if self.has_features and isinstance(dataset, Graph) and len(ids) < len(self.vectors):
            dataset = dataset.with_ids(ids := self._exported_ids("embeddings"))
        self.dataset = dataset
        self.scorer = scorer_of(self.model)(self)
        self.ids = Names(ids, "item" if self.scorer.has_users else "node", scratch)
        self.is_layout = self.scorer.is_layout

    @cached_property
    def relations(self) -> Names:
        if not self.scorer.has_relations:
            raise UnsuitableQueryError(
                f"A {self.model} job has no relations. Leave `relation` out."
            )
        if isinstance(self.dataset, Triples):
            return Names(self.dataset.relation_ids, "relation")
        return Names(self._exported_ids("relations"), "relation")

    @cached_property
    def users(self) -> Names:
        if not self.scorer.has_users:
            raise UnsuitableQueryError(
                f"A {self.model} job has no users. Use `predict`, or upload the file with "
                "kind=interactions and train `als` or `mf`."
            )
        if isinstance(self.dataset, Interactions):
            return Names(self.dataset.user_ids, "user", self.scratch)
        return Names(self._exported_ids("users"), "user", self.scratch)

    @cached_property
    def inverse_lengths(self) -> np.ndarray:
        """Of each vector; 0 where the length is."""
        inverses = on_disk(len(self.ids), 1, np.float32, self.scratch)[:, 0]
        for part in chunks(*self.vectors.shape):
            lengths = np.sqrt(np.vecdot(self.vectors[part], self.vectors[part]))
            np.divide(1, lengths, out=inverses[part], where=lengths > 0)
        return inverses

    def mapped_array(self, name: str) -> np.ndarray:
        with self.open_file(name) as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape))

    def exported_vectors(self, stem: str, column: str, rows: np.ndarray) -> np.ndarray:
        """Reads only the row groups that hold `rows`, one at a time."""
        file = self._parquet(stem)
        dim = file.schema_arrow.field(column).type.list_size
        vectors, start = np.empty((len(rows), dim), np.float32), 0
        for group in range(file.num_row_groups):
            stop = start + file.metadata.row_group(group).num_rows
            if (here := (start <= rows) & (rows < stop)).any():
                lists = file.read_row_group(group, [column], use_threads=False)[column]
                taken = lists.take(rows[here] - start)
                vectors[here] = taken.combine_chunks().flatten().to_numpy().reshape(-1, dim)
            start = stop
        return vectors

    def mapped_vectors(self, stem: str) -> np.ndarray:
        """A copy of them all in the scratch folder, for queries that compare with each."""
        file = self._parquet(stem)

        def stream() -> Iterator[bytes]:
            for group in range(file.num_row_groups):
                for lists in file.read_row_group(group, ["vector"], use_threads=False)[0].chunks:
                    yield lists.flatten().to_numpy().data

        values = np.frombuffer(spilled(stream, self.scratch), np.float32)
        return values.reshape(file.metadata.num_rows, -1)

    def _parquet(self, stem: str) -> pq.ParquetFile:
        """Read it without Arrow's threads: one that lets go of it as Python exits would abort."""
        return pq.ParquetFile(pa.BufferReader(self._mapped(f"{stem}.parquet")), pre_buffer=False)

    def _exported_ids(self, stem: str) -> pa.ChunkedArray:
        def stream() -> Iterator[bytes]:
            file = self._parquet(stem)
            yield pa.schema([file.schema_arrow.field("id")]).serialize()
            batches = file.iter_batches(_IDS_DECODED_AT_ONCE, columns=["id"], use_threads=False)
            for group in gathered(batches, lambda batch: batch.nbytes):
                yield pa.Table.from_batches(group).combine_chunks().to_batches()[0].serialize()

        return pa.ipc.open_stream(pa.py_buffer(spilled(stream, self.scratch))).read_all()["id"]

    def matches(self, dataset: Dataset) -> bool:
        """Whether the exported rows have its names, in its order."""
        return all(
            self._exported_ids(stem)[: len(ids) if self.has_features else None]
            .cast(ids.type)
            .equals(pa.chunked_array([ids]))
            for stem, ids in exported_ids(dataset).items()
        )


def _map(file: BinaryIO) -> pa.Buffer:
    with file:
        return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
