"""The link ranker: a small network that mixes the vectors' score with the paths between two nodes.

The paths are common neighbours, resource allocation (Zhou et al. 2009) and paths of three edges
(Kovács et al. 2019). A list is the best of a shortlist, to which both the vectors and the paths
contribute. Queries use NumPy (`score.py`), and jobs use kernels (`lists.py`, `cuda.py`).
"""

MOST_ARCS = 2**15
"""The most edges that one step away from a source follows, which bounds the work at hubs."""

FEWEST_EDGES = 1000
"""A smaller graph has too few edges to hide, and gets no ranker."""

PROBE_NODES, PROBE_ARCS = 2**15, 2**22
"""The ranker of a larger graph is fitted on a part of this size."""

FITTED_SOURCES = 800
PAIRS_AT_ONCE = 2**15
"""The pairs that one thread scores together."""


def most_threads(edges: int) -> int:
    """Each has memory of its own, and a small graph has too little work for many."""
    return min(2 + edges // 2**12, 16)


def shortlist_depth(k: int) -> int:
    """How many targets the vectors, and then the paths, put forward for a list of `k`."""
    return max(k, 64)
