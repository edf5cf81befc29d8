"""The knowledge-graph models as a task of the solver."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset, Triples
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.spec.spec import Spec
from gpu_core.tasks.base import Course, Export, Finish, Site, Toy
from gpu_core.tasks.knowledge.course import degrees_of, plan_course
from gpu_core.tasks.knowledge.evaluation import Evaluator
from gpu_core.tasks.knowledge.ranking import with_inverses
from gpu_core.tasks.knowledge.recipe import Recipe, make_recipe
from gpu_core.tasks.knowledge.splits import hold_out, translate


class KnowledgeRunner:
    def __init__(self, spec: Spec, dataset: Dataset, named: Mapping[str, Dataset]) -> None:
        assert isinstance(dataset, Triples)
        self._spec, self._whole, self._training = spec, dataset, dataset
        self._splits = {
            name: translate(other, dataset)
            for name, other in named.items()
            if isinstance(other, Triples)
        }
        if spec.evaluate.holdout:
            count = math.ceil(spec.evaluate.holdout * len(dataset.triples))
            rest, self._splits["holdout"] = hold_out(dataset.triples, count, spec.seed)
            self._training = replace(dataset, triples=rest)
        self.degrees = degrees_of(self._training)

    def toy(self) -> Toy:
        ids = pa.nulls(2, pa.large_string())
        triples = Triples(ids, ids[:1], np.array([[0, 0, 1]], np.int32))
        return Toy(triples, {"batch_size": 2, "negatives": 2})

    def prepare(self, site: Site) -> tuple[Course, Finish]:
        recipe = make_recipe(self._spec, self._whole.counts, site.footprint.sizing)
        course = plan_course(self._spec, self._whole, self._training, recipe, site)
        evaluator = Evaluator(self._spec, self._training.triples, self._splits, recipe, site)
        finish = Finish(evaluator.evaluations, partial(self._exports, recipe))
        return replace(course, referee=evaluator.validation), finish

    def _exports(self, recipe: Recipe, tables: Tables) -> list[Export]:
        declared = replace(tables["relation"].declared, rows=recipe.relations)
        halves = np.vsplit(with_inverses(tables["relation"], recipe), 2)
        forward, inverse = (HostTable(declared, {"values": half}) for half in halves)
        relations = {"vector": forward, "inverse_vector": inverse}
        return [
            Export("embeddings", self._whole.ids, {"vector": tables["entity"]}),
            Export("relations", self._whole.relation_ids, relations),
        ]
