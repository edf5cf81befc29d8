"""What an evaluation keeps on the host."""

from typing import Any

from gpu_core.spec.config import Config
from gpu_core.spec.counts import Counts, DatasetCounts
from gpu_core.tasks.graph_evaluation import MAX_RANKED_PRODUCTS, RANKING_BLOCK, RANKING_THREADS
from gpu_core.tasks.graph_evaluation.ranker import (
    FEWEST_EDGES,
    FITTED_SOURCES,
    MOST_ARCS,
    PAIRS_AT_ONCE,
    PROBE_ARCS,
    PROBE_NODES,
    most_threads,
    shortlist_depth,
)
from gpu_core.tasks.task import LINK_RANKER

MAX_LABELLED_NODES = 200_000
MOST_CROSS_VALIDATED = 10_000
MAX_SCORED_EDGES = 500_000


def evaluation_bytes(spec: Config[Any], counts: Counts) -> int:
    """The host's bytes for evaluation, without the graph that `holdout` leaves for training."""
    total = _link_bytes(spec, counts) + _probe_bytes(spec, counts)
    if spec.evaluate.holdout:
        # Which arcs stay, and the held-out edges while they are made into links.
        total += counts.arcs + int(48 * spec.evaluate.holdout * counts.edges)
    for field in ("evaluate.labels", "evaluate.test_labels"):
        if labels := counts.others.get(field):
            # The vectors twice, and the shares of them that up to 16 threads fit to.
            copies = 2 + min(4 * labels.edges / labels.nodes, 16)
            dim, labelled = spec.dim, min(counts.nodes, labels.nodes, MAX_LABELLED_NODES)
            total += int(4 * labelled * dim * copies) + 2**27 + 16 * counts.nodes
            # The classifier that is kept, and one that is scored.
            total += 8 * (dim + 16) * (labels.labels or labels.edges)
            total += 96 * labels.edges  # the labels as sparse matrices, and renumbered
    return total


def ranker_bytes(graph: DatasetCounts) -> int:
    """The host's bytes for ranking many sources, without their lists."""
    reached, pairs = min(graph.nodes, 3 * MOST_ARCS), min(graph.nodes**2, PAIRS_AT_ONCE)
    threads = most_threads(graph.edges) * (2**20 + 64 * reached + 160 * pairs)
    # A directed graph is sorted into an undirected one, within a query's memory.
    return threads + (2**26 + 8 * graph.nodes + 16 * graph.edges) * graph.directed


def _has_ranker(spec: Config[Any], counts: Counts) -> bool:
    outputs = spec.request.outputs
    return counts.edges >= FEWEST_EDGES and (outputs is None or LINK_RANKER in outputs)


def _probe_bytes(spec: Config[Any], counts: Counts) -> int:
    """The probe's tables are freed before the job's own are made, and take no more room."""
    if not _has_ranker(spec, counts):
        return 0
    total = ranker_bytes(counts) + 32 * counts.nodes + 40 * min(counts.arcs, PROBE_ARCS)
    total += (
        2**10 * shortlist_depth(1) * min(counts.nodes, FITTED_SOURCES)
    )  # up to four probes' examples
    if features := counts.others.get("features"):
        numbers = 2 * features.entries if features.entries else features.nodes * features.features
        total += int(4 * numbers * min(PROBE_NODES / features.nodes, 1))
    return total


def _link_bytes(spec: Config[Any], counts: Counts) -> int:
    splits = [counts.others.get(field) for field in ("evaluate.valid", "evaluate.test")]
    # A directed split of an undirected graph is sorted once more, to find the edges it has twice.
    given = sum(s.edges * (1 + (s.directed and not counts.directed)) for s in splits if s)
    if not (edges := given + int((spec.evaluate.holdout or 0) * counts.edges)):
        return 0
    total = 56 * given  # renumbered, and sorted into a graph
    total += 56 * counts.nodes  # that graph's offsets, the sides, the degrees and the biases
    # For both ends of an edge: sampling and sorting the queries, and their counts.
    total += 2 * 128 * min(edges, MAX_SCORED_EDGES)
    if _has_ranker(spec, counts):  # the sources' known links, and their lists
        sources = min(
            counts.nodes, 2 * edges, MAX_RANKED_PRODUCTS // (counts.nodes * spec.dim) + 256
        )
        total += 20 * min(counts.arcs, sources * counts.nodes) + 40 * shortlist_depth(1) * sources
    elif counts.directed:  # sorting both directions, for resource allocation
        total += 56 * counts.edges
    return total + 3 * 4 * RANKING_BLOCK * RANKING_THREADS
