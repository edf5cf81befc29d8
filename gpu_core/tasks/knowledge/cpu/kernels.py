"""The knowledge-graph models' kernels on the CPU.

Products go to BLAS, and a model's formula runs on NumPy arrays, a cache-sized piece at a time.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpu_core.devices.cpu.products import multiply
from gpu_core.devices.cpu.threads import in_parallel
from gpu_core.devices.device import Array
from gpu_core.engine.optimizers.cpu import rows_of
from gpu_core.tasks.knowledge.autodiff import Parts
from gpu_core.tasks.knowledge.config import (
    INVERTED,
    NEAREST_SQUARE,
    RELATION,
    SOURCE,
    TARGET,
    KgeConfig,
    Side,
)
from gpu_core.tasks.knowledge.cpu import losses, moduli, rows, sampling
from gpu_core.tasks.knowledge.footprint import EntityColumns, KnowledgeBuffers
from gpu_core.tasks.knowledge.kernels import Batch, Table, Values
from gpu_core.tasks.knowledge.model import Comparison

_NUMBERS_PER_PIECE = 2**16


class CpuKnowledgeKernels:
    def __init__(self, work: KnowledgeBuffers[Array], config: KgeConfig) -> None:
        self._work, self._config, self._terms = work, config, config.terms
        self._entity, self._relation = work.entity, work.relation
        self._sides = {"entity": work.entity, "relation": work.relation}
        self._part = config.dim // config.model.parts

    def run_batches(self, train: Callable[[Batch], None], first: Batch, count: int) -> None:
        for number in range(count):
            train(first._replace(first=first.first + number * first.size, key=first.key + number))

    def concurrently(self, one: Callable[[], None], other: Callable[[], None]) -> None:
        one()
        other()

    def draw(self, batch: Batch, triples: Array, targets: EntityColumns[Array]) -> None:
        config, entity, relation = self._config, self._entity, self._relation
        samples, width = self._work.samples[: batch.size], config.entity_scores.candidates
        inputs = (triples, self._work.buckets)
        sampling.draw_samples(samples, *inputs, batch, config.relation_rows - config.relations)

        count, (frequency, is_entity) = batch.chunks * width, targets
        chosen = entity.occurrences[:count]
        if config.sampled:
            sampling.draw_rows(chosen, config.slot_rows, batch.key)
            chosen.reshape(-1, width)[:, : batch.queries].flat = samples[:, TARGET]
            drawn = (width - batch.queries) / config.slot_rows / config.partitions
            expected = batch.queries * frequency[chosen] + drawn
            chosen[~is_entity[chosen]] = -1
            entity.labels[: batch.size] = np.arange(batch.size) % batch.queries
        else:
            expected, chosen[:] = 1 / config.partitions, -1
            np.copyto(chosen[: len(frequency)], np.arange(len(frequency)), where=is_entity)
            entity.labels[: batch.size] = samples[:, TARGET]
        entity.biases[:count] = np.where(chosen < 0, -np.inf, -np.log(expected))
        shift = 0 if batch.one_partition else config.slot_rows
        entity.occurrences[count:][: batch.size] = samples[:, SOURCE] + shift

        every = np.arange(config.relation_scores.candidates)
        every[config.relation_rows :] = -1
        relation.occurrences[: len(every) + batch.size] = np.append(every, samples[:, RELATION])
        if len(every):
            relation.biases[:] = np.where(every < 0, -np.inf, 0)
            relation.labels[: batch.size] = samples[:, RELATION]

    def take_candidates(self, side: Side, values: Array, count: int, gather: bool) -> None:
        own = self._sides[side]
        chosen = own.occurrences[:count] if gather else np.arange(count)
        values.take(chosen, axis=0, out=own.candidates[:count], mode="clip")

    def take_queries(self, values: Array) -> None:
        self._entity.queries[: len(values)] = values

    def _by_piece(self, batch: Batch, work: Callable[[slice], float | None]) -> float:
        pieces = -(-batch.size * self._config.width // _NUMBERS_PER_PIECE)
        return sum(filter(None, in_parallel(lambda *span: work(slice(*span)), batch.size, pieces)))

    def _parts(self, vectors: np.ndarray, count: int | None = None) -> list[np.ndarray]:
        starts = range(0, (count or self._config.model.parts) * self._part, self._part)
        return [vectors[:, start : start + self._part] for start in starts]

    def _store(self, vectors: np.ndarray, parts: Parts) -> None:
        for target, part in zip(self._parts(vectors, len(parts)), parts, strict=True):
            target[...] = part

    def _gather(self, piece: slice, values: Values) -> tuple[Parts, Parts, Parts, Array]:
        """Heads, relations, tails, and which relations are inverted."""
        samples, config = self._work.samples[piece], self._config
        relations = values.relations[samples[:, RELATION]]
        return (
            self._parts(values.heads[samples[:, SOURCE]]),
            self._parts(relations, config.model.relation_parts),
            self._parts(values.tails[samples[:, TARGET]]),
            None if config.reciprocal else samples[:, [INVERTED]].astype(np.float32),
        )

    def _drop_out(self, batch: Batch, vectors: np.ndarray) -> None:
        if dropout := self._config.dropout:
            factors = sampling.dropout_factors(batch.size, vectors.shape[1], dropout, batch.key)
            vectors[: batch.size] *= factors

    def make_queries(self, batch: Batch, values: Values) -> None:
        model = self._config.model

        def make(piece: slice) -> None:
            head, link, tail, inverted = self._gather(piece, values)
            self._store(self._entity.queries[piece], model.oriented_query(head, link, inverted))
            if self._config.relation_weight:
                # The score is linear in the relation, so its gradient there scores all relations.
                wanted = model.gradients(head, link, inverted, tail)[1]
                self._store(self._relation.queries[piece], wanted)

        self._by_piece(batch, make)
        self._drop_out(batch, self._entity.queries)

    def _chunked(self, side: Side, batch: Batch) -> tuple[Callable[[Array], Array], ...]:
        """Two views of a buffer: as [chunks, queries, ...], and as [chunks, candidates, ...]."""

        def view(count: int, buffer: Array) -> Array:
            return buffer[: batch.chunks * count].reshape(batch.chunks, count, *buffer.shape[1:])

        return partial(view, batch.queries), partial(view, self._terms[side].shape.candidates)

    def score(self, side: Side, batch: Batch) -> None:
        own, (by_query, by_candidate) = self._sides[side], self._chunked(side, batch)
        queries, scores = by_query(own.queries), by_query(own.scores)
        candidates = by_candidate(own.candidates)
        comparison, shape = self._terms[side].comparison, (self._config.model.parts, self._part)
        if comparison is Comparison.MODULI:
            in_parallel(partial(moduli.score, queries, candidates, scores, *shape), batch.size)
            return
        multiply(scores, queries, candidates.mT, self._config.deterministic)
        if comparison is Comparison.EUCLIDEAN:
            scores *= -2
            scores += np.vecdot(queries, queries)[:, :, None]
            scores += np.vecdot(candidates, candidates)[:, None]
            np.negative(
                np.sqrt(np.maximum(scores, NEAREST_SQUARE, out=scores), out=scores), out=scores
            )

    def loss_and_grad(self, side: Side, batch: Batch) -> None:
        own, term, config = self._sides[side], self._terms[side], self._config
        _, by_candidate = self._chunked(side, batch)
        candidates = by_candidate(own.occurrences), by_candidate(own.biases)
        constants = np.array([term.weight, config.margin, config.temperature], np.float32)
        sources = own.occurrences[candidates[0].size :][: batch.size * term.spare_source]
        arrays = (own.scores, own.score_grads, own.labels, sources, *candidates)
        loss_and_grad = partial(
            losses.loss_and_grad, *arrays, batch.queries, term.adversarial, constants
        )
        self._work.loss[0] += sum(in_parallel(loss_and_grad, batch.size))

    def backward(self, side: Side, batch: Batch) -> None:
        term, (by_query, by_candidate) = self._sides[side], self._chunked(side, batch)
        queries, candidates = by_query(term.queries), by_candidate(term.candidates)
        scores, score_grads = by_query(term.scores), by_query(term.score_grads)
        gradients = by_query(term.query_gradients), by_candidate(term.gradients)
        comparison, shape = self._terms[side].comparison, (self._config.model.parts, self._part)
        if comparison is Comparison.EUCLIDEAN:
            np.negative(np.divide(score_grads, scores, out=score_grads), out=score_grads)
        for own, others, weights, result in (
            (queries, candidates, score_grads, gradients[0]),
            (candidates, queries, score_grads.mT, gradients[1]),
        ):
            if comparison is Comparison.MODULI:
                work = partial(moduli.backward, own, others, weights, result, *shape)
                in_parallel(work, batch.chunks * own.shape[1])
                continue
            multiply(result, weights, others, self._config.deterministic)
            if comparison is Comparison.EUCLIDEAN:
                rows.subtract_scaled(result, weights.sum(axis=2), own)

    def backward_samples(self, batch: Batch, values: Values) -> None:
        config, model, entity, relation = (
            self._config,
            self._config.model,
            self._entity,
            self._relation,
        )
        width = config.entity_scores.candidates
        for_heads = entity.gradients[batch.chunks * width :]
        for_links = relation.gradients[config.relation_scores.candidates :]
        query_grads = for_tails = entity.query_gradients  # each piece is read before it is written
        self._drop_out(batch, query_grads)

        def backward_samples(piece: slice) -> float:
            head, link, tail, inverted = self._gather(piece, values)
            dh, dr = model.gradients(head, link, inverted, self._parts(query_grads[piece]))
            self._store(for_heads[piece], dh)
            self._store(for_links[piece], dr)
            for_tails[piece] = 0
            if config.relation_weight:
                # That term's gradient acts as one more relation between the head and the tail.
                blend = self._parts(relation.query_gradients[piece], model.relation_parts)
                more = model.gradients(head, blend, inverted, tail)[0]
                self._store(for_heads[piece], [a + b for a, b in zip(dh, more, strict=True)])
                self._store(for_tails[piece], model.oriented_query(head, blend, inverted))
            return (
                self._add_n3(for_heads[piece], head, config.n3)
                + self._add_n3(for_tails[piece], tail, config.n3)
                + self._add_n3(for_links[piece], link, config.relation_n3)
            )

        self._work.loss[0] += self._by_piece(batch, backward_samples)
        right = np.arange(batch.size) // batch.queries * width + entity.labels[: batch.size]
        rows.add_rows(entity.gradients, right, for_tails)

    def _add_n3(self, gradients: np.ndarray, own: Parts, weight: float) -> float:
        if not weight:
            return 0
        square = sum(part * part for part in own)
        factor = 3 * weight * np.sqrt(square)
        for gradient, part in zip(self._parts(gradients, len(own)), own, strict=True):
            gradient += factor * part
        return float((factor * square).sum()) / 3

    def update(self, side: Side, batch: Batch, heads: Table, tails: Table, rate: float) -> None:
        own, term, config = self._sides[side], self._terms[side], self._config
        occurrences = own.occurrences[: batch.chunks * term.shape.candidates + batch.size]
        rows.merge(occurrences, own.claims, own.gradients)
        refreshed = own.gradients[:0] if term.sampled or not term.weight else own.candidates
        arrays = (occurrences, own.gradients, rows_of(heads), rows_of(tails), refreshed)
        step = (config.optimizer, term.dim, np.float32(config.gradient_scale), np.float32(rate))
        in_parallel(partial(rows.update, *arrays, *step), len(occurrences))

    def note_right_scores(self, count: int, first: int) -> None:
        scores = self._entity.scores[first : first + count]
        self._work.ranking.right_scores[first : first + count] = scores.diagonal()

    def count_better(self, count: int, exclusions: np.ndarray) -> None:
        scores = self._entity.scores[:count]
        scores.ravel()[exclusions] = -np.inf
        scores += self._entity.biases[: scores.shape[1]]
        for query, right in enumerate(self._work.ranking.right_scores[:count]):
            counts = np.count_nonzero(scores[query] > right) + np.count_nonzero(
                scores[query] >= right
            )
            self._work.ranking.beaten_by[query] += counts / 2
