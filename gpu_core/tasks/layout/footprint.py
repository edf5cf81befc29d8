"""What a layout keeps in memory."""

import math

from gpu_core.engine.optimizers.state import DAMPING, trained_columns
from gpu_core.planning.footprint import (
    Buffer,
    Column,
    Footprint,
    Placement,
    Sizing,
    Table,
    row_width,
)
from gpu_core.planning.partitions import rows_per_partition
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import DeviceKind, Spec

POSITION_WIDTH = 4  # one 16-byte load, in two dimensions as in three
SAMPLE_PER_CELL = 32
MAX_LABELLED_POINTS = 200_000
PIVOTS = 24

_JITTER = 0.01
_ALIGNED_ROWS = 8  # for tensor cores and 16-byte loads
_CHUNKS = {"cuda": (4096, 65536), "cpu": (512, 8192)}
_POINTS_PER_CELL = {"cuda": 2048, "cpu": 384}
_MOST_CELLS = 2048
_MOST_CHUNK_BYTES = {"cuda": 2**31, "cpu": 2**27}
_CHUNKS_SHARE_OF_LIMIT = 1 / 8
_VECTORS_SHARE_OF_LIMIT = 1 / 3
_PICTURE_BYTES = 2**27


def cell_count(points: int, kind: DeviceKind) -> int:
    return min(-(-points // _POINTS_PER_CELL[kind]), _MOST_CELLS)


def declare(spec: Spec, counts: Counts, sizing: Sizing) -> Footprint:
    assert spec.dim is not None and spec.optimizer.name is not None
    columns = (
        *trained_columns(spec.optimizer.name, POSITION_WIDTH),
        Column("gradient", (POSITION_WIDTH,)),
        DAMPING,
    )
    table = Table("positions", Placement.SHARED, counts.nodes, spec.dim, columns, _JITTER)
    work = [Buffer("totals", (2,), "float64")]
    edges = counts.edges
    if counts.features:
        neighbors = max(1, min(spec.params.neighbors, counts.nodes - 1))
        edges = counts.nodes * neighbors
        work += _search_buffers(counts, neighbors, sizing)
    padded = rows_per_partition(counts.nodes, sizing.partitions) * sizing.partitions
    inputs = (
        Buffer("offsets", (padded + 1,), "int64"),
        Buffer("neighbors", (2 * edges,), "int32"),
        Buffer("weights", (2 * edges,)),
    )
    return Footprint(
        sizing, (table,), inputs, tuple(work), _host_bytes(spec, counts, sizing, edges)
    )


def _search_buffers(counts: Counts, neighbors: int, sizing: Sizing) -> list[Buffer]:
    """A chunk is compared at a time. The vectors stay beside it only where there is room."""
    width, limit = row_width(counts.features), math.inf if sizing.limit is None else sizing.limit
    resident = 4 * counts.nodes * width <= limit * _VECTORS_SHARE_OF_LIMIT
    operand = "uint16" if sizing.kind == "cuda" else "float32"  # the first holds bfloat16

    def chunk(queries: int, candidates: int) -> list[Buffer]:
        both = queries + candidates
        staged = min(candidates, cell_count(counts.nodes, sizing.kind)) if resident else both
        return [
            Buffer("vectors", (staged, width)),
            Buffer("center", (width,)),
            Buffer("places", (both,), "int32"),
            Buffer("operands", (both, width), operand),
            Buffer("squares", (both,)),
            Buffer("products", (queries, candidates)),
            Buffer("found", (queries * neighbors,), "int32"),
            Buffer("distances", (queries * neighbors,)),
        ]

    budget = min(limit * _CHUNKS_SHARE_OF_LIMIT, _MOST_CHUNK_BYTES[sizing.kind])
    queries, candidates = _CHUNKS[sizing.kind]
    while True:
        sides = (min(side, counts.nodes) for side in (queries, candidates))
        buffers = chunk(*(-(-side // _ALIGNED_ROWS) * _ALIGNED_ROWS for side in sides))
        if queries == _ALIGNED_ROWS or sum(buffer.nbytes for buffer in buffers) <= budget:
            break
        queries, candidates = min(queries, candidates // 2), candidates // 2
    if resident:
        buffers[0] = Buffer("vectors", (buffers[0].shape[0] + counts.nodes, width))
    return buffers


def _host_bytes(spec: Spec, counts: Counts, sizing: Sizing, edges: int) -> int:
    arcs = 2 * 8 * edges  # a row and a weight, both ways
    if counts.features:
        sample = min(counts.nodes, SAMPLE_PER_CELL * cell_count(counts.nodes, sizing.kind))
        total = 4 * row_width(counts.features) * (counts.nodes + 2 * sample + 2048)
        total += 2 * arcs  # symmetric, and either the neighbours or a renumbered copy
    else:
        total = 3 * arcs + 8 * PIVOTS * counts.nodes  # the same, and the dataset; hops and queues
    total += 128 * counts.nodes  # offsets, cells, the assignment, the start and the picture's dots
    if spec.evaluate.labels:
        total += 64 * counts.nodes + 256 * min(counts.nodes, MAX_LABELLED_POINTS)
    return total + _PICTURE_BYTES
