"""Generated datasets in memory. The graphs have the skewed degrees of real ones."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Graph, Interactions, SparseVectors, Triples, Vectors
from gpu_core.data.readers.build import build_graph, build_interactions, build_triples
from gpu_core.spec.times import DAY

YOUTUBE_NODES, YOUTUBE_EDGES = 1_138_499, 4_945_382
_PIECES = 32


def skewed_endpoints(nodes: int, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Drawn with weight (rank + 10)^-0.75. Every node is in an edge, and ranks are shuffled."""
    rng = np.random.default_rng(seed)
    node_of_rank = rng.permutation(nodes).astype(np.int32)
    endpoints = np.empty(2 * count, np.int32)

    def draw(piece: np.ndarray, own: np.random.Generator) -> None:
        roots = own.uniform(9.5**0.25, (nodes + 9.5) ** 0.25, len(piece))  # inverts the integral
        ranks = (np.square(np.square(roots)) - 9.5).astype(np.int32)
        np.take(node_of_rank, ranks, out=piece, mode="clip")

    with ThreadPoolExecutor() as threads:
        list(threads.map(draw, np.array_split(endpoints, _PIECES), rng.spawn(_PIECES)))
    unused = np.ones(nodes, bool)
    unused[endpoints[nodes:]] = False
    missing = np.flatnonzero(unused)
    endpoints[: len(missing)] = missing
    return endpoints[:count], endpoints[count:]


def numbered_ids(count: int) -> pa.Array:
    return pa.array(np.arange(count)).cast(pa.large_string())


def skewed_graph(
    nodes: int = YOUTUBE_NODES, edges: int = YOUTUBE_EDGES, weighted: bool = False
) -> Graph:
    sources, targets = skewed_endpoints(nodes, edges)
    weights = np.random.default_rng(1).uniform(1, 10, edges) if weighted else None
    graph = build_graph(numbered_ids(nodes), sources, targets, weights, directed=False)
    return graph if weighted else replace(graph, weights=None)  # repeats would count as weights


def awkward_graphs(nodes: int = 2000) -> dict[str, Graph]:
    """Shapes whose rows carry the most load when many tiles are under way."""
    everyone, random = np.arange(nodes, dtype=np.int32), np.random.default_rng(0)
    items = (nodes // 10 * random.random(10 * nodes) ** 3).astype(np.int32)
    pairs = np.transpose(np.triu_indices(5, 1)).astype(np.int32)
    ends = {
        "star": (0 * everyone[1:], everyone[1:]),
        "ring": (everyone, np.roll(everyone, 1)),
        "two-sided": (items, np.resize(everyone[nodes // 10 :], len(items))),
        "cliques": tuple((everyone[::5, None] + pairs[:, end]).ravel() for end in (0, 1)),
    }
    return {
        name: build_graph(numbered_ids(nodes), sources, targets, None, directed=False)
        for name, (sources, targets) in ends.items()
    }


def skewed_triples(entities: int, relations: int, count: int) -> Triples:
    heads, tails = skewed_endpoints(entities, count)
    links = (relations * np.random.default_rng(0).random(count) ** 4).astype(np.int32)
    return build_triples(numbered_ids(entities), numbered_ids(relations), heads, links, tails)


def skewed_interactions(users: int, items: int, count: int, timed: bool = False) -> Interactions:
    """Repeats leave somewhat fewer than `count` pairs. Times are spread evenly over a year."""
    who, what = skewed_endpoints(users, count)[0], skewed_endpoints(items, count, seed=1)[0]
    times = np.linspace(1e9, 1e9 + 365 * DAY, count) if timed else None
    return build_interactions(numbered_ids(users), numbered_ids(items), who, what, None, times)


def tags_of(items: int, each: int = 8, choices: int = 1000) -> SparseVectors:
    """Each item has one of so many `choices` in `each` groups of tags."""
    tags = np.random.default_rng(0).integers(choices, size=(items, each)) + choices * np.arange(
        each
    )
    offsets, ones = each * np.arange(items + 1), np.ones(tags.size, np.float32)
    return SparseVectors(
        numbered_ids(items), offsets, tags.astype(np.int32).ravel(), ones, each * choices
    )


def clusters(points: int, features: int, count: int) -> Vectors:
    """Round Gaussians, whose centres vary as much as their points. Point v is in `v % count`."""
    random = np.random.default_rng(0)
    values = random.standard_normal((points, features), np.float32)
    values += random.standard_normal((count, features), np.float32)[np.arange(points) % count]
    return Vectors(numbered_ids(points), values)
