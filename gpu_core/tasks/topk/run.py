"""Running `topk`: lists are written to `topk.parquet` while the next ones are being found."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from tempfile import TemporaryFile
from typing import BinaryIO, Self, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpu_core.data.background import Background
from gpu_core.data.datasets import Triples, Vectors, one_array
from gpu_core.data.threads import map_ahead
from gpu_core.devices.device import Array, Device
from gpu_core.engine.context import TaskContext
from gpu_core.engine.stepper import LossTotals
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.training import iterate
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.ops.search.searcher import NO_TARGET, Lists
from gpu_core.planning.buffers import CHUNK_BYTES, map_leaves
from gpu_core.results.artifacts import Export
from gpu_core.results.candidates import Shortlist, listed, listed_candidates
from gpu_core.results.choice import Choice
from gpu_core.results.files import MemoryFiles, mapped, writer_of
from gpu_core.results.link_types import ANY_RELATION
from gpu_core.results.links import RELATION, KnownLinks, links_from
from gpu_core.results.made_file import LISTS
from gpu_core.results.model import Model
from gpu_core.results.names import Names
from gpu_core.results.ranking import NO_ROWS
from gpu_core.results.scorer import Scorer
from gpu_core.spec.config import Config
from gpu_core.spec.errors import SpecError
from gpu_core.tasks.graph_evaluation.ranker.buffers import RankerBuffers
from gpu_core.tasks.lists import device_lists
from gpu_core.tasks.runner import Outputs, TaskData
from gpu_core.tasks.topk.config import ALL_RELATIONS, TopkParams

_CODED = pa.dictionary(pa.int32(), pa.string())
_SCHEMA = pa.schema(
    {"id": _CODED, "rank": pa.int32(), "target": pa.string(), "score": pa.float32()}
)


class ListWriter:
    def __init__(
        self, file: BinaryIO, askers: pa.Array, targets: pa.Array, relations: pa.Array | None = None
    ) -> None:
        """With the names of `relations`, the file has a column for them."""
        self._askers, self._targets, self.rows = one_array(askers), one_array(targets), 0
        self._relations, self._schema = None, _SCHEMA
        if relations is not None:
            self._relations = one_array(relations)
            self._schema = _SCHEMA.insert(1, pa.field("relation", pa.string()))
        names = (it for it in (askers, targets, relations) if it is not None)
        longest = sum(pc.max(pc.binary_length(ids)).as_py() for ids in names)
        self._rows_at_once = max(CHUNK_BYTES // (longest + 32), 1)
        # Without Arrow's own schema in the file, readers see the coded ids as plain text.
        self._writer = pq.ParquetWriter(
            file,
            self._schema,
            use_dictionary=["id", "relation", "rank"],
            write_statistics=["id", "relation", "score"],
            store_schema=False,
            data_page_version="1.0",
        )
        self._naming, self._encoding = Background(), Background()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writer:
            try:
                self._naming.wait()
            finally:
                self._encoding.wait()

    def add(self, askers: np.ndarray, lists: Lists, relation: int = 0) -> None:
        self._naming.start(self._write, askers, lists, relation)

    def _write(self, askers: np.ndarray, lists: Lists, relation: int) -> None:
        places = np.flatnonzero(lists.rows != NO_TARGET)
        self.rows += len(places)
        for start in range(0, len(places), self._rows_at_once):
            own = places[start : start + self._rows_at_once]
            query, rank = np.divmod(own.astype(np.int32), lists.rows.shape[1])
            names = self._askers.take(askers[query[0] : query[-1] + 1])
            ids = pa.DictionaryArray.from_arrays(query - query[0], names)
            targets = self._targets.take(lists.rows.take(own))
            columns = [ids, rank + 1, targets, lists.scores.take(own)]
            if self._relations is not None:
                columns.insert(1, pa.repeat(self._relations[relation], len(query)))
            table = pa.table(columns, self._schema.names).cast(self._schema)
            self._encoding.start(self._writer.write_table, table)


class TopkRunner:
    def __init__(self, spec: Config[TopkParams], data: TaskData) -> None:
        params, model = spec.params, data.source or _model_of(cast(Vectors, data.dataset))
        self._spec, self._data, self._model = spec, data, model
        scorer = model.scorer if params.rank == "links" else model.similarity
        if params.rank == "links" and not scorer.predicts_links:
            raise SpecError("params.rank", f"A {model.name} job has only `neighbors` to rank.")
        list(map_ahead(partial(_load, model), {scorer.head_stem, scorer.target_stem}))
        only = None if params.candidates is None else listed_candidates(model, params.candidates)
        self._choice = Choice(model, scorer, params.prefix, only)
        askers = model.users if scorer.head_stem == "users" else model.ids
        rows, skipped = _chosen(askers, model.untrained(scorer.head_stem), params)
        self._askers, self._warnings = askers.array, [only.warning if only else None, skipped]
        self._rows, self._relations = rows, _relations(model, params)
        self._types = model.link_types if params.rank == "links" and not params.any_type else None
        excludes = params.exclude_seen if params.rank == "links" else params.exclude_linked
        self._excluded = model.require_links() if excludes else None
        self._count = sum(len(self._asked(relation)) for relation in self._relations)
        if len(rows) and not self._count:
            raise SpecError(
                "params.relation",
                "None of the chosen nodes is of a type that the relation starts from. Choose "
                "others, or set `params.any_type`.",
            )

    def _asked(self, relation: int) -> np.ndarray:
        """The queries of one relation, from the types of node that it starts from."""
        asked = links_from(self._rows, relation, 0)
        return (
            asked[self._types.suits(asked)] if self._types and relation != ANY_RELATION else asked
        )

    def _lists(
        self, device: Device, search: SearchBuffers[Array], for_ranker: RankerBuffers[Array] | None
    ) -> Iterator[tuple[np.ndarray, Lists]]:
        """Chunks of queries with their lists, one relation after another."""
        params = self._spec.params
        for relation in self._relations:
            links, everyone = self._excluded, self._asked(relation)
            if isinstance(links, Triples) and relation != ANY_RELATION:
                links = replace(
                    links,
                    triples=links.triples[links.triples[:, RELATION] == relation],
                    weights=None,
                )
            for places, choice in self._choice.by_type(self._types, everyone):
                scored = choice.scorer.as_scored(asked := everyone[places])
                any_link = params.rank != "links"
                known = KnownLinks(links, scored, any_link=any_link) if links else None
                found = device_lists(device, search, choice, params.k, scored, known, for_ranker)
                for part, lists in found:
                    yield asked[part], lists

    def tiny_job(self) -> None:
        return None

    def run(self, context: TaskContext) -> Outputs:
        for warning in filter(None, self._warnings):
            context.warn(warning)
        (device,), relation = context.devices, self._spec.params.relation
        buffers = map_leaves(device.allocate, context.footprint.work)
        are_several = isinstance(relation, list) or relation == ALL_RELATIONS
        names = self._model.ids.array, self._model.relations.array if are_several else None
        with TemporaryFile(dir=context.scratch) as file:
            with device.active(), ListWriter(file, self._askers, *names) as writer:
                # What it has written cannot be continued, so another attempt starts anew.
                listing = _Listing(self._lists(device, *buffers), writer, self._count)
                iterate(self._spec, replace(context, checkpoints=None), listing, 0)
            file.flush()
            files = MemoryFiles(others={LISTS: writer_of(mapped(file))})
        counts = {"lists": float(self._count), "listed_targets": float(writer.rows)}
        return Outputs(self._data.model(self._spec, Scorer, files, {}), {"lists": lambda _: counts})


def _load(model: Model, stem: str) -> None:
    """Decode a table into memory, which the footprint allows for, and look through its rows."""
    model.files.table(stem, in_memory=True)
    model.untrained(stem)


def _relations(model: Model, params: TopkParams) -> list[int]:
    if params.relation is None:
        return [ANY_RELATION]
    if params.relation != ALL_RELATIONS:
        return list(map(model.relations.row, params.named_relations))
    untrained = model.untrained("relations") if model.scorer.has_relations else NO_ROWS
    return np.delete(np.arange(len(model.relations)), untrained).tolist()


def _chosen(askers: Names, untrained: np.ndarray, params: TopkParams) -> Shortlist:
    """The users or nodes whose lists are made."""
    if params.ids is None:
        rows, warning = np.delete(np.arange(len(askers)), untrained), None
    else:
        rows, warning = listed(askers, untrained, params.ids, "`ids`")
        if not len(rows):
            raise SpecError("params.ids", "The job has a vector for none of these. Check them.")
    if params.id_prefix:
        rows = rows[askers.starting_with(params.id_prefix, slice(None))[rows]]
        if not len(rows):
            raise SpecError("params.id_prefix", "None of the ids starts with this. Check it.")
    return Shortlist(rows, warning)


def _model_of(vectors: Vectors) -> Model:
    export = Export("embeddings", vectors.ids, {"vector": HostTable.of(vectors.values)})
    return Model({"spec": {"model": "vectors"}}, MemoryFiles([export]), Scorer)


class _Listing:
    """An `IterativeMethod` with no tables, whose samples are lists."""

    def __init__(
        self, chunks: Iterator[tuple[np.ndarray, Lists]], writer: ListWriter, count: int
    ) -> None:
        self._chunks, self._writer, self._count, self._done = chunks, writer, count, 0

    def run(self, done: float) -> Iterator[float]:
        for asked, lists in self._chunks:
            self._writer.add(asked[:, 0], lists, int(asked[0, RELATION]))
            self._done += len(asked)
            yield self._done / self._count

    def totals(self) -> LossTotals:
        return LossTotals(self._done)

    def download(self) -> Tables:
        return {}
