"""What the ranker keeps on a GPU to make lists there."""

import math
from typing import Generic, NamedTuple

from gpu_core.planning.buffers import Buffer, T, bytes_of, round_up
from gpu_core.planning.footprint import PlanChoices
from gpu_core.spec.counts import DatasetCounts
from gpu_core.tasks.graph_evaluation.ranker import MOST_ARCS, shortlist_depth

SLOT_BYTES = 32

_MOST_WEIGHTS = 2**9  # of a network's layer
_SHARE_OF_LIMIT = 1 / 3
_ENOUGH_BLOCKS, _NODES_WORTH_A_BLOCK = 32, 64


class RankerBuffers(NamedTuple, Generic[T]):
    offsets: T
    neighbors: T
    weights: T
    """These three are the undirected graph."""

    edge_offsets: T | None
    edge_targets: T | None
    """A directed graph's own edges."""

    heads: T
    tails: T
    scales: T
    biases: T
    sides: T
    allowed: T
    hidden: T
    output: T
    sources: T
    """A chunk's sources. The rest are its lists by the vectors, and then by the ranker."""

    by_vectors: T
    rows: T
    scores: T


class Scratch(NamedTuple):
    """What a block needs for one source. The search's products are free for that in between."""

    block_bytes: int
    slot_bits: int
    room: int
    """The most nodes that a source can reach."""

    @classmethod
    def of(cls, nodes: int, k: int) -> "Scratch":
        room = min(nodes, 3 * MOST_ARCS)
        slot_bits = (room + room // 4).bit_length()
        size = SLOT_BYTES * 2**slot_bits + 16 * room + 16 * shortlist_depth(k)
        return cls(round_up(size, SLOT_BYTES), slot_bits, room)


def ranker_buffers(
    nodes: int, dim: int, graph: DatasetCounts, k: int, products: Buffer, choices: PlanChoices
) -> RankerBuffers[Buffer] | None:
    """None if the host is to rank: on the CPU, or under a limit that leaves too little room."""
    queries, arcs = products.shape[0], 2 * graph.edges
    buffers = RankerBuffers(
        Buffer("ranker.offsets", (nodes + 1,), "int64"),
        Buffer("ranker.neighbors", (arcs,), "int32"),
        Buffer("ranker.weights", (arcs,)),
        Buffer("ranker.edge_offsets", (nodes + 1,), "int64") if graph.directed else None,
        Buffer("ranker.edge_targets", (graph.edges,), "int32") if graph.directed else None,
        Buffer("ranker.heads", (nodes * dim,)),
        Buffer("ranker.tails", (nodes * dim,)),
        Buffer("ranker.scales", (nodes,)),
        Buffer("ranker.biases", (nodes,)),
        Buffer("ranker.sides", (nodes,), "uint8"),
        Buffer("ranker.allowed", (nodes,), "bool"),
        Buffer("ranker.hidden", (_MOST_WEIGHTS,)),
        Buffer("ranker.output", (_MOST_WEIGHTS,)),
        Buffer("ranker.sources", (queries,), "int32"),
        Buffer("ranker.by_vectors", (queries * shortlist_depth(k),), "int32"),
        Buffer("ranker.rows", (queries * k,), "int32"),
        Buffer("ranker.scores", (queries * k,)),
    )
    blocks = products.nbytes // Scratch.of(nodes, k).block_bytes
    is_worth_it = blocks >= min(nodes / _NODES_WORTH_A_BLOCK, _ENOUGH_BLOCKS)
    fits = bytes_of(buffers) <= _SHARE_OF_LIMIT * (choices.limit or math.inf)
    return buffers if choices.kind == "cuda" and is_worth_it and fits else None
