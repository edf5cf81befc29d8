"""Every point's nearest neighbours.

A cell's points are compared with those of the cells around it: all of them for an exact search, or
as many as a sample of exact queries shows to be needed.
"""

import numpy as np

from gpu_core.ops.search.ivf import Cells
from gpu_core.ops.search.searcher import Nearest, Searcher
from gpu_core.spec.spec import DeviceKind

_WANTED_RECALL = 0.95
_SAMPLE = 1024  # half to choose the number of cells, and half to measure the recall
# A pair costs its features plus a fixed part. The budgets are about a second on a large GPU, and a
# few on a small CPU.
_FIXED_COST = {"cuda": 1000, "cpu": 32}
_EXACT_BUDGET = {"cuda": 3e14, "cpu": 2e11}


def exact_is_cheap(points: int, features: int, kind: DeviceKind) -> bool:
    return points**2 * (features + _FIXED_COST[kind]) <= _EXACT_BUDGET[kind]


def find_neighbors(
    searcher: Searcher, cells: Cells, wanted: int, exact: bool, random: np.random.Generator
) -> tuple[Nearest, float]:
    """Also returns the recall, on queries that had no say in the search."""
    count = len(searcher.points)
    shuffled = random.permutation(count).astype(np.int32)
    sample, rest = np.split(shuffled, [min(count, _SAMPLE)])
    truth = searcher.among(sample, rest, wanted, searcher.points.center)
    probes = len(cells.members) if exact else _probes_needed(cells, sample[::2], truth.rows[::2])

    sizes = np.array([len(members) for members in cells.members])
    result = Nearest.empty(count, wanted)
    for cell, members in enumerate(cells.members):
        order = cells.around(cell)
        enough = int(np.searchsorted(np.cumsum(sizes[order]), wanted + 1)) + 1
        others = [cells.members[other] for other in order[1 : max(probes, enough)]]
        rows = np.concatenate([members[:0], *others])
        found = searcher.among(members, rows, wanted, cells.centers[cell])
        result.rows[members], result.distances[members] = found
    # By distance, since any of several equally near points is as good as another.
    recall = np.mean(result.distances[sample[1::2]] <= truth.distances[1::2, -1:])
    return result, float(recall)


def _probes_needed(cells: Cells, queries: np.ndarray, neighbors: np.ndarray) -> int:
    homes = cells.cell_of[queries]
    ranks = np.empty_like(neighbors)
    for home in np.unique(homes):
        rank_of_cell = np.argsort(cells.around(home))
        ranks[homes == home] = rank_of_cell[cells.cell_of[neighbors[homes == home]]]
    return int(np.quantile(ranks, _WANTED_RECALL, method="higher")) + 1
