"""Keeping lock-free training stable.

All the tiles under way read the same old rows, and push a hub the same way before any of them sees
it move. So their number is bounded on short runs, and each row's steps shrink with its load.
"""

import numpy as np

from gpu_core.memory import Footprint
from gpu_core.tasks.base import Site
from gpu_core.tasks.nodes.tiles import TILE_ROWS

# With more, a GPU's L2 cache drops a row between its being read and its being updated.
_TILES_PER_CORE = {"cuda": 3, "cpu": 1}
_WAVE_TILES_PER_MULTIPROCESSOR = 2  # as many as every GPU can hold at once
_FEWEST_WAVES = 2000
_SAFE_WEIGHT = 160  # of the terms under way on one row, up to which it takes full steps


def tiles_under_way(tiles: float, site: Site) -> int:
    """A deterministic run trains exactly this many at a time, as a wave."""
    device, sums = site.device, site.buffers.get("wave.sums")
    if sums is None:
        most = device.cores * _TILES_PER_CORE[device.kind]
    else:
        most = len(sums) // TILE_ROWS
        if device.kind == "cuda":  # a CPU's waves ignore its number of threads
            most = min(most, device.cores * _WAVE_TILES_PER_MULTIPROCESSOR)
    most = min(most, len(site.buffers["tiles"]))
    return int(np.clip(tiles // _FEWEST_WAVES, 1, most))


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
