"""Keeping lock-free training stable.

All the tiles under way read the same old rows, and push a hub the same way before any of them sees
it move. So their number is bounded on short runs, and each row's steps shrink with its load.
"""

from collections.abc import Iterable

import numpy as np

from gpu_core.planning.footprint import Footprint
from gpu_core.spec.spec import OptimizerSpec
from gpu_core.tasks.base import Site
from gpu_core.tasks.nodes.tiles import DAMPING_CLASSES, TILE_ROWS

_TILES_PER_CORE = {"cuda": 3, "cpu": 1}
# Where nearly every row is new to the L2 cache, more tiles push rows out before their updates.
_TILES_PER_MULTIPROCESSOR_WHEN_LARGE, _LARGE_TABLE_BYTES = 2, 2**30
_WAVE_TILES_PER_MULTIPROCESSOR = 2  # as many as every GPU can hold at once
_FEWEST_WAVES = 2000
_SAFE_WEIGHT = 160  # of the terms under way on one row, up to which it takes full steps
_LEAST_PULL, _MOST_PULL = 4.0, 16.0
_SAFE_STEP = 0.8  # a row's pull in one tile, times the learning rate


def tiles_under_way(tiles: float, site: Site) -> int:
    """A deterministic run trains exactly this many at a time, as a wave."""
    device, sums = site.device, site.buffers.get("wave.sums")
    if sums is not None:
        most = len(sums) // TILE_ROWS
        if device.kind == "cuda":  # a CPU's waves ignore its number of threads
            most = min(most, device.cores * _WAVE_TILES_PER_MULTIPROCESSOR)
    elif device.kind == "cuda" and site.buffers["slot0.values"].nbytes > _LARGE_TABLE_BYTES:
        most = device.cores * _TILES_PER_MULTIPROCESSOR_WHEN_LARGE
    else:
        most = device.cores * _TILES_PER_CORE[device.kind]
    most = min(most, len(site.buffers["tiles"]))
    return int(np.clip(tiles // _FEWEST_WAVES, 1, most))


def max_pull(optimizer: OptimizerSpec) -> float:
    """A high rate gets a tighter bound, unless the optimizer scales its own steps."""
    assert optimizer.lr is not None
    if optimizer.name not in ("sgd", "momentum"):
        return _MOST_PULL
    return float(np.clip(_SAFE_STEP / optimizer.lr, _LEAST_PULL, _MOST_PULL))


def dampings(
    footprint: Footprint,
    visits: np.ndarray,
    negatives: np.ndarray,
    negative_weight: float,
    pairs_under_way: float,
) -> dict[str, np.ndarray]:
    """For each table, a factor on each row's learning rate.

    `visits` and `negatives` are in proportion to how often a row is in a pair and is a negative.
    """

    def within_partition(weights: np.ndarray) -> np.ndarray:
        parts = weights.reshape(footprint.sizing.partitions, -1)
        return (parts / np.maximum(parts.sum(axis=1, keepdims=True), 1e-30)).ravel()

    def damping(share: np.ndarray) -> np.ndarray:
        return 1 / np.maximum(share * np.float32(pairs_under_way / _SAFE_WEIGHT), 1)

    visits = within_partition(visits)
    as_head = visits * (1 + negative_weight)
    as_tail = visits + negative_weight * within_partition(negatives)
    if footprint.shared:
        return {"vertex": damping(as_head + as_tail)}
    return {"vertex": damping(as_head), "context": damping(as_tail)}


def undamped_classes(dampings: Iterable[np.ndarray], partition_rows: int) -> np.ndarray:
    """Whether all rows of a class take full steps, in every table and partition."""
    undamped = np.ones(min(partition_rows, DAMPING_CLASSES), bool)
    for factors in dampings:
        damped = (factors != 1).reshape(-1, partition_rows).any(axis=0)
        undamped[np.flatnonzero(damped) % DAMPING_CLASSES] = False
    return undamped
