"""A resolved spec, as the shapes and constants that the footprint and the kernels share.

The loss has one or two terms. Each scores queries against candidates, of which one is right:
entities for (source, relation), and relations for (source, target) as in Chen et al. 2021. Sampled
candidates are shared by a chunk of the batch, as in PyTorch-BigGraph.

Every use of a table's row in a step is an occurrence, with a gradient row of its own: first all
candidates, then one for each sample. Occurrences of one row are merged before it is updated.
"""

from dataclasses import dataclass
from typing import Literal

from gpu_core.engine.optimizers.state import ADAPTIVE, optimizer_code
from gpu_core.planning.buffers import row_width
from gpu_core.planning.footprint import PlanChoices
from gpu_core.planning.partitions import STRIPS_PER_PARTITION, rows_per_partition
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import Spec, resolved
from gpu_core.tasks.knowledge.model import Comparison, KnowledgeModel
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS
from gpu_core.tasks.knowledge.params import (
    DistanceParams,
    KnowledgeParams,
    MultilinearParams,
    ProductParams,
)

MAX_BUCKETS = 2 * STRIPS_PER_PARTITION**2
BUCKET_WORDS = 5
"""The end of its positions in the block, its first triple, the slot rows where the strips of its
sources and of its targets begin, and whether its triples are read backwards."""

SOURCE, RELATION, TARGET, INVERTED = range(4)
"""The words of a sample. `INVERTED` is set only where relations have no inverse of their own."""

NEAREST_SQUARE = 1e-4
"""Smaller squared Euclidean distances are rounding noise, and their gradients would be too."""

TINY_SQUARE = 1e-30

Side = Literal["entity", "relation"]
"""A term of the loss, and the table of its candidates."""

UNCLAIMED = 0
"""Otherwise a row's claim is the number of occurrences from its first one to the last of all."""


@dataclass(frozen=True)
class ScoreShape:
    """Scores are [chunks, queries, candidates]."""

    chunks: int
    queries: int
    """In each chunk, at most."""

    candidates: int
    """In each chunk."""

    @property
    def all_queries(self) -> int:
        return self.chunks * self.queries

    @property
    def all_candidates(self) -> int:
        return self.chunks * self.candidates


@dataclass(frozen=True)
class LossTerm:
    shape: ScoreShape
    dim: int
    weight: float
    comparison: Comparison = Comparison.DOT
    sampled: bool = False
    adversarial: bool = False
    spare_source: bool = False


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
        """Euclidean operands end in a 1, so that a matrix product also sums their dL/dscores."""
        return row_width(self.dim + (self.comparison is Comparison.EUCLIDEAN))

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
        """Without the relation term it has no candidates."""
        candidates = row_width(self.relation_rows) if self.relation_weight else 0
        return ScoreShape(1, self.entity_scores.all_queries, candidates)

    @property
    def terms(self) -> dict[Side, LossTerm]:
        loss = (self.comparison, self.sampled, self.adversarial, self.spare_source)
        return {
            "entity": LossTerm(self.entity_scores, self.dim, 1.0, *loss),
            "relation": LossTerm(self.relation_scores, self.relation_dim, self.relation_weight),
        }


def make_config(spec: Spec[KnowledgeParams], counts: Counts, choices: PlanChoices) -> KgeConfig:
    model, params = KNOWLEDGE_MODELS[spec.model], spec.params
    slot_rows = rows_per_partition(counts.nodes, choices.partitions)
    sampled, batch_size = params.loss != "softmax", resolved(params.batch_size)
    if sampled:
        candidates = row_width(resolved(params.negatives))
        chunks = -(-batch_size // (candidates // 2))
        shape = ScoreShape(chunks, -(-batch_size // chunks), candidates)
    else:
        shape = ScoreShape(1, batch_size, row_width(slot_rows))
    # SGD's rate is for one sample. The others ignore the scale, but for their epsilon.
    summed = spec.optimizer.name not in ADAPTIVE
    dropout = params.dropout if isinstance(params, ProductParams) else 0
    relation_weight = params.relation_weight if isinstance(params, MultilinearParams) else 0
    return KgeConfig(
        model=model,
        comparison=model.comparison(params),
        dim=resolved(spec.dim),
        relations=counts.relations,
        reciprocal=resolved(params.reciprocal),
        partitions=choices.partitions,
        slot_rows=slot_rows,
        sampled=sampled,
        entity_scores=shape,
        adversarial=params.loss == "self_adversarial",
        spare_source=isinstance(params, DistanceParams) and params.spare_source,
        margin=float(resolved(params.margin)),
        temperature=float(params.temperature),
        n3=float(resolved(params.n3)),
        dropout=float(resolved(dropout)),
        relation_weight=float(resolved(relation_weight)),
        relation_rate=float(resolved(params.relation_rate)),
        optimizer=optimizer_code(spec.optimizer),
        gradient_scale=1.0 if summed else 1 / batch_size,
        deterministic=spec.deterministic,
    )
