"""Running a recommender."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Interactions
from gpu_core.engine.context import TaskContext
from gpu_core.engine.tables import HostTable
from gpu_core.results.artifacts import Export
from gpu_core.spec.spec import Spec
from gpu_core.tasks.recommend.als.training import train_als
from gpu_core.tasks.recommend.evaluation import Evaluator, check_split
from gpu_core.tasks.recommend.matrix import matrix_of
from gpu_core.tasks.recommend.mf.training import train_mf
from gpu_core.tasks.recommend.params import AlsParams
from gpu_core.tasks.recommend.scorer import SEEN_ITEMS, SEEN_OFFSETS
from gpu_core.tasks.recommend.splits import hold_out
from gpu_core.tasks.recommend.warm_start import EarlierVectors
from gpu_core.tasks.runner import Inputs, Outputs, TinyJob

_VALIDATION_SHARE = 0.1


class RecommendRunner:
    def __init__(self, spec: Spec[Any], inputs: Inputs) -> None:
        assert isinstance(inputs.dataset, Interactions)
        self._spec, self._training, self._warm_start = spec, inputs.dataset, inputs.warm_start
        self._splits = {
            name: split
            for name, split in inputs.evaluation.items()
            if isinstance(split, Interactions)
        }
        self._whole = inputs.dataset
        if share := spec.evaluate.holdout:
            self._training, self._splits["holdout"] = hold_out(self._training, share, spec.seed)

    def tiny_job(self) -> TinyJob:
        ids, pairs = pa.nulls(2, pa.large_string()), np.arange(2, dtype=np.int32)
        small = (
            {} if isinstance(self._spec.params, AlsParams) else {"batch_size": 2, "negatives": 2}
        )
        return TinyJob(Interactions(ids, ids, np.arange(3), pairs), small)

    def for_trials(self, metric: str) -> Inputs:
        training, valid = self._training, self._splits.get("valid")
        if valid is None:
            training, valid = hold_out(training, _VALIDATION_SHARE, self._spec.seed + 1)
        check_split(valid, training)
        return Inputs(training, {"valid": valid}, self._warm_start)

    def run(self, context: TaskContext) -> Outputs:
        spec, training, warm = self._spec, self._training, self._warm_start
        train = train_als if isinstance(spec.params, AlsParams) else train_mf
        earlier = EarlierVectors(warm, training) if warm else None
        trained = train(spec, context, matrix_of(training, spec.params.confidence), earlier)
        items = trained.items.vectors(slice(len(training.ids)))
        evaluator = Evaluator(training, trained.users, items, context.devices[0], trained.search)
        return Outputs(
            [
                Export("embeddings", training.ids, {"vector": HostTable.of(items)}),
                Export("users", training.user_ids, {"vector": trained.users}),
            ],
            files={
                name: partial(np.save, arr=array, allow_pickle=False)
                for name, array in (
                    (SEEN_OFFSETS, self._whole.offsets),
                    (SEEN_ITEMS, self._whole.items),
                )
            },
            evaluations={
                name: partial(evaluator.metrics, name, split)
                for name, split in self._splits.items()
            },
            samples=trained.samples,
            validation_scores=lambda metric: evaluator.validation_scores(
                self._splits["valid"], metric
            ),
        )
