"""Inverted lists for the highest products, as a FAISS index with one byte for each number.

Queries are not distributed as targets are. So both are mapped to a space in which queries are
isotropic, and products stay as they were. There k-means minimises the error of the scores. A query
ranks a list by the product with its mean plus a multiple of its radius, since a wide list may hold
a high score far from its mean. That term is one more coordinate of the centroid.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned
from scipy.sparse import csr_array

from gpu_core.data.threads import cores, map_ahead
from gpu_core.ops.comparison import Comparison
from gpu_core.planning.index import ROWS_A_CENTROID, THREADS, code_width, list_count
from gpu_core.results.chunks import chunks
from gpu_core.results.scorer import Scorer

Part = TypeVar("Part")
Result = TypeVar("Result")

_ITERATIONS = 6
_SHRINKAGE = 0.05  # of the queries' mean variance, for directions that the sample lacks
_NEVER = -1e30
_LENGTH_WEIGHT = 3


class Space:
    """The maps of queries and of targets to the index's space."""

    def __init__(self, scorer: Scorer, queries: np.ndarray) -> None:
        self._scorer, self.width = scorer, code_width(dim := scorer.targets.dim)
        self._is_distance = scorer.metric.comparison is not Comparison.DOT
        # A target's bias, or for a distance minus half its square, meets a 1 in the query.
        lifted = _unit(np.pad(queries, ((0, 0), (0, 1)), constant_values=1)).astype(np.float64)
        variances, axes = np.linalg.eigh(lifted.T @ lifted)
        spreads = np.sqrt(variances.clip(0) / variances.mean() + _SHRINKAGE)
        padding = (0, 0), (0, self.width - dim - 1)
        self._of_targets = np.pad(axes * spreads, padding).astype(np.float32)
        self._of_queries = np.pad(axes / spreads, padding).astype(np.float32)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        scorer = self._scorer
        vectors = scorer.targets[rows]
        if scorer.scales is not None:
            vectors *= scorer.scales[rows, None]
        points = vectors @ self._of_targets[:-1]
        biases = None if scorer.biases is None else scorer.biases[rows].astype(np.float32)
        if self._is_distance:
            biases = -np.vecdot(vectors, vectors) / 2
        if biases is not None:
            points += biases[:, None] * self._of_targets[-1]
        return points

    def queries(self, vectors: np.ndarray) -> np.ndarray:
        """They have length 1, so that a list's radius counts the same for each."""
        return _unit(vectors @ self._of_queries[:-1] + self._of_queries[-1])

    def around(self, index: faiss.Index) -> faiss.Index:
        """The index behind FAISS's form of `queries`, which also sets the last coordinate to 1."""
        linear = faiss.LinearTransform(len(self._of_queries) - 1, self.width, True)
        faiss.copy_array_to_vector(self._of_queries[:-1].T.ravel(), linear.A)
        faiss.copy_array_to_vector(self._of_queries[-1], linear.b)
        shift = faiss.CenteringTransform(self.width)
        faiss.copy_array_to_vector(-np.eye(self.width, dtype=np.float32)[-1], shift.mean)
        linear.is_trained = shift.is_trained = True
        whole = faiss.IndexPreTransform(index)
        for step in (shift, faiss.NormalizationTransform(self.width), linear):
            whole.prepend_transform(step)
        return whole


class InvertedLists:
    """The targets in clusters."""

    def __init__(self, space: Space, rows: np.ndarray, random: np.random.Generator) -> None:
        """`rows` are those of the targets to index, and ascend."""
        self._space, self._rows, self.count = space, rows, list_count(len(rows))
        size = min(len(rows), ROWS_A_CENTROID * self.count)
        sample = _with_lengths(space.targets(np.sort(random.choice(rows, size, replace=False))))
        seed = int(random.integers(2**31))
        options = {"niter": _ITERATIONS, "seed": seed, "min_points_per_centroid": 1}
        (means := faiss.Kmeans(space.width, self.count, **options)).train(sample)
        self._centroids = np.asarray(means.centroids)
        self.list_of = np.zeros(rows[-1] + 1, np.int32)
        """The list of each row."""

        sums, squares = np.zeros((self.count, space.width)), np.zeros(self.count)
        self._bounds = np.zeros((2, space.width), np.float32)
        for part, lists, own_sums, own_squares, bounds in self._each_chunk(self._assign):
            self.list_of[part] = lists
            sums += own_sums
            squares += own_squares
            self._bounds = _bounds(np.concatenate([self._bounds, bounds]))
        self.sizes = np.bincount(self.list_of[rows], minlength=self.count)
        self._means = (sums / self.sizes.clip(1)[:, None]).astype(np.float32)
        variances = squares / self.sizes.clip(1) - np.vecdot(self._means, self._means)
        self._spreads = np.sqrt(variances.clip(0) / space.width)

    def order(self, queries: np.ndarray, optimism: float) -> np.ndarray:
        """[queries, lists]: the lists in the order in which a search reads them."""
        scores = self._space.queries(queries) @ self._means.T + self._reach(optimism)
        return np.argsort(-scores, axis=1)

    def index(self, optimism: float) -> faiss.Index:
        width, centroids = self._space.width, self._means.copy()
        centroids[:, -1] = self._reach(optimism)
        (router := faiss.IndexFlatIP(width)).add(centroids)
        codes = faiss.ScalarQuantizer.QT_8bit
        index = faiss.IndexIVFScalarQuantizer(
            router, width, self.count, codes, faiss.METRIC_INNER_PRODUCT, False
        )
        index.train(self._bounds)
        for rows, points in self._each_chunk(lambda rows: (rows, self._space.targets(rows))):
            add_preassigned(index, points, self.list_of[rows].astype(np.int64), rows)
        return index

    def _reach(self, optimism: float) -> np.ndarray:
        """`optimism` is in standard deviations of a list's scores."""
        return np.where(self.sizes > 0, optimism * self._spreads, _NEVER)

    def _assign(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The rows, their lists, each list's sum and sum of squares, and the points' bounds."""
        points = self._space.targets(rows)
        nearness = _with_lengths(points) @ self._centroids.T
        nearness -= np.vecdot(self._centroids, self._centroids) / 2
        lists, count = nearness.argmax(axis=1), len(rows)
        members = csr_array(
            (np.ones(count, np.float32), (lists, range(count))), (self.count, count)
        )
        return rows, lists, members @ points, members @ np.vecdot(points, points), _bounds(points)

    def _each_chunk(self, function: Callable[[np.ndarray], Result]) -> Iterator[Result]:
        parts = chunks(len(self._rows), self.count + 4 * self._space.width)
        return in_threads(function, (self._rows[part] for part in parts))


def in_threads(function: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    return map_ahead(function, parts, min(cores(), THREADS))


def _with_lengths(points: np.ndarray) -> np.ndarray:
    """The points as k-means sees them. Long ones score highest, and so get lists of their own."""
    return np.column_stack([points[:, :-1], _LENGTH_WEIGHT * np.sqrt(np.vecdot(points, points))])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _bounds(points: np.ndarray) -> np.ndarray:
    return np.stack([points.min(axis=0), points.max(axis=0)])
