"""What the node models keep in memory."""

from typing import Generic, NamedTuple

from gpu_core.engine.optimizers.state import table_columns
from gpu_core.planning.buffers import Buffer, Column, Placement, T, TableSpec, bytes_of, row_width
from gpu_core.planning.footprint import Footprint, PlanChoices, rows_per_partition
from gpu_core.spec.config import Config
from gpu_core.spec.counts import Counts
from gpu_core.tasks.graph_evaluation.footprint import evaluation_bytes
from gpu_core.tasks.graph_evaluation.ranker import PROBE_NODES
from gpu_core.tasks.nodes.config import NodeParams
from gpu_core.tasks.nodes.tiles import LR_SCALE_CLASSES, TILE_ROWS, TILE_WORDS

_TILES_PER_LAUNCH = {"cuda": 2**17, "cpu": 2**15}
_FEWEST_TILES = 16
_TILES_PER_BATCH = {"cuda": 320, "cpu": 32}  # whose sums stay in the cache

VERTEX, CONTEXT = "vertex", "context"


class AliasColumns(NamedTuple, Generic[T]):
    """int32[rows, 2]: alias tables over a partition's rows."""

    starts: T
    negatives: T


ALIASES = AliasColumns(
    Column("starts", (2,), "int32", trained=False),
    Column("negatives", (2,), "int32", trained=False),
)


class WalkGraph(NamedTuple, Generic[T]):
    offsets: T
    neighbors: T
    edge_aliases: T | None
    """int32[arcs, 2], where edges have weights."""


class SyncBuffers(NamedTuple, Generic[T]):
    sums: T
    """[tiles of a batch * TILE_ROWS, width]: a line for each occurrence of a row."""

    claims: T
    """int32[2, rows]: which line gathers a head's or a tail's gradients."""


class NodeBuffers(NamedTuple, Generic[T]):
    tiles: T
    """int32[tiles of a launch, TILE_WORDS]"""

    totals: T
    """The numbers of a `LossTotals`."""

    work_counter: T
    unscaled: T | None
    """On a GPU, bool[LR_SCALE_CLASSES]: whether all rows of a class have an `lr_scale` of 1."""

    sync: SyncBuffers[T] | None
    """The buffers of synchronous batches, which `deterministic` needs."""


def declare(spec: Config[NodeParams], counts: Counts, choices: PlanChoices) -> Footprint:
    dim = spec.dim
    dtype = spec.params.precision if choices.kind == "cuda" else "float32"
    columns = table_columns(spec.optimizer.name, row_width(dim), ALIASES, dtype=dtype)
    shape, scale = (counts.nodes, dim, columns), 0.25 / dim**0.5
    if spec.params.first_order:
        tables: tuple[TableSpec, ...] = (TableSpec(VERTEX, Placement.SHARED, *shape, scale),)
    else:
        tables = (
            TableSpec(VERTEX, Placement.HEAD, *shape, scale),
            TableSpec(CONTEXT, Placement.TAIL, *shape, 0),
        )

    arcs = counts.arcs
    rows = rows_per_partition(counts.nodes, choices.partitions)
    graph = WalkGraph(
        Buffer("offsets", (rows * choices.partitions + 1,), "int64"),
        Buffer("neighbors", (arcs,), "int32"),
        Buffer("edge_aliases", (arcs, 2), "int32") if counts.weighted else None,
    )

    tiles = _affordable(_TILES_PER_LAUNCH[choices.kind], 4 * TILE_WORDS, choices, share=1 / 16)
    unscaled = Buffer("unscaled", (min(rows, LR_SCALE_CLASSES),), "bool")
    work = NodeBuffers(
        tiles=Buffer("tiles", (max(_FEWEST_TILES, tiles), TILE_WORDS), "int32"),
        totals=Buffer("totals", (3,), "float64"),
        work_counter=Buffer("work_counter", (2,), "int32"),
        unscaled=unscaled if choices.kind == "cuda" else None,
        sync=_sync_buffers(rows, row_width(dim), choices) if spec.deterministic else None,
    )
    host_bytes = _host_bytes(spec, counts, choices, arcs)
    if choices.workers > 1:  # the link ranker's probe has whole tables, which a share may not cover
        rows = max(min(counts.nodes, PROBE_NODES) - counts.nodes // choices.workers, 0)
        host_bytes += sum(bytes_of(table.buffers(table.name, rows)) for table in tables)
    return Footprint(choices, host_bytes, work, graph, tables)


def _sync_buffers(rows: int, width: int, choices: PlanChoices) -> SyncBuffers[Buffer]:
    tiles = _affordable(_TILES_PER_BATCH[choices.kind], 4 * TILE_ROWS * width, choices, share=1 / 4)
    return SyncBuffers(
        Buffer("sync.sums", (max(1, tiles) * TILE_ROWS, width)),
        Buffer("sync.claims", (2, rows), "int32"),
    )


def _affordable(wanted: int, bytes_each: int, choices: PlanChoices, share: float) -> int:
    return (
        wanted if choices.limit is None else min(wanted, int(choices.limit * share) // bytes_each)
    )


def _host_bytes(spec: Config[NodeParams], counts: Counts, choices: PlanChoices, arcs: int) -> int:
    graph = 8 * counts.nodes + arcs * (8 if counts.weighted else 4)
    copies = 1 + spec.evaluate.holds_out + (choices.partitions > 1)
    total = copies * graph + (8 * arcs if counts.weighted else 0)
    total += 112 * counts.nodes  # the assignment, degrees, and the fixed columns with pinned copies
    if spec.init_from or spec.refits:
        total += 24 * counts.nodes  # placing the new ones
        if spec.params.precision == "float16":  # which is done in a float32 copy of one table
            total += 4 * row_width(spec.dim) * counts.nodes
    return total + evaluation_bytes(spec, counts)
