"""Running `topk`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from gpu_core.data.datasets import Vectors
from gpu_core.engine.context import TaskContext
from gpu_core.engine.stepper import LossTotals
from gpu_core.engine.tables import Tables
from gpu_core.engine.training import iterate
from gpu_core.ops.search.top_k import NO_TARGET, Lists, TopK
from gpu_core.planning.records import map_leaves
from gpu_core.results.artifacts import write_file
from gpu_core.results.query.known_links import pairs_of
from gpu_core.results.query.names import Names
from gpu_core.results.query.scan import Scan
from gpu_core.spec.errors import SpecError
from gpu_core.spec.spec import Spec, resolved
from gpu_core.tasks.runner import Inputs, Outputs
from gpu_core.tasks.topk import table
from gpu_core.tasks.topk.params import TopkParams
from gpu_core.tasks.topk.question import question_of


class TopkRunner:
    def __init__(self, spec: Spec[TopkParams], inputs: Inputs) -> None:
        dataset, params = inputs.dataset, spec.params
        assert isinstance(dataset, Vectors)
        self._spec, self._ids, self._listed = spec, dataset.ids, 0
        self._question = question_of(params, dataset.ids, dataset.values, inputs.source)
        scan = Scan(Names(dataset.ids, "candidate"), params.k, params.prefix, params.candidates)
        self._wanted = scan.wanted(slice(0, len(dataset.ids)))
        if not self._wanted.any():
            raise SpecError("params", "No id has this `prefix` and is among the `candidates`.")

    def tiny_job(self) -> None:
        return None

    def run(self, context: TaskContext) -> Outputs:
        (device,), question = context.devices, self._question
        buffers = map_leaves(device.allocate, context.footprint.work)

        def write(file: BinaryIO) -> None:
            with device.active(), table.ListWriter(file, question.askers, self._ids) as writer:
                search = question.search
                top_k = TopK(device, buffers, search.targets, search.metric, search.cosine)
                listing = _Listing(self._chunks(top_k), writer, len(question.askers))
                # What it has written cannot be continued, so another attempt starts anew.
                iterate(self._spec, replace(context, checkpoints=None), listing, 0)
            self._listed = writer.rows

        written = write_file(resolved(context.output), table.NAME, write)
        counts = {"lists": float(len(question.askers)), "listed_targets": float(self._listed)}
        return Outputs(written=[written], evaluations={"lists": lambda _: counts})

    def _chunks(self, top_k: TopK) -> Iterator[tuple[np.ndarray, Lists]]:
        question, k, sides = self._question, self._spec.params.k, self._question.search.sides
        of_side = {0: self._wanted}
        if sides is not None:
            of_side |= {side: self._wanted & (sides == -side) for side in (-1, 1)}
        candidates = {side: np.flatnonzero(own).astype(np.int32) for side, own in of_side.items()}
        for askers in top_k.chunks(np.arange(len(question.askers))):
            lists = Lists(np.full((len(askers), k), NO_TARGET), np.empty((len(askers), k)))
            own_sides = np.zeros(len(askers), np.int8) if sides is None else sides[askers]
            for side in np.unique(own_sides):
                rows = askers[here := own_sides == side]
                queries, excluded = question.search.queries(rows), self._excluded(rows)
                lists.rows[here], lists.scores[here] = top_k.lists(
                    queries, candidates[side], k, excluded
                )
            yield askers, lists

    def _excluded(self, askers: np.ndarray) -> np.ndarray:
        known, own = self._question.known, np.column_stack([np.arange(len(askers)), askers])
        parts = [own if self._question.skips_own else own[:0]]
        if known is not None:
            parts.append(pairs_of(known.indptr, known.indices, askers))
        return np.concatenate(parts)


class _Listing:
    """An `IterativeMethod` with no tables, whose samples are lists."""

    def __init__(
        self, chunks: Iterator[tuple[np.ndarray, Lists]], writer: table.ListWriter, count: int
    ) -> None:
        self._chunks, self._writer, self._count, self._done = chunks, writer, count, 0

    def run(self, done: float) -> Iterator[float]:
        for askers, lists in self._chunks:
            self._writer.add(askers, lists)
            self._done += len(askers)
            yield self._done / self._count

    def totals(self) -> LossTotals:
        return LossTotals(self._done)

    def download(self) -> Tables:
        return {}
