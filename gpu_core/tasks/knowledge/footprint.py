"""What the knowledge-graph models keep in memory. Ranking reuses the training buffers."""

from typing import Generic, NamedTuple

from gpu_core.engine.optimizers.state import table_columns
from gpu_core.planning.buffers import Buffer, Column, Placement, T, TableSpec, row_width
from gpu_core.planning.footprint import Footprint, PlanChoices
from gpu_core.planning.partitions import STRIPS_PER_PARTITION
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import Spec, resolved
from gpu_core.tasks.knowledge.config import (
    BUCKET_WORDS,
    MAX_BUCKETS,
    KgeConfig,
    ScoreShape,
    Side,
    make_config,
)
from gpu_core.tasks.knowledge.params import KnowledgeParams

_OPERANDS = {"cuda": "uint16", "cpu": "float32"}  # the former holds 16-bit floats
EXCLUSIONS_AT_ONCE = 2**14
MAX_RANKED_TRIPLES = 200_000

ENTITIES: Side = "entity"
RELATIONS: Side = "relation"


class EntityColumns(NamedTuple, Generic[T]):
    frequency: T
    """Its share of the samples' targets."""

    is_entity: T
    """False for the rows that pad a partition."""


ENTITY_COLUMNS = EntityColumns(
    Column("frequency", trained=False), Column("is_entity", (), "bool", trained=False)
)


class ScoreBatch(NamedTuple, Generic[T]):
    """One term of the loss, with Q queries and C candidates in all, and c in each chunk.

    `score_batch.cuh` has the same members. Without candidates, all but the gradients' are empty.
    """

    claims: T
    """int32[rows]: where each row first occurs. See `UNCLAIMED`."""

    occurrences: T
    """int32[C + Q]: the row of each, or -1."""

    gradients: T
    """[C + Q, width]"""

    queries: T
    query_squares: T
    query_gradients: T
    labels: T
    """int32[Q]: the right candidate in the query's chunk."""

    candidates: T
    candidate_squares: T
    biases: T
    """[C]: the logQ correction (Bengio and Senecal 2008): -log of how often it is expected."""

    scores: T
    score_grads: T
    """[Q, c] each."""

    exact_sums: T | None
    """int64[C + Q, width]: fixed-point sums, whose order makes no difference."""


class RankingBuffers(NamedTuple, Generic[T]):
    exclusions: T
    right_scores: T
    beaten_by: T


class KnowledgeBuffers(NamedTuple, Generic[T]):
    entity: ScoreBatch[T]
    relation: ScoreBatch[T]
    buckets: T
    batches_done: T
    samples: T
    """int32[Q, (SOURCE, RELATION, TARGET, INVERTED)]"""

    ranking: RankingBuffers[T]
    loss: T


class KnowledgeInputs(NamedTuple, Generic[T]):
    triples: T


def declare(spec: Spec[KnowledgeParams], counts: Counts, choices: PlanChoices) -> Footprint:
    config, scale = make_config(spec, counts, choices), resolved(spec.params.init_scale)
    optimizer, relation_width = resolved(spec.optimizer.name), row_width(config.relation_dim)
    entity_columns = table_columns(optimizer, config.width, ENTITY_COLUMNS)
    tables = (
        TableSpec(ENTITIES, Placement.SHARED, counts.nodes, config.dim, entity_columns, scale),
        TableSpec(
            RELATIONS,
            Placement.GLOBAL,
            config.relation_rows,
            config.relation_dim,
            table_columns(optimizer, relation_width, ()),
            config.model.relation_scale or scale,
        ),
    )
    batch = config.entity_scores.all_queries
    # The CPU merges gradients in order.
    numbers = (_OPERANDS[choices.kind], spec.deterministic and choices.kind == "cuda")
    work = KnowledgeBuffers(
        _score_batch(ENTITIES, config.entity_scores, config.width, 2 * config.slot_rows, *numbers),
        _score_batch(
            RELATIONS, config.relation_scores, relation_width, config.relation_rows, *numbers
        ),
        Buffer("buckets", (MAX_BUCKETS, BUCKET_WORDS), "int64"),
        Buffer("batches_done", (1,), "int32"),
        Buffer("samples", (batch, 4), "int32"),
        RankingBuffers(
            Buffer("ranking.exclusions", (EXCLUSIONS_AT_ONCE,), "int64"),
            Buffer("ranking.right_scores", (batch,)),
            Buffer("ranking.beaten_by", (batch,), "float64"),
        ),
        Buffer("loss", (1,), "float64"),
    )
    inputs = KnowledgeInputs(Buffer("triples", (counts.edges, 3), "int32"))
    return Footprint(choices, _host_bytes(spec, counts, config), work, inputs, tables)


def _score_batch(
    side: Side, shape: ScoreShape, width: int, rows: int, operand: str, exact: bool
) -> ScoreBatch[Buffer]:
    queries, candidates = shape.all_queries, shape.all_candidates
    gradients = (candidates + queries, width)
    scored = queries if candidates else 0
    return ScoreBatch(
        claims=Buffer(f"{side}.claims", (rows,), "int32"),
        occurrences=Buffer(f"{side}.occurrences", (candidates + queries,), "int32"),
        gradients=Buffer(f"{side}.gradients", gradients),
        queries=Buffer(f"{side}.queries", (scored, width), operand),
        query_squares=Buffer(f"{side}.query_squares", (scored,)),
        query_gradients=Buffer(f"{side}.query_gradients", (scored, width)),
        labels=Buffer(f"{side}.labels", (scored,), "int32"),
        candidates=Buffer(f"{side}.candidates", (candidates, width), operand),
        candidate_squares=Buffer(f"{side}.candidate_squares", (candidates,)),
        biases=Buffer(f"{side}.biases", (candidates,)),
        scores=Buffer(f"{side}.scores", (scored, shape.candidates)),
        score_grads=Buffer(f"{side}.slopes", (scored, shape.candidates), operand),
        exact_sums=Buffer(f"{side}.exact_sums", gradients, "int64") if exact else None,
    )


def _host_bytes(spec: Spec[KnowledgeParams], counts: Counts, config: KgeConfig) -> int:
    # The triples as stored, split and bucketed, with the keys and the order that sort them.
    total = 80 * counts.edges + 64 * counts.nodes
    total += 16 * (config.partitions * STRIPS_PER_PARTITION) ** 2  # the buckets' bounds
    total += 4 * config.width * 8 * config.entity_scores.all_queries  # queries made for ranking
    if spec.init_from:
        total += 48 * counts.edges  # the triples of new entities
    evaluate = spec.evaluate
    if evaluate.valid or evaluate.test or evaluate.holdout:
        ranked = sum(
            other.edges for field, other in counts.others.items() if field != "init_from.job"
        )
        # Renumbered and sampled; then the index of known answers, and a batch's share of it.
        total += 48 * ranked + 112 * (counts.edges + ranked) + 2**27
    if evaluate.valid:
        total += 4 * config.width * (counts.nodes + config.relation_rows)  # the best vectors
    return total
