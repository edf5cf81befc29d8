"""A model's score for a link, which queries, lists and evaluation all go through.

Every model turns a head and a relation into a query vector, and compares that with the tail's
target vector. A task's scorer says what those vectors are, and the comparisons are written here.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from gpu_core.engine.tables import HostTable
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.results.chunks import chunks
from gpu_core.results.links import TAIL, links_from
from gpu_core.results.ranking import Best
from gpu_core.results.scan import scan
from gpu_core.results.schemas import NewNode
from gpu_core.spec.errors import UnsuitableQueryError

if TYPE_CHECKING:
    from gpu_core.results.model import Model

_NUMBERS_IN_CACHE = 2**16
Rows = slice | np.ndarray


class Reranker(Protocol):
    """A second stage, whose scores of links take the place of the vectors' own."""

    def depth(self, k: int) -> int:
        """How many of the vectors' best targets it needs for a list of `k`."""

    def of_links(self, links: np.ndarray) -> np.ndarray: ...

    def rerank(
        self, source: int, best: Best, k: int, allows: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """Replace the vectors' list in `best`. `allows` marks which of some rows may join it."""


class Scorer:
    """score = compare(query, target) * scale + bias. Higher is likelier.

    As it stands it compares embeddings by their cosine, which is how neighbours are found.
    """

    is_layout = False
    """The vectors are positions, compared by distance instead of by cosine."""

    predicts_links = False
    has_relations = False
    head_stem = target_stem = "embeddings"
    """The tables whose rows are a link's head and its tail."""

    metric = Metric(Comparison.DOT)

    def __init__(self, model: "Model") -> None:
        self._model = model

    def as_scored(self, asked: np.ndarray) -> np.ndarray:
        """The queries as `queries` takes them. To a node model, a relation only chooses types."""
        return asked if self.has_relations else links_from(asked[:, 0], 0, 0)

    def queries(self, asked: np.ndarray) -> np.ndarray:
        """asked[n, (entity, relation, whether the entity is the tail)] -> float32[n, dim]"""
        queries, scales = self.heads[asked[:, 0]], self.scales
        return queries if scales is None else queries * scales[asked[:, 0], None]

    @property
    def heads(self) -> HostTable:
        return self._model.files.table(self.head_stem)

    @property
    def targets(self) -> HostTable:
        return self._model.files.table(self.target_stem)

    @property
    def scales(self) -> np.ndarray | None:
        """[targets]: one over their lengths, for a cosine."""
        return self._model.inverse_lengths()

    @property
    def biases(self) -> np.ndarray | None:
        """[targets]"""
        return None

    @property
    def sides(self) -> np.ndarray | None:
        """int8[nodes]: a node whose side is 1 or -1 links only to the opposite side."""
        return None

    @property
    def ranker(self) -> Reranker | None:
        return None

    def skips_itself(self, asked: np.ndarray) -> np.ndarray:
        """bool[n]: whether a query's own entity is no answer to it."""
        return np.ones(len(asked), bool)

    def against(self, queries: np.ndarray, tails: Rows) -> np.ndarray:
        """scores[queries, tails]"""
        targets, rows = (
            self.targets,
            range(len(self.targets))[tails] if isinstance(tails, slice) else tails,
        )
        scores = np.empty((len(queries), len(rows)), np.float32)

        def compare(piece: slice) -> None:
            own = slice(it.start, it.stop) if isinstance(it := rows[piece], range) else it
            # Unlike `targets[own]`, this does not copy a range of padded rows.
            vectors = targets.values[targets.rows(own), : targets.dim]
            _compare_all(self.metric, queries, vectors, scores[:, piece])

        scan(compare, len(rows), 4 * targets.dim * len(rows))
        return self._adjusted(scores, tails)

    def of_links(self, links: np.ndarray) -> np.ndarray:
        """links[n, (head, relation, tail)] -> scores[n]"""
        scores = np.empty(len(links), np.float32)
        for part in chunks(len(links), 4 * self.targets.dim):
            heads, relations, tails = links[part].T
            queries = self.queries(links_from(heads, relations, 0))
            scores[part] = _compare_pairs(self.metric, queries, self.targets[tails])
        return self._adjusted(scores, links[:, TAIL])

    def _adjusted(self, scores: np.ndarray, tails: Rows) -> np.ndarray:
        if (scales := self.scales) is not None:
            scores *= scales[tails]
        if (biases := self.biases) is not None:
            scores += biases[tails].astype(np.float32, copy=False)
        return scores

    def of_sessions(self, users: np.ndarray, sessions: Sequence[np.ndarray]) -> np.ndarray:
        """A recommender's queries[n, dim] for users, or -1 for unknown ones.

        A session has the rows of its user's latest items, oldest first, and is never empty.
        """
        raise NotImplementedError

    def popularity(self) -> np.ndarray:
        """float32[items]: how popular each is now, or without times in all.

        A user without a history gets this order. Each such query calls it, so keep the result.
        """
        raise NotImplementedError

    @property
    def embedder(self) -> "Embedder":
        raise UnsuitableQueryError(
            f"A {self._model.name} job cannot embed new nodes or items. That takes a node model, "
            "such as deepwalk, cleora or sgc, or for items two_tower with `features`."
        )


class ProductScorer(Scorer):
    """Compares vectors as they are, without dividing by their lengths."""

    @property
    def scales(self) -> None:
        return None


class LayoutScorer(ProductScorer):
    is_layout = True
    metric = Metric(Comparison.EUCLIDEAN)


class InvalidNodeError(Exception):
    """Only this node or item of a batch gets no vector."""


class Embedder:
    """Places a new node at the weighted mean of its neighbours' rows of `table`."""

    def __init__(self, table: HostTable) -> None:
        self._table = table

    def vector(self, node: NewNode, rows: np.ndarray, warn: Callable[[str], None]) -> np.ndarray:
        """`rows` are those of `node.neighbors`."""
        if not len(rows):
            raise InvalidNodeError("This job places a node by its `neighbors`. Give at least one.")
        if node.features is not None:
            warn("This job had no features, so only the neighbours were used.")
        return self._mean(node, rows)

    def _mean(self, node: NewNode, rows: np.ndarray) -> np.ndarray:
        """Zeros if there are no `rows`."""
        shares = np.array(node.weights or np.ones(len(rows)))
        shares /= shares.sum()
        mean = np.zeros(self._table.shape[1])
        for part in chunks(len(rows), 4 * len(mean)):
            mean += shares[part] @ self._table[rows[part]]
        return mean


def _compare_pairs(metric: Metric, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The score of each row of `left` with the same row of `right`."""
    if metric.comparison == Comparison.DOT:
        return np.vecdot(left, right)
    gaps = left - right
    if metric.comparison == Comparison.EUCLIDEAN:
        return -np.sqrt(np.vecdot(gaps, gaps))
    gaps = gaps.reshape(len(gaps), metric.parts, -1)
    return -np.sqrt(np.einsum("npd,npd->nd", gaps, gaps)).sum(axis=1)


def _compare_all(metric: Metric, queries: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write the scores to out[queries, rows]."""
    if metric.comparison == Comparison.DOT:
        np.matmul(queries, rows.T, out=out)
        return
    if metric.comparison == Comparison.MODULI:
        _sum_moduli(metric.parts, queries, rows, out)
    elif queries.shape[1] <= 3:  # a layout's positions
        gaps = (queries[:, axis, None] - rows[:, axis] for axis in range(queries.shape[1]))
        np.sqrt(sum(np.square(each, out=each) for each in gaps), out=out)
    else:
        # In float32 this difference would lose the small distances, which are the ones wanted.
        queries, rows = queries.astype(np.float64), rows.astype(np.float64)
        squares = np.vecdot(queries, queries)[:, None] + np.vecdot(rows, rows)
        np.sqrt((squares - 2 * queries @ rows.T).clip(0), out=out)
    np.negative(out, out=out)


def _sum_moduli(parts: int, queries: np.ndarray, rows: np.ndarray, distances: np.ndarray) -> None:
    """Fill distances[queries, rows], by blocks of rows that stay in cache."""
    step = max(_NUMBERS_IN_CACHE // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        block = np.ascontiguousarray(rows[start : start + step].T)
        gaps = np.empty_like(block)
        moduli, *others = np.split(gaps, parts)
        for query, found in zip(queries, distances[:, start : start + step], strict=True):
            np.subtract(block, query[:, None], out=gaps)
            if others:
                np.square(gaps, out=gaps)
                for other in others:
                    moduli += other
                np.sqrt(moduli, out=moduli)
            else:
                np.abs(moduli, out=moduli)
            moduli.sum(axis=0, out=found)
