"""Filtered ranking against all entities, both ways (Bordes et al. 2013), and early stopping.

Entities stream from the host through the training buffers, so partitions make no difference.

While the learning rate falls, later vectors are usually the better ones, and a score that stands
still says little about the end. A check then counts against them only if it is clearly worse.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpu_core.data.datasets import Dataset
from gpu_core.devices.device import Array, Device
from gpu_core.engine.contrastive.term import Batch
from gpu_core.engine.stepper import CHECKS
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.workspace import Workspace
from gpu_core.planning.buffers import Column
from gpu_core.results.links import RELATION, KnownLinks, links_from
from gpu_core.results.model import Model
from gpu_core.results.scorer import Scorer
from gpu_core.spec.config import Config
from gpu_core.spec.errors import Warn
from gpu_core.tasks.knowledge.footprint import MAX_RANKED_TRIPLES, KgeConfig, KnowledgeBuffers
from gpu_core.tasks.knowledge.model import KnowledgeParams
from gpu_core.tasks.knowledge.step import open_kernels
from gpu_core.tasks.runner import Evaluation, Split, TaskData, scores_of_ranks
from gpu_core.tasks.task import MAX_VALIDATION_EDGES

_VALUES = Column("values")
_RECORD = np.dtype([(name, "<f8") for name in ("checks", "failures", "score", "fraction")])

_VALIDATION_TRIPLES = 3000
_RELATION_METRICS = "relation_metrics.parquet"


def both_ways(triples: np.ndarray, relations: int) -> np.ndarray:
    """Rows of (source, relation, target), where an inverse has its relation's number shifted."""
    return np.concatenate([triples, triples[:, ::-1] + np.array([0, relations, 0], np.int32)])


def with_inverses(table: HostTable, config: KgeConfig) -> np.ndarray:
    """All relations' vectors, then all of their inverses."""
    vectors = table.vectors(slice(None))
    return vectors if config.reciprocal else np.vstack([vectors, config.model.inverses(vectors)])


def gains(ranks: np.ndarray) -> dict[str, np.ndarray]:
    """What each rank adds to the metrics in which a miss counts as 0."""
    return {"mrr": 1 / ranks, **{f"hits_at_{k}": ranks <= k for k in (1, 3, 10)}}


def summarize(ranks: np.ndarray, unknown: int) -> dict[str, float]:
    """A triple with an unknown name is a miss both ways, and has no part in the mean rank."""
    total = len(ranks) + 2 * unknown
    means = {metric: float(values.sum() / total) for metric, values in gains(ranks).items()}
    return {"mr": float(ranks.mean()), **means}


class Questions:
    """Triples as queries: all their tails, and then all their heads."""

    def __init__(self, triples: np.ndarray, dataset: Dataset, further: np.ndarray) -> None:
        """The other true answers in `dataset` and `further` are not held against a model."""
        heads, relations, tails = triples.T
        self.asked = np.vstack([links_from(heads, relations, 0), links_from(tails, relations, 1)])
        self.right = np.concatenate([tails, heads])
        self.known = KnownLinks(dataset, self.asked, further)


class Ranker:
    """Counts the entities that beat each right answer, with the kernels that training uses."""

    _ANSWERS_AT_ONCE = 2**21

    def __init__(self, device: Device, work: KnowledgeBuffers[Array], config: KgeConfig) -> None:
        self._device, self._work, self._config, self._own = device, work, config, work.entity
        with device.active():
            self._kernels = open_kernels(device, work, config)

    def ranks(self, scorer: Scorer, questions: Questions) -> np.ndarray:
        entities = scorer.targets
        biases = np.full(len(entities.values), -np.inf, np.float32)
        biases[entities.rows(slice(None))] = 0
        answers, ranks, first = questions.known.sizes.cumsum(), [], 0
        with self._device.active():
            while first < len(answers):
                end = int(np.searchsorted(answers, answers[first] + self._ANSWERS_AT_ONCE))
                part = slice(first, min(end, first + self._config.entity_scores.all_queries))
                queries, known = scorer.queries(questions.asked[part]), questions.known.pairs(part)
                ranks.append(self._rank(queries, questions.right[part], known, entities, biases))
                first = part.stop
        return np.concatenate(ranks)

    def _rank(
        self,
        queries: np.ndarray,
        targets: np.ndarray,
        known: np.ndarray,
        entities: HostTable,
        biases: np.ndarray,
    ) -> np.ndarray:
        kernels, values = self._kernels, entities.values
        count, width = len(queries), self._config.entity_scores.candidates
        padded = np.pad(queries, ((0, 0), (0, values.shape[1] - queries.shape[1])))
        kernels.take_queries(self._stage(padded))

        def score(candidates: np.ndarray) -> None:
            kernels.take_candidates(
                "entity", self._stage(candidates), len(candidates), gather=False
            )
            kernels.score("entity", Batch(1, count))

        # Right answers take the same route as the others, so that equal vectors tie exactly.
        for first in range(0, count, width):
            right = values[entities.rows(targets[first : first + width])]
            score(right)
            kernels.note_right_scores(len(right), first)

        owners, answers = known.T
        rows = np.asarray(entities.rows(answers), np.int64)
        order = np.argsort(rows // width, kind="stable")
        places = (owners * width + rows % width)[order]
        bounds = np.searchsorted(rows[order] // width, np.arange(len(values) // width + 2))
        self._device.clear(self._work.ranking.beaten_by)
        for number, first in enumerate(range(0, len(values), width)):
            score(values[first : first + width])
            own_biases = np.full(width, -np.inf, np.float32)
            own_biases[: len(values) - first] = biases[first : first + width]
            self._device.compute.copy(self._own.biases[:width], own_biases)
            kernels.count_better(count, places[bounds[number] : bounds[number + 1]])
        return 1 + self._device.read(self._work.ranking.beaten_by[:count])

    def _stage(self, rows: np.ndarray) -> np.ndarray:
        staged = self._own.gradients[: len(rows)]
        self._device.compute.copy(staged, rows)
        return staged


class ValidationStopping:
    def __init__(
        self, measure: Callable[[Tables], np.ndarray], patience: int, rate_falls: bool
    ) -> None:
        """`measure` gives a score for each validation query."""
        self._measure, self._patience, self._rate_falls = measure, patience, rate_falls
        self.latest_score = 0.0
        self._record = np.zeros(1, _RECORD)
        self._best: dict[str, np.ndarray] = {}

    @property
    def best_fraction(self) -> float:
        return float(self._record["fraction"][0])

    def state(self, tables: Tables) -> Tables:
        record = HostTable(self._record, 1, 1, columns={_VALUES: self._record})
        return {"validation": record} | {
            f"best_{name}": replace(table, columns={_VALUES: self._best_of(name, table)})
            for name, table in tables.items()
        }

    def _best_of(self, name: str, table: HostTable) -> np.ndarray:
        if name not in self._best:
            self._best[name] = np.zeros(table.values.shape, table.values.dtype)
        return self._best[name]

    def is_due(self, fraction: float) -> bool:
        return bool(int(fraction * CHECKS) > self._record["checks"][0])

    def validate(self, tables: Tables, fraction: float) -> bool:
        record, scores = self._record[0], self._measure(tables)
        score, noise = scores.mean(), scores.std() / len(scores) ** 0.5 if self._rate_falls else 0
        self.latest_score = float(score)
        shortfall = record["score"] - score if record["checks"] else -np.inf
        keeps, fails = shortfall < noise, shortfall >= 2 * noise
        record["checks"] = int(fraction * CHECKS)
        record["failures"] = record["failures"] + 1 if fails else 0
        record["score"] = max(record["score"], score)
        finished = bool(fraction == 1 or record["failures"] >= self._patience)
        if keeps:
            record["fraction"] = fraction
        for name, table in tables.items():
            if finished and not keeps:
                np.copyto(table.values, self._best_of(name, table))
            elif keeps and not finished:
                np.copyto(self._best_of(name, table), table.values)
        return finished


class TripleEvaluator:
    def __init__(
        self,
        spec: Config[KnowledgeParams],
        data: TaskData,
        ranker: Callable[[], Ranker],
        model_of: Callable[[Tables], Model],
        workspace: Workspace,
    ) -> None:
        self._spec, self._data, self._splits = spec, data, data.splits
        self._ranker = cache(ranker)
        self.reports: dict[str, bytes] = {}
        self.early_stopping: ValidationStopping | None = None
        # A refit that stopped early could keep vectors that have barely seen the holdout.
        if "valid" in self._splits and not data.first_run:
            questions = self._for_validation(_VALIDATION_TRIPLES)

            def scores(whole: Tables) -> np.ndarray:
                return 1 / self._ranker().ranks(model_of(whole).scorer, questions)

            self.early_stopping = ValidationStopping(
                lambda _: workspace.measure(scores),
                spec.evaluate.patience,
                rate_falls=spec.optimizer.schedule != "constant",
            )

    def _for_validation(self, count: int) -> Questions:
        """Questions from `valid`. They know nothing of the test set, which must sway no choice."""
        valid = self._splits["valid"]
        true = np.concatenate([valid.links, valid.seen])
        return Questions(_sample(valid.links, count), self._data.dataset, true)

    def evaluations(self, model: Model) -> dict[str, Evaluation]:
        return {name: partial(self._evaluate, model, name) for name in self._splits}

    def validation_scores(self, model: Model, metric: str) -> np.ndarray:
        ranks = self._ranker().ranks(model.scorer, self._for_validation(MAX_VALIDATION_EDGES))
        return scores_of_ranks(ranks, metric)

    def _evaluate(self, model: Model, name: str, warn: Warn) -> dict[str, float]:
        split = self._splits[name]
        metrics = {"unknown_triples": float(len(split.unknown))}
        if len(split.links) > MAX_RANKED_TRIPLES:
            warn(f"Ranking used a sample of {MAX_RANKED_TRIPLES:,} triples of `{name}`.")
            missed = round(len(split.unknown) * MAX_RANKED_TRIPLES / len(split.links))
            split = split._replace(
                links=_sample(split.links, MAX_RANKED_TRIPLES),
                unknown=_sample(split.unknown, missed),
            )
        true = np.vstack([part for it in self._splits.values() for part in (it.links, it.seen)])
        questions = Questions(split.links, self._data.dataset, true)
        ranks = self._ranker().ranks(model.scorer, questions)
        if name != "valid" or len(self._splits) == 1:
            self.reports[_RELATION_METRICS] = _relation_metrics(split, ranks)
        metrics |= summarize(ranks, len(split.unknown))
        if self.early_stopping is None:
            return metrics
        return metrics | {"best_epoch": self.early_stopping.best_fraction * self._spec.epochs}


def _sample(triples: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(triples)[:count]


def _relation_metrics(split: Split, ranks: np.ndarray) -> bytes:
    """A Parquet table whose rows, weighted by `count`, average to the job's metrics."""
    assert split.relation_ids is not None
    relations = np.concatenate([split.links[:, RELATION], split.unknown[:, RELATION]])
    present, groups, totals = np.unique(relations, return_inverse=True, return_counts=True)
    tables = []
    for direction, own in zip(("tail", "head"), np.split(ranks, 2), strict=True):
        columns = {
            "relation": split.relation_ids.take(present).cast(pa.string()),
            "direction": pa.repeat(direction, len(present)),
            "count": totals,
        }
        for metric, values in gains(own).items():
            columns[metric] = np.bincount(groups[: len(own)], values, len(present)) / totals
        tables.append(pa.table(columns))
    order = [("count", "descending"), ("relation", "ascending")]
    pq.write_table(
        pa.concat_tables(tables).sort_by(order), file := BytesIO(), data_page_version="1.0"
    )
    return file.getvalue()
