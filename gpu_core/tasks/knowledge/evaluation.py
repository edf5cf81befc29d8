"""Ranking a job's splits: `valid` during training, and all of them after it."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from gpu_core.engine.tables import Tables
from gpu_core.engine.workspace import Workspace
from gpu_core.results.artifacts import Writer
from gpu_core.spec.errors import EvaluationError
from gpu_core.spec.spec import Spec
from gpu_core.tasks.knowledge import relation_metrics
from gpu_core.tasks.knowledge.config import KgeConfig
from gpu_core.tasks.knowledge.early_stopping import ValidationStopping
from gpu_core.tasks.knowledge.footprint import MAX_RANKED_TRIPLES
from gpu_core.tasks.knowledge.params import KnowledgeParams
from gpu_core.tasks.knowledge.ranking import KnownAnswers, Ranker, summarize
from gpu_core.tasks.knowledge.splits import Split
from gpu_core.tasks.runner import Evaluation, Warn, scores_of_ranks
from gpu_core.tasks.task import MAX_VALIDATION_EDGES

_VALIDATION_TRIPLES = 3000


class Evaluator:
    def __init__(
        self,
        spec: Spec[KnowledgeParams],
        training: np.ndarray,
        splits: Mapping[str, Split],
        config: KgeConfig,
        workspace: Workspace,
    ) -> None:
        self._spec, self._training, self._splits = spec, training, splits
        self._config, self._workspace = config, workspace
        self._ranked: dict[str, tuple[Split, np.ndarray]] = {}
        self.early_stopping: ValidationStopping | None = None
        if (valid := splits.get("valid")) and len(valid.triples):
            measure = partial(self._reciprocal_ranks, _sample(valid.triples, _VALIDATION_TRIPLES))
            rate_falls = spec.optimizer.schedule != "constant"
            self.early_stopping = ValidationStopping(measure, spec.evaluate.patience, rate_falls)

    def _reciprocal_ranks(self, triples: np.ndarray, tables: Tables) -> np.ndarray:
        return 1 / self._validation_ranker.ranks(tables, triples)

    @cached_property
    def _validation_ranker(self) -> Ranker:
        """It does not know the test set, which must have no say in any choice."""
        return self._ranker_knowing([self._splits["valid"].triples])

    @cached_property
    def _ranker(self) -> Ranker:
        if list(self._splits) == ["valid"]:
            return self._validation_ranker
        vars(self).pop("_validation_ranker", None)  # the plan has room for one index
        return self._ranker_knowing([split.triples for split in self._splits.values()])

    def _ranker_knowing(self, asked: list[np.ndarray]) -> Ranker:
        known = KnownAnswers([self._training, *asked], np.vstack(asked), self._config.relations)
        device, buffers = self._workspace.devices[0], self._workspace.buffers[0]
        return Ranker(device, buffers.work, self._config, known)

    def evaluations(self, tables: Tables) -> dict[str, Evaluation]:
        return {name: partial(self._evaluate, tables, name) for name in self._splits}

    def validation_scores(self, tables: Tables, metric: str) -> np.ndarray:
        triples = _sample(self._splits["valid"].triples, MAX_VALIDATION_EDGES)
        return scores_of_ranks(self._validation_ranker.ranks(tables, triples), metric)

    def files(self, relation_ids: pa.Array) -> dict[str, Writer]:
        """They are written after the evaluations, and have no rows if the one they show failed."""
        if not self._splits:
            return {}
        name = next(name for name in ("test", "holdout", "valid") if name in self._splits)
        nothing = Split(np.empty((0, 3), np.int32)), np.empty(0)

        def write(file: BinaryIO) -> None:
            split, ranks = self._ranked.get(name, nothing)
            relation_metrics.write(relation_ids, split, ranks, file)

        return {relation_metrics.NAME: write}

    def _evaluate(self, tables: Tables, name: str, warn: Warn) -> dict[str, float]:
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
            share = MAX_RANKED_TRIPLES / len(split.triples)
            split = Split(_sample(split.triples, MAX_RANKED_TRIPLES), _thin(split.missed, share))
        ranks = self._ranker.ranks(tables, split.triples)
        self._ranked[name] = split, ranks
        metrics |= summarize(ranks, split.unknown)
        if name != "valid":
            return metrics
        assert self.early_stopping is not None and self._spec.epochs is not None
        best_epoch = {"best_epoch": self.early_stopping.best_fraction * self._spec.epochs}
        return {f"valid_{key}": value for key, value in metrics.items()} | best_epoch


def _thin(counts: Mapping[str, int], share: float) -> dict[str, int]:
    """That share of each count, rounded such that the total is right."""
    thinned = np.diff(np.round(np.cumsum([0, *counts.values()]) * share)).astype(int).tolist()
    return {name: count for name, count in zip(counts, thinned, strict=True) if count}


def _sample(triples: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(triples)[:count]
