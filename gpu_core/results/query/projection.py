"""Every node's place on a plane, for looking at. A layout is its own; others get a PCA."""

from typing import NamedTuple

import numpy as np

from gpu_core.ops.pca import principal_axes
from gpu_core.results.query.chunks import chunks
from gpu_core.results.query.ranking import Best
from gpu_core.results.query.results import Results
from gpu_core.results.query.scratch import on_disk

_FITTED_NUMBERS = 2**22
_ITERATIONS = 30


class Window(NamedTuple):
    left: float = -np.inf
    right: float = np.inf
    bottom: float = -np.inf
    top: float = np.inf


class Projection:
    def __init__(self, results: Results) -> None:
        vectors = results.vectors
        self.variance_share: float | None = None
        """What the two axes hold, among the vectors that they were fitted to."""

        self.points = vectors[:, :2]
        if results.is_layout:
            return

        def unit(rows: slice | np.ndarray) -> np.ndarray:
            return vectors[rows] * results.inverse_lengths[rows, None]

        count, dim = vectors.shape
        random = np.random.default_rng(0)
        most = _FITTED_NUMBERS // dim
        sample = unit(random.integers(count, size=most) if count > most else slice(None))
        centre = sample.mean(axis=0)
        sample -= centre
        axes, self.variance_share = principal_axes(sample, 2, _ITERATIONS, random)
        del sample
        self.points = on_disk(count, 2, np.float32, results.scratch)
        for part in chunks(count, dim):
            self.points[part] = (unit(part) - centre) @ axes

    def sample(self, window: Window, limit: int) -> tuple[np.ndarray, int]:
        """Up to `limit` rows in the window, and how many there are.

        Rows are drawn by a fixed lottery, so one that is shown stays as the window shrinks.
        """
        best, inside_count = Best(limit), 0
        for part in chunks(len(self.points), 16):
            x, y = self.points[part].T
            inside = (window.left <= x) & (x <= window.right)
            inside &= (window.bottom <= y) & (y <= window.top)
            inside_count += int(inside.sum())
            lots = np.random.default_rng(part.start).random(len(inside))
            best.offer(part, np.where(inside, lots, -np.inf))
        return best.rows, inside_count
