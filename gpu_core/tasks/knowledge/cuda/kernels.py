"""The knowledge-graph models' kernels on a GPU."""

from collections.abc import Callable

import numpy as np

from gpu_core.devices.cuda.launch import Kernel, rows_of, structure
from gpu_core.devices.cuda.products import multiply
from gpu_core.devices.cuda.streams import Repeater, SideStream
from gpu_core.devices.device import Array, Arrays, Device, part_of
from gpu_core.planning.footprint import row_width
from gpu_core.tasks.knowledge.cuda.formula import formula
from gpu_core.tasks.knowledge.kernels import Batch
from gpu_core.tasks.knowledge.model import Comparison
from gpu_core.tasks.knowledge.recipe import Recipe, Rules, Side

_MEMBERS = (  # of `Contest` in contest.cuh
    *("claims", "occurrences", "gradients", "queries", "query_squares", "query_gradients"),
    *("labels", "candidates", "candidate_squares", "biases", "scores", "slopes", "exact_sums"),
)
_ROWS_PER_BLOCK = 4
_MODULI_TILE = 64


class _Contest:
    """One side's buffers, and the kernels compiled for its rules."""

    def __init__(self, arrays: Arrays, rules: Rules, optimizer: int) -> None:
        self.arrays, self.rules = arrays, rules
        self.width = arrays["gradients"].shape[1]
        self.candidates = rules.contest.candidates
        self.struct = structure(*map(arrays.get, _MEMBERS), self.candidates)
        shape = {"WIDTH": self.width, "DIM": rules.dim, "COMPARISON": rules.comparison}
        self.take_rows, self.merge, self.settle, self.update = (
            Kernel(
                "tasks/knowledge/cuda/rows",
                name,
                32 * _ROWS_PER_BLOCK,
                OPTIMIZER=optimizer,
                **shape,
            )
            for name in ("take_rows", "merge", "settle", "update")
        )
        loss = {"SAMPLED": rules.sampled, "ADVERSARIAL": rules.adversarial}
        threads = 512 if self.candidates > 4096 else 64
        self.judge, self.note_right_scores, self.exclude, self.count_better = (
            Kernel(
                "tasks/knowledge/cuda/losses", name, threads, COMPARISON=rules.comparison, **loss
            )
            for name in ("judge", "note_right_scores", "exclude", "count_better")
        )


class CudaKnowledgeKernels:
    def __init__(self, device: Device, buffers: Arrays, recipe: Recipe) -> None:
        self._device, self._buffers, self._recipe = device, buffers, recipe
        self._sides = {
            side: _Contest(part_of(buffers, side), rules, recipe.optimizer)
            for side, rules in recipe.rules.items()
        }
        self._entity = self._sides["entity"]
        self._both = (self._entity.struct, self._sides["relation"].struct)
        self._draw = Kernel("tasks/knowledge/cuda/triples", "draw", 128)
        self._count_batch = Kernel("tasks/knowledge/cuda/triples", "count_batch", 1)
        self._batches_done, self._side = buffers["batches_done"], SideStream()
        self._repeater = Repeater()
        model = recipe.model
        shape = {"WIDTH": recipe.width, "DIM": recipe.dim, "PARTS": model.parts}
        self._make_queries, self._differentiate = (
            Kernel(
                "tasks/knowledge/cuda/queries",
                name,
                128 if recipe.dim <= 1024 else 256,
                RELATION_WIDTH=row_width(recipe.relation_dim),
                RELATION_PARTS=model.relation_parts,
                COMPARISON=recipe.comparison,
                PREDICTS_RELATIONS=recipe.relation_weight > 0,
                FORMULA=formula(model, recipe.reciprocal),
                **shape,
            )
            for name in ("make_queries", "differentiate")
        )
        if recipe.comparison is Comparison.MODULI:
            self._score_moduli = Kernel("tasks/knowledge/cuda/moduli", "score", 256, **shape)
            self._pull_back_moduli = Kernel(
                "tasks/knowledge/cuda/moduli", "pull_back", 256, **shape
            )

    def run_batches(self, train: Callable[[Batch], None], first: Batch, count: int) -> None:
        # Launches that are replayed keep their arguments, so the kernels count for themselves.
        def train_next() -> None:
            train(first)
            self._count_batch(1, self._batches_done)

        self._repeater.repeat(train_next, count)
        self._device.clear(self._batches_done)

    def beside(self, one: Callable[[], None], other: Callable[[], None]) -> None:
        if self._recipe.deterministic:  # cuBLAS promises to repeat itself only on one stream
            one()
            other()
            return
        with self._side.beside():
            other()
        one()
        self._side.join()

    def draw(self, batch: Batch, frequency: Array) -> None:
        recipe, buffers = self._recipe, self._buffers
        block = structure(
            *(buffers["triples"], buffers["buckets"], frequency, buffers["samples"]),
            self._batches_done,
            *(recipe.relations, recipe.reciprocal, recipe.partitions, recipe.slot_rows),
            recipe.sampled,
        )
        places = max(batch.size, *(batch.chunks * side.candidates for side in self._sides.values()))
        words = map(np.uint64, (batch.first, batch.block_size, batch.order_key, batch.key))
        shape = (batch.chunks, batch.queries)
        self._draw.for_each(places, block, *self._both, *shape, *words, batch.one_partition)

    def take_candidates(self, side: Side, values: Array, count: int, gather: bool) -> None:
        own = self._sides[side].arrays
        targets = (own["candidates"], own["candidate_squares"])
        arguments = (values, own["occurrences"], gather, count, *targets)
        self._sides[side].take_rows.for_each(32 * count, *arguments)

    def take_queries(self, values: Array) -> None:
        own, count = self._entity.arrays, len(values)
        arguments = (values, own["occurrences"], False, count, own["queries"], own["query_squares"])
        self._entity.take_rows.for_each(32 * count, *arguments)

    def _sample_arguments(self, batch: Batch, heads: Array, tails: Array) -> tuple[object, ...]:
        tables = structure(
            self._buffers["samples"],
            heads,
            tails,
            self._buffers["relation.values"],
            self._batches_done,
        )
        return tables, *self._both, self._recipe.dropout, np.uint64(batch.key)

    def make_queries(self, batch: Batch, heads: Array, tails: Array) -> None:
        self._make_queries(batch.size, *self._sample_arguments(batch, heads, tails))

    def compare(self, side: Side, batch: Batch) -> None:
        contest = self._sides[side]
        own, count = contest.arrays, contest.candidates
        if contest.rules.comparison is Comparison.MODULI:
            grid = (_tiles(count), _tiles(batch.queries), batch.chunks)
            self._score_moduli(grid, *self._vectors(batch), own["scores"])
        else:
            shape = (batch.chunks, batch.queries, contest.width, count)
            multiply(own["scores"], own["queries"], own["candidates"], shape, (False, True))

    def _vectors(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        own, count = self._entity.arrays, self._entity.candidates
        return structure(own["queries"], batch.queries), structure(own["candidates"], count)

    def judge(self, side: Side, batch: Batch) -> None:
        contest, recipe = self._sides[side], self._recipe
        constants = (
            contest.rules.weight,
            recipe.margin,
            recipe.temperature,
            contest.rules.spare_source,
        )
        contest.judge(batch.size, contest.struct, batch.queries, *constants, self._buffers["loss"])

    def pull_back(self, side: Side, batch: Batch) -> None:
        contest = self._sides[side]
        own, count, slopes = contest.arrays, contest.candidates, contest.arrays["slopes"]
        if contest.rules.comparison is Comparison.MODULI:
            queries, candidates = self._vectors(batch)
            rest = (_tiles(self._recipe.dim // self._recipe.model.parts), batch.chunks)
            for_queries = (queries, candidates, slopes, count, 1, own["query_gradients"])
            self._pull_back_moduli((_tiles(batch.queries), *rest), *for_queries)
            for_candidates = (candidates, queries, slopes, 1, count, own["gradients"])
            self._pull_back_moduli((_tiles(count), *rest), *for_candidates)
        else:
            shape = (batch.chunks, batch.queries, count, contest.width)
            multiply(own["query_gradients"], slopes, own["candidates"], shape, (False, False))
            shape = (batch.chunks, count, batch.queries, contest.width)
            multiply(own["gradients"], slopes, own["queries"], shape, (True, False))

    def differentiate(self, batch: Batch, heads: Array, tails: Array) -> None:
        recipe, arguments = self._recipe, self._sample_arguments(batch, heads, tails)
        penalties = (recipe.n3, recipe.relation_n3)
        self._differentiate(
            batch.size, *arguments, batch.queries, *penalties, self._buffers["loss"]
        )

    def update(self, side: Side, batch: Batch, heads: Arrays, tails: Arrays, rate: float) -> None:
        contest = self._sides[side]
        count = batch.chunks * contest.candidates + batch.size
        contest.merge.for_each(32 * count, contest.struct, count)
        if "exact_sums" in contest.arrays:
            numbers = count * contest.width
            contest.settle.for_each(numbers, contest.struct, np.int64(numbers))
        tables = (structure(*rows_of(heads)), structure(*rows_of(tails)), len(tails["values"]))
        refreshed = 0 if contest.rules.sampled else contest.candidates
        step = (self._recipe.gradient_scale, rate, refreshed)
        contest.update.for_each(32 * count, contest.struct, count, *tables, *step)

    def note_right_scores(self, count: int, first: int) -> None:
        right = self._buffers["ranking.right_scores"]
        self._entity.note_right_scores.for_each(count, self._entity.struct, count, first, right)

    def count_better(self, count: int, exclusions: np.ndarray) -> None:
        contest, ranking = self._entity, self._buffers
        staged = ranking["ranking.exclusions"]
        for first in range(0, len(exclusions), len(staged)):
            places = exclusions[first : first + len(staged)]
            self._device.compute.copy(staged[: len(places)], places)
            contest.exclude.for_each(len(places), contest.arrays["scores"], staged, len(places))
        results = (ranking["ranking.right_scores"], ranking["ranking.beaten_by"])
        contest.count_better(count, contest.struct, *results)


def _tiles(count: int) -> int:
    return -(-count // _MODULI_TILE)
