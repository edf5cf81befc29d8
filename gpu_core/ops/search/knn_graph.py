"""Every point's nearest neighbours.

The points of an IVF list are compared with those of the lists around it: all of them for an exact
search, or as many probes as a sample of exact queries shows to be needed.
"""

import numpy as np

from gpu_core.ops.search.ivf import IvfIndex
from gpu_core.ops.search.searcher import Nearest, Searcher
from gpu_core.spec.spec import DeviceKind

_WANTED_RECALL = 0.95
_SAMPLE = 1024  # half to choose the number of probes, and half to measure the recall
# A pair costs its features plus a fixed part. The budgets are about a second on a large GPU, and a
# few on a small CPU.
_FIXED_COST = {"cuda": 1000, "cpu": 32}
_EXACT_BUDGET = {"cuda": 3e14, "cpu": 2e11}


def exact_is_cheap(points: int, features: int, kind: DeviceKind) -> bool:
    return points**2 * (features + _FIXED_COST[kind]) <= _EXACT_BUDGET[kind]


def find_neighbors(
    searcher: Searcher, index: IvfIndex, k: int, exact: bool, random: np.random.Generator
) -> tuple[Nearest, float]:
    """Also returns the recall, on queries that had no say in the search."""
    count = len(searcher.points)
    shuffled = random.permutation(count).astype(np.int32)
    sample, rest = np.split(shuffled, [min(count, _SAMPLE)])
    truth = searcher.among(sample, rest, k, searcher.points.center)
    probes = len(index.members) if exact else _probes_needed(index, sample[::2], truth.rows[::2])

    sizes = np.array([len(members) for members in index.members])
    result = Nearest.empty(count, k)
    for number, members in enumerate(index.members):
        order = index.around(number)
        enough = int(np.searchsorted(np.cumsum(sizes[order]), k + 1)) + 1
        others = [index.members[other] for other in order[1 : max(probes, enough)]]
        rows = np.concatenate([members[:0], *others])
        found = searcher.among(members, rows, k, index.centroids[number])
        result.rows[members], result.distances[members] = found
    # By distance, since any of several equally near points is as good as another.
    recall = np.mean(result.distances[sample[1::2]] <= truth.distances[1::2, -1:])
    return result, float(recall)


def _probes_needed(index: IvfIndex, queries: np.ndarray, neighbors: np.ndarray) -> int:
    homes = index.list_of[queries]
    ranks = np.empty_like(neighbors)
    for home in np.unique(homes):
        rank_of_list = np.argsort(index.around(home))
        ranks[homes == home] = rank_of_list[index.list_of[neighbors[homes == home]]]
    return int(np.quantile(ranks, _WANTED_RECALL, method="higher")) + 1
