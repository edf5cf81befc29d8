"""The shapes of a knowledge-graph model's run, and its buffers, which ranking reuses.

The loss has one or two terms. Each scores queries against candidates, of which one is right:
entities for (source, relation), and relations for (source, target) as in Chen et al. 2021.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Literal, NamedTuple

from gpu_core.engine.contrastive.term import (
    BUCKETS,
    LOSS,
    LossTerm,
    ScoreBatch,
    ScoreShape,
    score_batch,
)
from gpu_core.engine.optimizers.state import ADAPTIVE, optimizer_code, table_columns
from gpu_core.ops.comparison import Comparison
from gpu_core.planning.buffers import Buffer, Column, Placement, T, TableSpec, row_width
from gpu_core.planning.footprint import (
    STRIPS_PER_PARTITION,
    Footprint,
    PlanChoices,
    rows_per_partition,
)
from gpu_core.spec.config import Config
from gpu_core.spec.counts import Counts
from gpu_core.tasks.knowledge.model import (
    DistanceParams,
    KnowledgeModel,
    KnowledgeParams,
    MultilinearParams,
    ProductParams,
)
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS

TINY_SQUARE = 1e-30

Side = Literal["entity", "relation"]
"""A term of the loss, and the table of its candidates."""

EXCLUSIONS_AT_ONCE = 2**14
MAX_RANKED_TRIPLES = 200_000

ENTITIES: Side = "entity"
RELATIONS: Side = "relation"


@dataclass(frozen=True)
class KgeConfig:
    model: KnowledgeModel
    comparison: Comparison
    dim: int
    relations: int
    reciprocal: bool
    partitions: int
    slot_rows: int
    sampled: bool
    entity_scores: ScoreShape
    adversarial: bool
    spare_source: bool
    margin: float
    temperature: float
    n3: float
    dropout: float
    relation_weight: float
    relation_rate: float
    optimizer: int
    gradient_scale: float
    deterministic: bool

    @property
    def width(self) -> int:
        return self.terms["entity"].width

    @property
    def relation_dim(self) -> int:
        return self.model.relation_dim(self.dim)

    @property
    def relation_rows(self) -> int:
        return self.relations * (2 if self.reciprocal else 1)

    @property
    def relation_n3(self) -> float:
        return self.n3 if self.model.relation_scale is None else 0.0

    @property
    def relation_scores(self) -> ScoreShape:
        """The shape of the relation term's scores. Without that term there are no candidates."""
        candidates = row_width(self.relation_rows) if self.relation_weight else 0
        return ScoreShape(1, self.entity_scores.all_queries, candidates)

    @cached_property
    def terms(self) -> dict[Side, LossTerm]:
        descent = (self.optimizer, self.gradient_scale, self.deterministic)
        entity = LossTerm(
            self.entity_scores,
            self.dim,
            *descent,
            comparison=self.comparison,
            sampled=self.sampled,
            adversarial=self.adversarial,
            spare_source=self.spare_source,
            margin=self.margin,
            temperature=self.temperature,
        )
        relation = LossTerm(self.relation_scores, self.relation_dim, *descent, self.relation_weight)
        return {"entity": entity, "relation": relation}


def make_config(spec: Config[KnowledgeParams], counts: Counts, choices: PlanChoices) -> KgeConfig:
    model, params = KNOWLEDGE_MODELS[spec.model], spec.params
    slot_rows = rows_per_partition(counts.nodes, choices.partitions)
    sampled, batch_size = params.loss != "softmax", params.batch_size
    if sampled:
        shape = ScoreShape.sampled(batch_size, params.negatives)
    else:
        shape = ScoreShape(1, batch_size, row_width(slot_rows))
    # SGD's rate is for one sample. The others ignore the scale, but for their epsilon.
    summed = spec.optimizer.name not in ADAPTIVE
    dropout = params.dropout if isinstance(params, ProductParams) else 0
    relation_weight = params.relation_weight if isinstance(params, MultilinearParams) else 0
    return KgeConfig(
        model=model,
        comparison=model.comparison(params),
        dim=spec.dim,
        relations=counts.relations,
        reciprocal=params.reciprocal,
        partitions=choices.partitions,
        slot_rows=slot_rows,
        sampled=sampled,
        entity_scores=shape,
        adversarial=params.loss == "self_adversarial",
        spare_source=isinstance(params, DistanceParams) and params.spare_source,
        margin=float(params.margin),
        temperature=float(params.temperature),
        n3=float(params.n3),
        dropout=float(dropout),
        relation_weight=float(relation_weight),
        relation_rate=float(params.relation_rate),
        optimizer=optimizer_code(spec.optimizer),
        gradient_scale=1.0 if summed else 1 / batch_size,
        deterministic=spec.deterministic,
    )


class EntityColumns(NamedTuple, Generic[T]):
    frequency: T
    """An entity's share of the samples' targets."""

    is_entity: T
    """False for the rows that pad a partition."""


ENTITY_COLUMNS = EntityColumns(
    Column("frequency", trained=False), Column("is_entity", (), "bool", trained=False)
)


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


def declare(spec: Config[KnowledgeParams], counts: Counts, choices: PlanChoices) -> Footprint:
    config, scale = make_config(spec, counts, choices), spec.params.init_scale
    optimizer, relation_width = spec.optimizer.name, row_width(config.relation_dim)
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
    work = KnowledgeBuffers(
        score_batch(ENTITIES, config.terms[ENTITIES], 2 * config.slot_rows, choices.kind),
        score_batch(RELATIONS, config.terms[RELATIONS], config.relation_rows, choices.kind),
        BUCKETS,
        Buffer("batches_done", (1,), "int32"),
        Buffer("samples", (batch, 4), "int32"),
        RankingBuffers(
            Buffer("ranking.exclusions", (EXCLUSIONS_AT_ONCE,), "int64"),
            Buffer("ranking.right_scores", (batch,)),
            Buffer("ranking.beaten_by", (batch,), "float64"),
        ),
        LOSS,
    )
    inputs = KnowledgeInputs(Buffer("triples", (counts.edges, 3), "int32"))
    host_bytes = _host_bytes(spec, counts, config, choices.workers)
    return Footprint(choices, host_bytes, work, inputs, tables)


def _host_bytes(
    spec: Config[KnowledgeParams], counts: Counts, config: KgeConfig, workers: int
) -> int:
    # The triples as stored, split and bucketed, with the keys and the order that sort them.
    total = 80 * counts.edges + 64 * counts.nodes
    total += 16 * (config.partitions * STRIPS_PER_PARTITION) ** 2  # the buckets' bounds
    total += 4 * config.width * 8 * config.entity_scores.all_queries  # queries made for ranking
    if counts.weighted:  # their sums, and two sweeps' draws with their sorted copies
        total += 88 * counts.edges
    if spec.init_from:
        total += 96 * counts.edges  # the triples of new entities
    evaluate = spec.evaluate
    if evaluate.valid or evaluate.test or evaluate.holds_out:
        ranked = sum(
            other.edges for field, other in counts.others.items() if field != "init_from.job"
        )
        # Renumbered and sampled; then the index of known answers, and a batch's share of it.
        total += 48 * ranked + 112 * (counts.edges + ranked) + 2**27
    if evaluate.valid:  # the best vectors of this worker's share
        share = config.slot_rows * -(-config.partitions // workers)
        total += 4 * config.width * (share + config.relation_rows)
    return total
