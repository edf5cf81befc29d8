"""What the knowledge-graph models keep in memory. Ranking reuses the training buffers."""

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
from gpu_core.planning.partitions import STRIPS_PER_PARTITION
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import Spec
from gpu_core.tasks.knowledge.recipe import (
    BUCKET_WORDS,
    MAX_BUCKETS,
    Contest,
    Recipe,
    make_recipe,
)

_OPERANDS = {"cuda": "uint16", "cpu": "float32"}  # the former holds bfloat16
EXCLUSIONS_AT_ONCE = 2**14
MAX_RANKED_TRIPLES = 200_000


def declare(spec: Spec, counts: Counts, sizing: Sizing) -> Footprint:
    assert spec.optimizer.name is not None
    recipe, scale = make_recipe(spec, counts, sizing), spec.params.init_scale
    relation_width = row_width(recipe.relation_dim)
    frequency = Column("frequency", trained=False)
    entity_columns = (*trained_columns(spec.optimizer.name, recipe.width), DAMPING, frequency)
    tables = (
        Table("entity", Placement.SHARED, counts.nodes, recipe.dim, entity_columns, scale),
        Table(
            "relation",
            Placement.GLOBAL,
            recipe.relation_rows,
            recipe.relation_dim,
            (*trained_columns(spec.optimizer.name, relation_width), DAMPING),
            recipe.model.relation_scale or scale,
        ),
    )
    batch, operand = recipe.entity_contest.all_queries, _OPERANDS[sizing.kind]
    work: tuple[Buffer, ...] = (
        *_contest("entity", recipe.entity_contest, recipe.width, operand, 2 * recipe.slot_rows),
        *_contest(
            "relation", recipe.relation_contest, relation_width, operand, recipe.relation_rows
        ),
        Buffer("buckets", (MAX_BUCKETS, BUCKET_WORDS), "int64"),
        Buffer("batches_done", (1,), "int32"),
        Buffer("samples", (batch, 4), "int32"),
        Buffer("ranking.exclusions", (EXCLUSIONS_AT_ONCE,), "int64"),
        Buffer("ranking.right_scores", (batch,)),
        Buffer("ranking.beaten_by", (batch,), "float64"),
        Buffer("loss", (1,), "float64"),
    )
    if spec.deterministic and sizing.kind == "cuda":  # the CPU merges gradients in order
        work += tuple(
            Buffer(buffer.name.replace("gradients", "exact_sums"), buffer.shape, "int64")
            for buffer in work
            if buffer.name.endswith(".gradients")
        )
    inputs = (Buffer("triples", (counts.edges, 3), "int32"),)
    return Footprint(sizing, tables, inputs, work, _host_bytes(spec, counts, recipe))


def _contest(name: str, contest: Contest, width: int, operand: str, rows: int) -> list[Buffer]:
    queries, candidates = contest.all_queries, contest.all_candidates
    buffers = [
        Buffer(f"{name}.claims", (rows,), "int32"),
        Buffer(f"{name}.occurrences", (candidates + queries,), "int32"),
        Buffer(f"{name}.gradients", (candidates + queries, width)),
    ]
    if candidates:
        buffers += [
            Buffer(f"{name}.queries", (queries, width), operand),
            Buffer(f"{name}.query_squares", (queries,)),
            Buffer(f"{name}.query_gradients", (queries, width)),
            Buffer(f"{name}.labels", (queries,), "int32"),
            Buffer(f"{name}.candidates", (candidates, width), operand),
            Buffer(f"{name}.candidate_squares", (candidates,)),
            Buffer(f"{name}.biases", (candidates,)),
            Buffer(f"{name}.scores", (queries, contest.candidates)),
            Buffer(f"{name}.slopes", (queries, contest.candidates), operand),
        ]
    return buffers


def _host_bytes(spec: Spec, counts: Counts, recipe: Recipe) -> int:
    # The triples as stored, split and bucketed, with the keys and the order that sort them.
    total = 80 * counts.edges + 64 * counts.nodes
    total += 16 * (recipe.partitions * STRIPS_PER_PARTITION) ** 2  # the buckets' bounds
    total += 4 * recipe.width * 8 * recipe.entity_contest.all_queries  # queries made for ranking
    if spec.init_from:
        total += matching_bytes(counts) + 48 * counts.edges  # and the triples of new entities
    evaluate = spec.evaluate
    if evaluate.valid or evaluate.test or evaluate.holdout:
        total += 48 * counts.edges + 2**27  # the index of known answers, and a batch's share of it
    if evaluate.valid:
        total += 4 * recipe.width * (counts.nodes + recipe.relation_rows)  # the best vectors
    return total
