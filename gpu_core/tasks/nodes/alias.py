"""Alias tables: drawing in proportion to weights in constant time.

Entry i is two int32. It yields i itself with probability `entry[0] / 2**24`, else `entry[1]`.
"""

import numpy as np

from gpu_core.backends.cpu.threads import in_parallel, inlined, kernel

_CERTAIN = 2**24


def node_aliases(weights: np.ndarray, partitions: int) -> np.ndarray:
    """A table for each partition, over its own rows."""
    bounds = np.arange(partitions + 1) * (len(weights) // partitions)
    return _tables(np.asarray(weights, np.float32), bounds, np.empty(0, np.int32))


def edge_aliases(offsets: np.ndarray, neighbors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A table for each node's edges. The alternatives are node numbers, which saves a look-up."""
    return _tables(weights, offsets, neighbors)


def _tables(weights: np.ndarray, bounds: np.ndarray, names: np.ndarray) -> np.ndarray:
    table = np.empty((len(weights), 2), np.int32)
    in_parallel(lambda *span: _fill(table, weights, bounds, names, *span), len(bounds) - 1)
    return table


@kernel
def _fill(
    table: np.ndarray, weights: np.ndarray, bounds: np.ndarray, names: np.ndarray, a: int, b: int
) -> None:
    for segment in range(a, b):
        start, stop = bounds[segment], bounds[segment + 1]
        _sweep(table[start:stop], weights[start:stop])
        if len(names):
            for entry in range(start, stop):
                table[entry, 1] = names[start + table[entry, 1]]


@inlined
def _following(weights: np.ndarray, after: int, mean: float, heavy: bool) -> int:
    index = after + 1
    while index < len(weights) and (weights[index] > mean) != heavy:
        index += 1
    return index


@inlined
def _sweep(table: np.ndarray, weights: np.ndarray) -> None:
    """Top up each light entry from a heavy one, which in turn becomes light."""
    count, mean = len(weights), 0.0
    for index in range(count):
        table[index, 0], table[index, 1] = _CERTAIN, index
        mean += weights[index]
    mean /= max(count, 1)
    light, heavy = _following(weights, -1, mean, False), _following(weights, -1, mean, True)
    left = weights[heavy] / mean if heavy < count else 0.0
    while heavy < count:
        if left > 1 and light < count:
            share = weights[light] / mean
            table[light, 0], table[light, 1] = round(share * _CERTAIN), heavy
            left -= 1 - share
            light = _following(weights, light, mean, False)
        else:
            donor = _following(weights, heavy, mean, True)
            if donor < count:
                table[heavy, 0], table[heavy, 1] = round(left * _CERTAIN), donor
                left += weights[donor] / mean - 1
            heavy = donor
