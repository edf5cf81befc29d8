"""What the node models keep in memory."""

from gpu_core.engine.optimizers.state import DAMPING, trained_columns
from gpu_core.planning.footprint import (
    Buffer,
    Column,
    Footprint,
    Placement,
    Sizing,
    Table,
    matching_bytes,
    row_width,
)
from gpu_core.planning.partitions import rows_per_partition
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import Spec
from gpu_core.tasks.nodes.tiles import DAMPING_CLASSES, TILE_ROWS, TILE_WORDS

_TILES_PER_LAUNCH = {"cuda": 2**17, "cpu": 2**15}
_FEWEST_TILES = 16
_TILES_PER_WAVE = {"cuda": 320, "cpu": 32}  # whose sums stay in the cache

MAX_LABELLED_NODES = 200_000
MAX_JUDGED_EDGES = 500_000


def declare(spec: Spec, counts: Counts, sizing: Sizing) -> Footprint:
    assert spec.dim is not None and spec.optimizer.name is not None
    columns = (
        *trained_columns(spec.optimizer.name, row_width(spec.dim)),
        Column("starts", (2,), "int32", trained=False),
        Column("negatives", (2,), "int32", trained=False),
        DAMPING,
    )
    shape, scale = (counts.nodes, spec.dim, columns), 0.25 / spec.dim**0.5
    if getattr(spec.params, "order", 2) == 1:
        tables: tuple[Table, ...] = (Table("vertex", Placement.SHARED, *shape, scale),)
    else:
        tables = (
            Table("vertex", Placement.HEAD, *shape, scale),
            Table("context", Placement.TAIL, *shape, 0),
        )

    arcs = counts.edges * (1 if counts.directed else 2)
    rows = rows_per_partition(counts.nodes, sizing.partitions)
    inputs = [
        Buffer("offsets", (rows * sizing.partitions + 1,), "int64"),
        Buffer("neighbors", (arcs,), "int32"),
    ]
    if counts.weighted:
        inputs.append(Buffer("edge_aliases", (arcs, 2), "int32"))

    tiles = _affordable(_TILES_PER_LAUNCH[sizing.kind], 4 * TILE_WORDS, sizing, share=1 / 16)
    work = [
        Buffer("tiles", (max(_FEWEST_TILES, tiles), TILE_WORDS), "int32"),
        Buffer("totals", (3,), "float64"),
        Buffer("turns", (2,), "int32"),  # by which a kernel's threads share out the tiles
    ]
    if sizing.kind == "cuda":
        work.append(Buffer("undamped", (min(rows, DAMPING_CLASSES),), "bool"))
    if spec.deterministic:
        width = row_width(spec.dim)
        wave = _affordable(_TILES_PER_WAVE[sizing.kind], 4 * TILE_ROWS * width, sizing, share=1 / 4)
        work += [
            Buffer("wave.sums", (max(1, wave) * TILE_ROWS, width)),
            Buffer("wave.claims", (2, rows), "int32"),
        ]
    host_bytes = _host_bytes(spec, counts, sizing, arcs)
    return Footprint(sizing, tables, tuple(inputs), tuple(work), host_bytes)


def _affordable(wanted: int, bytes_each: int, sizing: Sizing, share: float) -> int:
    return wanted if sizing.limit is None else min(wanted, int(sizing.limit * share) // bytes_each)


def _host_bytes(spec: Spec, counts: Counts, sizing: Sizing, arcs: int) -> int:
    assert spec.dim is not None
    graph = 8 * counts.nodes + arcs * (8 if counts.weighted else 4)
    copies = 1 + (spec.evaluate.holdout is not None) + (sizing.partitions > 1)
    total = copies * graph + (8 * arcs if counts.weighted else 0)
    total += 112 * counts.nodes  # the assignment, degrees, and the fixed columns with pinned copies
    if spec.init_from:
        total += matching_bytes(counts)
    if spec.evaluate.holdout:
        total += arcs + int(8 * spec.evaluate.holdout * counts.edges)
        total += 64 * min(counts.edges, MAX_JUDGED_EDGES)
    if spec.evaluate.labels:
        per_number = 8 + 8 * spec.evaluate.train_share  # the vectors twice, and so their share
        total += int(min(counts.nodes, MAX_LABELLED_NODES) * spec.dim * per_number) + 2**27
    return total
