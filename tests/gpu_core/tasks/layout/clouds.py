"""Small sets of vectors, and laying them out."""

import numpy as np

from gpu_core.data.datasets import Graph, Vectors
from tests.gpu_core.graphs import embed, names


def vectors_of(values):
    return Vectors(names(len(values)), np.ascontiguousarray(values, np.float32))


def blobs(points=400, features=13, groups=4, spread=0.3):
    """Point v is in group v % groups."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(groups, features))
    return centers[np.arange(points) % groups] + spread * rng.normal(size=(points, features))


def _with_outlier():
    values = blobs()
    values[0] = 3e38
    return values


AWKWARD = {
    "huge": blobs() * 1e30,
    "tiny": blobs() * 1e-30,
    "offset": blobs() + 1e5,
    "outlier": _with_outlier(),
    "duplicates": blobs(spread=0),
    "tight": blobs(spread=1e-5),
    "constant columns": np.hstack([blobs(), np.full((400, 2), 1e30), np.zeros((400, 2))]),
}
"""Each has the four groups of `blobs`."""


def lay_out(folder, device_name, data, *arguments, **fields):
    dataset = data if isinstance(data, Graph) else vectors_of(data)
    return embed(folder, device_name, dataset, *arguments, model="largevis", **fields)
