"""Generated vectors."""

import numpy as np

from benchmarks.graphs import numbered_ids
from gpu_core.data.datasets import Vectors

_MANIFOLD_DIMENSIONS = 8


def numbered(values: np.ndarray) -> Vectors:
    return Vectors(numbered_ids(len(values)), values)


def clusters(points: int, features: int, count: int) -> np.ndarray:
    """Round Gaussians, whose centres vary as much as their points. Point v is in `v % count`."""
    random = np.random.default_rng(0)
    values = random.standard_normal((points, features), np.float32)
    values += random.standard_normal((count, features), np.float32)[np.arange(points) % count]
    return values


def manifold(points: int, features: int) -> np.ndarray:
    """A smoothly bent cube, without clusters."""
    random = np.random.default_rng(0)
    waves = random.standard_normal((_MANIFOLD_DIMENSIONS, features), np.float32)
    return np.sin(random.random((points, _MANIFOLD_DIMENSIONS), np.float32) @ waves)
