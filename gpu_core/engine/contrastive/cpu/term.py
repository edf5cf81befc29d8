"""A term's steps on the CPU, from its queries and candidates to the update of their rows."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpu_core.devices.cpu.products import multiply
from gpu_core.devices.cpu.threads import in_parallel
from gpu_core.engine.contrastive.buffers import ScoreBatch
from gpu_core.engine.contrastive.cpu import losses, rows
from gpu_core.engine.contrastive.term import NEAREST_SQUARE, Batch, LossTerm
from gpu_core.engine.optimizers.cpu import rows_of
from gpu_core.ops.comparison import Comparison
from gpu_core.planning.buffers import Columns

Table = Columns[np.ndarray, Any]
_UNWEIGHTED = np.empty(0, np.float32)


class Chunked(NamedTuple):
    """Views of a `ScoreBatch`, as [chunks, queries, ...] and then as [chunks, candidates, ...]."""

    queries: np.ndarray
    query_gradients: np.ndarray
    scores: np.ndarray
    score_grads: np.ndarray
    candidates: np.ndarray
    gradients: np.ndarray
    occurrences: np.ndarray
    biases: np.ndarray

    def backward_products(self) -> list[tuple[np.ndarray, ...]]:
        """For queries and for candidates: themselves, the others, dL/dscores and the result."""
        return [
            (self.queries, self.candidates, self.score_grads, self.query_gradients),
            (self.candidates, self.queries, self.score_grads.mT, self.gradients),
        ]


class CpuTerm:
    """It scores by dot products or Euclidean distances."""

    def __init__(self, arrays: ScoreBatch[np.ndarray], loss: LossTerm) -> None:
        self.arrays, self.loss = arrays, loss

    def chunked(self, batch: Batch) -> Chunked:
        def view(name: str, count: int) -> np.ndarray:
            buffer = getattr(self.arrays, name)
            return buffer[: batch.chunks * count].reshape(batch.chunks, count, *buffer.shape[1:])

        counts = 4 * [batch.queries] + 4 * [self.loss.shape.candidates]
        return Chunked(*map(view, Chunked._fields, counts))

    def score(self, batch: Batch) -> None:
        own = self.chunked(batch)
        queries, candidates, scores = own.queries, own.candidates, own.scores
        multiply(scores, queries, candidates.mT, self.loss.deterministic)
        if self.loss.comparison is Comparison.EUCLIDEAN:
            scores *= -2
            scores += np.vecdot(queries, queries)[:, :, None]
            scores += np.vecdot(candidates, candidates)[:, None]
            np.negative(
                np.sqrt(np.maximum(scores, NEAREST_SQUARE, out=scores), out=scores), out=scores
            )

    def loss_and_grad(
        self, batch: Batch, total: np.ndarray, weights: np.ndarray = _UNWEIGHTED
    ) -> None:
        """Adds to `total[0]`. `weights` has one for each sample."""
        own, term, chunked = self.arrays, self.loss, self.chunked(batch)
        constants = np.array([term.weight, term.margin, term.temperature], np.float32)
        sources = own.occurrences[chunked.occurrences.size :][: batch.size * term.spare_source]
        arrays = (own.scores, own.score_grads, own.labels, weights, sources)
        shared = (chunked.occurrences, chunked.biases, batch.queries, term.adversarial, constants)
        total[0] += sum(in_parallel(partial(losses.loss_and_grad, *arrays, *shared), batch.size))

    def backward(self, batch: Batch) -> None:
        chunked, euclidean = self.chunked(batch), self.loss.comparison is Comparison.EUCLIDEAN
        if euclidean:
            grads = chunked.score_grads
            np.negative(np.divide(grads, chunked.scores, out=grads), out=grads)
        for own, others, weights, result in chunked.backward_products():
            multiply(result, weights, others, self.loss.deterministic)
            if euclidean:
                rows.subtract_scaled(result, weights.sum(axis=2), own)

    def update(self, batch: Batch, heads: Table, tails: Table, rate: float) -> None:
        own, term = self.arrays, self.loss
        occurrences = own.occurrences[: batch.chunks * term.shape.candidates + batch.size]
        rows.merge(occurrences, own.claims, own.gradients)
        refreshed = own.gradients[:0] if term.sampled or not term.weight else own.candidates
        arrays = (occurrences, own.gradients, rows_of(heads), rows_of(tails), refreshed)
        step = (term.optimizer, term.dim, np.float32(term.gradient_scale), np.float32(rate))
        in_parallel(partial(rows.update, *arrays, *step), len(occurrences))
