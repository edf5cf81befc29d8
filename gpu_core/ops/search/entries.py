"""Keeping the queries' lists on the CPU, whichever products screen their candidates."""

from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu.threads import inlined
from gpu_core.ops.search.kernels import SearchChunk


class Entries(NamedTuple):
    """The lists of a chunk's queries, and what may enter them."""

    queries: np.ndarray
    candidates: np.ndarray
    """Both are places in `vectors`."""

    found: np.ndarray
    distances: np.ndarray
    offsets: np.ndarray
    excluded: np.ndarray
    """A CSR matrix of each query's excluded candidates, which ascend."""


@inlined
def minus_dot(vectors: np.ndarray, one: int, other: int) -> np.float32:
    total = np.float32(0)
    for i in range(vectors.shape[1]):
        total -= vectors[one, i] * vectors[other, i]
    return total


@inlined
def is_excluded(entries: Entries, chunk: SearchChunk, query: int, column: int) -> bool:
    candidate, low, high = chunk.seen + column, entries.offsets[query], entries.offsets[query + 1]
    while low < high:
        middle = (low + high) // 2
        if entries.excluded[middle] == candidate:
            return True
        low, high = (middle + 1, high) if entries.excluded[middle] < candidate else (low, middle)
    return chunk.skips_own and candidate == query


@inlined
def insert(entries: Entries, chunk: SearchChunk, query: int, column: int, distance: float) -> float:
    """Returns the distance that the list now ends in."""
    found, distances, first = entries.found, entries.distances, query * chunk.k
    place = last = first + chunk.k - 1
    while place > first and distances[place - 1] > distance:
        found[place], distances[place] = found[place - 1], distances[place - 1]
        place -= 1
    found[place], distances[place] = chunk.seen + column, distance
    return distances[last]
