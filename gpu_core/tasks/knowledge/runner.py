"""Running a knowledge-graph model."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Triples
from gpu_core.engine.context import TaskContext
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.training import train
from gpu_core.engine.workspace import Workspace
from gpu_core.results.artifacts import Export
from gpu_core.spec.errors import EvaluationError
from gpu_core.spec.spec import Spec
from gpu_core.tasks.knowledge import warm_start
from gpu_core.tasks.knowledge.config import KgeConfig, make_config
from gpu_core.tasks.knowledge.evaluation import Evaluator
from gpu_core.tasks.knowledge.footprint import ENTITIES, RELATIONS
from gpu_core.tasks.knowledge.params import KnowledgeParams
from gpu_core.tasks.knowledge.ranking import with_inverses
from gpu_core.tasks.knowledge.setup import degrees_of, set_up
from gpu_core.tasks.knowledge.splits import hold_out, translate
from gpu_core.tasks.runner import Inputs, Outputs, TinyJob, validation_size


class KnowledgeRunner:
    def __init__(self, spec: Spec[KnowledgeParams], inputs: Inputs) -> None:
        dataset = inputs.dataset
        assert isinstance(dataset, Triples)
        self._spec, self._whole, self._training = spec, dataset, dataset
        self._warm_start = inputs.warm_start
        self._splits = {
            name: translate(other, dataset)
            for name, other in inputs.evaluation.items()
            if isinstance(other, Triples)
        }
        if spec.evaluate.holdout:
            count = math.ceil(spec.evaluate.holdout * len(dataset.triples))
            rest, self._splits["holdout"] = hold_out(dataset.triples, count, spec.seed)
            self._training = replace(dataset, triples=rest)

    def tiny_job(self) -> TinyJob:
        ids = pa.nulls(2, pa.large_string())
        triples = Triples(ids, ids[:1], np.array([[0, 0, 1]], np.int32))
        return TinyJob(triples, {"batch_size": 2, "negatives": 2})

    def for_trials(self, metric: str) -> Inputs:
        training, valid = self._training, self._splits.get("valid")
        if valid is None:
            count = validation_size(len(training.triples))
            rest, valid = hold_out(training.triples, count, self._spec.seed + 1)
            training = replace(training, triples=rest)
        if not len(valid.triples):
            raise EvaluationError(
                "there are no triples for that. Give `evaluate.valid` some whose entities and "
                "relations are in the dataset"
            )
        return Inputs(
            training, {"valid": replace(training, triples=valid.triples)}, self._warm_start
        )

    def run(self, context: TaskContext) -> Outputs:
        spec, whole, training, warm = self._spec, self._whole, self._training, self._warm_start
        config = make_config(spec, whole.counts, context.footprint.choices)
        initialize = partial(warm_start.initialize, warm, training, config) if warm else None
        with Workspace(context, degrees_of(training)) as workspace:
            evaluator = Evaluator(spec, training.triples, self._splits, config, workspace)
            stopping = evaluator.early_stopping
            setup = partial(set_up, spec, whole, training, config, workspace, warm, stopping)
            samples = train(spec, workspace, setup, initialize)
        tables = workspace.tables
        evaluations = evaluator.evaluations(tables)
        return Outputs(
            self._exports(config, tables),
            files=evaluator.files(whole.relation_ids),
            evaluations=evaluations,
            samples=samples,
            validation_scores=partial(evaluator.validation_scores, tables),
        )

    def _exports(self, config: KgeConfig, tables: Tables) -> list[Export]:
        forward, inverse = map(HostTable.of, np.vsplit(with_inverses(tables[RELATIONS], config), 2))
        relations = {"vector": forward, "inverse_vector": inverse}
        return [
            Export("embeddings", self._whole.ids, {"vector": tables[ENTITIES]}),
            Export("relations", self._whole.relation_ids, relations),
        ]
