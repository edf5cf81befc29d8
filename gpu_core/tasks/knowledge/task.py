"""The knowledge-graph models as a task of the solver."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gpu_core.datasets import Dataset, Triples
from gpu_core.errors import EvaluationError
from gpu_core.spec import TrainingSpec
from gpu_core.tables import HostTable
from gpu_core.tasks.base import Course, Evaluation, Export, Site, Toy
from gpu_core.tasks.knowledge import newcomers
from gpu_core.tasks.knowledge.buckets import Buckets
from gpu_core.tasks.knowledge.footprint import MAX_RANKED_TRIPLES
from gpu_core.tasks.knowledge.ranking import KnownAnswers, Ranker, with_inverses
from gpu_core.tasks.knowledge.recipe import make_recipe
from gpu_core.tasks.knowledge.splits import Split, hold_out, translate
from gpu_core.tasks.knowledge.stepper import KnowledgeStepper, Lesson
from gpu_core.tasks.knowledge.validation import Validation

_BATCHES_PER_STEP = {"cuda": 64, "cpu": 8}
_BATCHES_BETWEEN_EXCHANGES = 4
_FEWEST_STEPS = 40  # the learning rate changes between steps
_VALIDATION_TRIPLES = 3000


class KnowledgeTask:
    def __init__(self, spec: TrainingSpec, dataset: Dataset, named: Mapping[str, Dataset]) -> None:
        assert isinstance(dataset, Triples)
        self._spec, self._dataset, self._training = spec, dataset, dataset.triples
        self._splits = {
            name: translate(other, dataset)
            for name, other in named.items()
            if isinstance(other, Triples)
        }
        if spec.evaluate.holdout:
            count = math.ceil(spec.evaluate.holdout * len(dataset.triples))
            self._training, self._splits["holdout"] = hold_out(dataset.triples, count, spec.seed)
        ends = (np.bincount(self._training[:, end], minlength=len(dataset.ids)) for end in (0, 2))
        self.degrees = np.add(*ends)
        self._validation: Validation | None = None
        self._ranker: Ranker | None = None

    def toy(self) -> Toy:
        ids = pa.nulls(2, pa.large_string())
        triples = Triples(ids, ids[:1], np.array([[0, 0, 1]], np.int32))
        return Toy(triples, {"batch_size": 2, "negatives": 2})

    def prepare(self, site: Site) -> Course:
        spec, sizing, assignment, device = (
            self._spec,
            site.footprint.sizing,
            site.assignment,
            site.device,
        )
        self._lender = (device, site.buffers)
        recipe = self._recipe = make_recipe(spec, self._dataset.counts, sizing)
        buckets, samples = Buckets(self._training, assignment), 2 * len(self._training)
        frequency = assignment.by_row(self.degrees + 1) - 1  # which leaves padding negative
        passes = (spec.epochs or 1) * len(self._dataset.triples) * (1 + recipe.reciprocal) / samples
        sweeps, blocks = math.ceil(passes), sizing.partitions**2
        batches = samples * passes / sweeps / blocks / recipe.entity_contest.all_queries
        per_step = (
            _BATCHES_BETWEEN_EXCHANGES if sizing.devices > 1 else _BATCHES_PER_STEP[device.kind]
        )
        steps = math.ceil(max(batches / per_step, min(batches, _FEWEST_STEPS / sweeps / blocks)))
        lesson = Lesson(recipe, spec.optimizer, buckets, passes / sweeps, steps, spec.seed)

        valid = self._splits.get("valid")
        if valid and len(valid.triples):
            sample = Split(_sample(valid.triples, _VALIDATION_TRIPLES))
            self._validation = Validation(
                lambda tables: self._rank(tables, sample)["mrr"], spec.evaluate.patience
            )
        moving = {"entity": np.ones(len(self.degrees)), "relation": np.ones(recipe.relations)}
        start = None
        if warm := site.warm_start:
            relations = warm.match("relations", self._dataset.relation_ids)
            moving = {"entity": warm.moving(warm.nodes), "relation": warm.moving(relations)}
            start = partial(newcomers.start, warm.nodes, relations, self._training, recipe)
        fixed = {
            "entity": {
                "damping": assignment.by_row(moving["entity"].astype(np.float32)),
                "frequency": (frequency / samples).astype(np.float32),
            },
            "relation": {
                "damping": np.resize(moving["relation"], recipe.relation_rows).astype(np.float32)
            },
        }
        untrained = math.log(len(self.degrees) + 1) + recipe.margin
        untrained += recipe.relation_weight * math.log(recipe.relation_rows)
        return Course(
            inputs={"triples": buckets.triples},
            fixed_columns=fixed,
            wanted=np.ones((sizing.partitions,) * 2, bool),
            sweeps=sweeps,
            steps_per_block=steps,
            stepper=partial(KnowledgeStepper, lesson),
            hopeless_loss=10 * (untrained + 1),
            regroup=True,
            referee=self._validation,
            start=start,
        )

    def _rank(self, tables: Mapping[str, HostTable], split: Split) -> dict[str, float]:
        if self._ranker is None:
            asked = [split.triples for split in self._splits.values()]
            known = KnownAnswers([self._training, *asked], np.vstack(asked), self._recipe.relations)
            self._ranker = Ranker(*self._lender, self._recipe, known)
        return self._ranker.metrics(tables, split)

    def evaluations(self, tables: Mapping[str, HostTable]) -> dict[str, Evaluation]:
        return {name: partial(self._evaluate, tables, name) for name in self._splits}

    def _evaluate(
        self, tables: Mapping[str, HostTable], name: str, warn: Callable[[str], None]
    ) -> dict[str, float]:
        split = self._splits[name]
        if not len(split.triples):
            raise EvaluationError(
                "no triple can be held out, because each is needed for an entity or a relation "
                "to stay in training. Ranking needs a denser graph"
                if name == "holdout"
                else "every triple names an entity or a relation that the dataset lacks"
            )
        if split.unknown:
            warn(f"{split.unknown:,} triples of `{name}` have unknown names, and count as misses.")
        metrics = {"unknown_triples": float(split.unknown)}
        if len(split.triples) > MAX_RANKED_TRIPLES:
            warn(f"Ranking used a sample of {MAX_RANKED_TRIPLES:,} triples of `{name}`.")
            unknown = round(split.unknown * MAX_RANKED_TRIPLES / len(split.triples))
            split = Split(_sample(split.triples, MAX_RANKED_TRIPLES), unknown)
        metrics |= self._rank(tables, split)
        if name != "valid":
            return metrics
        assert self._validation is not None and self._spec.epochs is not None
        best_epoch = {"best_epoch": self._validation.best_fraction * self._spec.epochs}
        return {f"valid_{key}": value for key, value in metrics.items()} | best_epoch

    def exports(self, tables: Mapping[str, HostTable]) -> list[Export]:
        declared = replace(tables["relation"].declared, rows=self._recipe.relations)
        halves = np.vsplit(with_inverses(tables["relation"], self._recipe), 2)
        forward, inverse = (HostTable(declared, {"values": half}) for half in halves)
        return [
            Export("embeddings", self._dataset.ids, {"vector": tables["entity"]}),
            Export(
                "relations",
                self._dataset.relation_ids,
                {"vector": forward, "inverse_vector": inverse},
            ),
        ]


def _sample(triples: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(triples)[:count]
