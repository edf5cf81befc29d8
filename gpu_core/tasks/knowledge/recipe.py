"""A resolved spec, as the shapes and constants that the footprint and the kernels share.

A step holds one or two contests. In each, queries are scored against candidates, and the right
candidate is to win: entities for (source, relation), and relations for (source, target).

Every use of a table's row in a step is an occurrence, with a gradient row of its own: first all
candidates, then one for each sample. Occurrences of one row are merged before it is updated.
"""

from dataclasses import dataclass
from typing import Literal

from gpu_core.engine.optimizers.state import NAMES
from gpu_core.planning.footprint import Sizing, row_width
from gpu_core.planning.partitions import STRIPS_PER_PARTITION, rows_per_partition
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import Spec
from gpu_core.tasks.knowledge.model import Comparison, KnowledgeModel
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS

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
"""A contest, and the table of its candidates."""

UNCLAIMED = 0
"""Otherwise a row's claim is the number of occurrences from its first one to the last of all."""


@dataclass(frozen=True)
class Contest:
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
class Rules:
    contest: Contest
    dim: int
    weight: float
    comparison: Comparison = Comparison.DOT
    sampled: bool = False
    adversarial: bool = False
    spare_source: bool = False


@dataclass(frozen=True)
class Recipe:
    model: KnowledgeModel
    comparison: Comparison
    dim: int
    relations: int
    reciprocal: bool
    partitions: int
    slot_rows: int
    sampled: bool
    entity_contest: Contest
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
        """Euclidean operands end in a 1, so that a matrix product also sums their slopes."""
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
    def relation_contest(self) -> Contest:
        """Without the relation term it has no candidates."""
        candidates = row_width(self.relation_rows) if self.relation_weight else 0
        return Contest(1, self.entity_contest.all_queries, candidates)

    @property
    def rules(self) -> dict[Side, Rules]:
        loss = (self.comparison, self.sampled, self.adversarial, self.spare_source)
        return {
            "entity": Rules(self.entity_contest, self.dim, 1.0, *loss),
            "relation": Rules(self.relation_contest, self.relation_dim, self.relation_weight),
        }


def make_recipe(spec: Spec, counts: Counts, sizing: Sizing) -> Recipe:
    assert spec.dim is not None and spec.optimizer.name is not None
    model, params = KNOWLEDGE_MODELS[spec.model], spec.params
    slot_rows = rows_per_partition(counts.nodes, sizing.partitions)
    sampled = params.loss != "softmax"
    if sampled:
        candidates = row_width(params.negatives)
        chunks = -(-params.batch_size // (candidates // 2))
        contest = Contest(chunks, -(-params.batch_size // chunks), candidates)
    else:
        contest = Contest(1, params.batch_size, row_width(slot_rows))
    # SGD's rate is for one sample. The others ignore the scale, but for their epsilon.
    summed = spec.optimizer.name in ("sgd", "momentum")
    return Recipe(
        model=model,
        comparison=model.comparison(params),
        dim=spec.dim,
        relations=counts.relations,
        reciprocal=params.reciprocal,
        partitions=sizing.partitions,
        slot_rows=slot_rows,
        sampled=sampled,
        entity_contest=contest,
        adversarial=params.loss == "self_adversarial",
        spare_source=getattr(params, "spare_source", False),
        margin=float(params.margin),
        temperature=float(params.temperature),
        n3=float(params.n3),
        dropout=float(getattr(params, "dropout", 0)),
        relation_weight=float(getattr(params, "relation_weight", 0)),
        relation_rate=float(params.relation_rate),
        optimizer=NAMES.index(spec.optimizer.name),
        gradient_scale=1.0 if summed else 1 / params.batch_size,
        deterministic=spec.deterministic,
    )
