"""The knowledge-graph models' kernels on the CPU.

Products go to BLAS, and a model's formula runs on NumPy arrays, a cache-sized piece at a time.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpu_core.devices.cpu.products import multiply
from gpu_core.devices.cpu.threads import in_parallel
from gpu_core.devices.device import Array, Arrays, part_of
from gpu_core.engine.optimizers.cpu import rows_of
from gpu_core.tasks.knowledge.calculus import Parts
from gpu_core.tasks.knowledge.cpu import losses, moduli, rows, triples
from gpu_core.tasks.knowledge.kernels import Batch
from gpu_core.tasks.knowledge.model import Comparison
from gpu_core.tasks.knowledge.recipe import (
    INVERTED,
    NEAREST_SQUARE,
    RELATION,
    SOURCE,
    TARGET,
    Recipe,
    Side,
)

_NUMBERS_PER_PIECE = 2**16


class CpuKnowledgeKernels:
    def __init__(self, buffers: Arrays, recipe: Recipe) -> None:
        self._buffers, self._recipe, self._rules = buffers, recipe, recipe.rules
        self._sides = {side: part_of(buffers, side) for side in self._rules}
        self._entity, self._relation = self._sides["entity"], self._sides["relation"]
        self._part = recipe.dim // recipe.model.parts

    def run_batches(self, train: Callable[[Batch], None], first: Batch, count: int) -> None:
        for number in range(count):
            train(first._replace(first=first.first + number * first.size, key=first.key + number))

    def beside(self, one: Callable[[], None], other: Callable[[], None]) -> None:
        one()
        other()

    def draw(self, batch: Batch, frequency: Array) -> None:
        recipe, entity, relation = self._recipe, self._entity, self._relation
        samples, width = self._buffers["samples"][: batch.size], recipe.entity_contest.candidates
        inputs = (self._buffers["triples"], self._buffers["buckets"])
        triples.draw_samples(samples, *inputs, batch, recipe.relation_rows - recipe.relations)

        count = batch.chunks * width
        chosen = entity["occurrences"][:count]
        if recipe.sampled:
            triples.draw_rows(chosen, recipe.slot_rows, batch.key)
            chosen.reshape(-1, width)[:, : batch.queries].flat = samples[:, TARGET]
            drawn = (width - batch.queries) / recipe.slot_rows / recipe.partitions
            expected = batch.queries * np.maximum(frequency[chosen], 0) + drawn
            chosen[frequency[chosen] < 0] = -1
            entity["labels"][: batch.size] = np.arange(batch.size) % batch.queries
        else:
            expected, chosen[:] = 1 / recipe.partitions, -1
            np.copyto(chosen[: len(frequency)], np.arange(len(frequency)), where=frequency >= 0)
            entity["labels"][: batch.size] = samples[:, TARGET]
        entity["biases"][:count] = np.where(chosen < 0, -np.inf, -np.log(expected))
        shift = 0 if batch.one_partition else recipe.slot_rows
        entity["occurrences"][count:][: batch.size] = samples[:, SOURCE] + shift

        every = np.arange(recipe.relation_contest.candidates)
        every[recipe.relation_rows :] = -1
        relation["occurrences"][: len(every) + batch.size] = np.append(every, samples[:, RELATION])
        if len(every):
            relation["biases"][:] = np.where(every < 0, -np.inf, 0)
            relation["labels"][: batch.size] = samples[:, RELATION]

    def take_candidates(self, side: Side, values: Array, count: int, gather: bool) -> None:
        own = self._sides[side]
        chosen = own["occurrences"][:count] if gather else np.arange(count)
        values.take(chosen, axis=0, out=own["candidates"][:count], mode="clip")

    def take_queries(self, values: Array) -> None:
        self._entity["queries"][: len(values)] = values

    def _by_piece(self, batch: Batch, work: Callable[[slice], float | None]) -> float:
        pieces = -(-batch.size * self._recipe.width // _NUMBERS_PER_PIECE)
        return sum(filter(None, in_parallel(lambda *span: work(slice(*span)), batch.size, pieces)))

    def _parts(self, vectors: np.ndarray, count: int | None = None) -> list[np.ndarray]:
        starts = range(0, (count or self._recipe.model.parts) * self._part, self._part)
        return [vectors[:, start : start + self._part] for start in starts]

    def _store(self, vectors: np.ndarray, parts: Parts) -> None:
        for target, part in zip(self._parts(vectors, len(parts)), parts, strict=True):
            target[...] = part

    def _gather(
        self, piece: slice, heads: Array, tails: Array
    ) -> tuple[Parts, Parts, Parts, Array]:
        """Heads, relations, tails, and which relations are inverted."""
        samples, recipe = self._buffers["samples"][piece], self._recipe
        relations = self._relation["values"][samples[:, RELATION]]
        return (
            self._parts(heads[samples[:, SOURCE]]),
            self._parts(relations, recipe.model.relation_parts),
            self._parts(tails[samples[:, TARGET]]),
            None if recipe.reciprocal else samples[:, [INVERTED]].astype(np.float32),
        )

    def _drop_out(self, batch: Batch, vectors: np.ndarray) -> None:
        if dropout := self._recipe.dropout:
            factors = triples.dropout_factors(batch.size, vectors.shape[1], dropout, batch.key)
            vectors[: batch.size] *= factors

    def make_queries(self, batch: Batch, heads: Array, tails: Array) -> None:
        model = self._recipe.model

        def make(piece: slice) -> None:
            head, link, tail, inverted = self._gather(piece, heads, tails)
            self._store(self._entity["queries"][piece], model.oriented_query(head, link, inverted))
            if self._recipe.relation_weight:
                # The score is linear in the relation, so its gradient there scores all relations.
                wanted = model.gradients(head, link, inverted, tail)[1]
                self._store(self._relation["queries"][piece], wanted)

        self._by_piece(batch, make)
        self._drop_out(batch, self._entity["queries"])

    def _chunked(self, side: Side, batch: Batch, *names: str) -> list[np.ndarray]:
        """The part in use of each buffer, with a first axis for the chunk."""
        own, candidates = self._sides[side], self._rules[side].contest.candidates
        views = []
        for name in names:
            count = batch.queries if name.startswith(("quer", "scores", "slopes")) else candidates
            used = own[name][: batch.chunks * count]
            views.append(used.reshape(batch.chunks, count, *used.shape[1:]))
        return views

    def compare(self, side: Side, batch: Batch) -> None:
        queries, candidates, scores = self._chunked(side, batch, "queries", "candidates", "scores")
        comparison, shape = self._rules[side].comparison, (self._recipe.model.parts, self._part)
        if comparison is Comparison.MODULI:
            in_parallel(partial(moduli.score, queries, candidates, scores, *shape), batch.size)
            return
        multiply(scores, queries, candidates.mT, self._recipe.deterministic)
        if comparison is Comparison.EUCLIDEAN:
            scores *= -2
            scores += np.vecdot(queries, queries)[:, :, None]
            scores += np.vecdot(candidates, candidates)[:, None]
            np.negative(
                np.sqrt(np.maximum(scores, NEAREST_SQUARE, out=scores), out=scores), out=scores
            )

    def judge(self, side: Side, batch: Batch) -> None:
        own, rules, recipe = self._sides[side], self._rules[side], self._recipe
        candidates = self._chunked(side, batch, "occurrences", "biases")
        constants = np.array([rules.weight, recipe.margin, recipe.temperature], np.float32)
        sources = own["occurrences"][candidates[0].size :][: batch.size * rules.spare_source]
        arrays = (own["scores"], own["slopes"], own["labels"], sources, *candidates)
        judge = partial(losses.judge, *arrays, batch.queries, rules.adversarial, constants)
        self._buffers["loss"] += sum(in_parallel(judge, batch.size))

    def pull_back(self, side: Side, batch: Batch) -> None:
        names = ("queries", "candidates", "scores", "slopes", "query_gradients", "gradients")
        queries, candidates, scores, slopes, *gradients = self._chunked(side, batch, *names)
        comparison, shape = self._rules[side].comparison, (self._recipe.model.parts, self._part)
        if comparison is Comparison.EUCLIDEAN:
            np.negative(np.divide(slopes, scores, out=slopes), out=slopes)
        for own, others, weights, result in (
            (queries, candidates, slopes, gradients[0]),
            (candidates, queries, slopes.mT, gradients[1]),
        ):
            if comparison is Comparison.MODULI:
                work = partial(moduli.pull_back, own, others, weights, result, *shape)
                in_parallel(work, batch.chunks * own.shape[1])
                continue
            multiply(result, weights, others, self._recipe.deterministic)
            if comparison is Comparison.EUCLIDEAN:
                rows.subtract_scaled(result, weights.sum(axis=2), own)

    def differentiate(self, batch: Batch, heads: Array, tails: Array) -> None:
        recipe, model, entity, relation = (
            self._recipe,
            self._recipe.model,
            self._entity,
            self._relation,
        )
        width = recipe.entity_contest.candidates
        for_heads = entity["gradients"][batch.chunks * width :]
        for_links = relation["gradients"][recipe.relation_contest.candidates :]
        slopes = for_tails = entity["query_gradients"]  # each piece is read before it is written
        self._drop_out(batch, slopes)

        def differentiate(piece: slice) -> float:
            head, link, tail, inverted = self._gather(piece, heads, tails)
            dh, dr = model.gradients(head, link, inverted, self._parts(slopes[piece]))
            self._store(for_heads[piece], dh)
            self._store(for_links[piece], dr)
            for_tails[piece] = 0
            if recipe.relation_weight:
                # That contest's gradient acts as one more relation between the head and the tail.
                blend = self._parts(relation["query_gradients"][piece])
                more = model.gradients(head, blend, inverted, tail)[0]
                self._store(for_heads[piece], [a + b for a, b in zip(dh, more, strict=True)])
                self._store(for_tails[piece], model.oriented_query(head, blend, inverted))
            return (
                self._add_n3(for_heads[piece], head, recipe.n3)
                + self._add_n3(for_tails[piece], tail, recipe.n3)
                + self._add_n3(for_links[piece], link, recipe.relation_n3)
            )

        self._buffers["loss"] += self._by_piece(batch, differentiate)
        right = np.arange(batch.size) // batch.queries * width + entity["labels"][: batch.size]
        rows.add_rows(entity["gradients"], right, for_tails)

    def _add_n3(self, gradients: np.ndarray, own: Parts, weight: float) -> float:
        if not weight:
            return 0
        square = sum(part * part for part in own)
        factor = 3 * weight * np.sqrt(square)
        for gradient, part in zip(self._parts(gradients, len(own)), own, strict=True):
            gradient += factor * part
        return float((factor * square).sum()) / 3

    def update(self, side: Side, batch: Batch, heads: Arrays, tails: Arrays, rate: float) -> None:
        own, rules, recipe = self._sides[side], self._rules[side], self._recipe
        occurrences = own["occurrences"][: batch.chunks * rules.contest.candidates + batch.size]
        rows.merge(occurrences, own["claims"], own["gradients"])
        refreshed = own["gradients"][:0] if rules.sampled or not rules.weight else own["candidates"]
        arrays = (occurrences, own["gradients"], rows_of(heads), rows_of(tails), refreshed)
        step = (recipe.optimizer, rules.dim, np.float32(recipe.gradient_scale), np.float32(rate))
        in_parallel(partial(rows.update, *arrays, *step), len(occurrences))

    def note_right_scores(self, count: int, first: int) -> None:
        scores = self._entity["scores"][first : first + count]
        self._buffers["ranking.right_scores"][first : first + count] = scores.diagonal()

    def count_better(self, count: int, exclusions: np.ndarray) -> None:
        scores = self._entity["scores"][:count]
        scores.ravel()[exclusions] = -np.inf
        scores += self._entity["biases"][: scores.shape[1]]
        for query, right in enumerate(self._buffers["ranking.right_scores"][:count]):
            counts = np.count_nonzero(scores[query] > right) + np.count_nonzero(
                scores[query] >= right
            )
            self._buffers["ranking.beaten_by"][query] += counts / 2
