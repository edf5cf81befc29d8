"""Filtered ranking against all entities, in both directions (Bordes et al. 2013).

Entities stream from the host through the training buffers, so partitions make no difference.
"""

from collections.abc import Sequence

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.engine.contrastive.term import Batch
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.tasks.knowledge.config import KgeConfig
from gpu_core.tasks.knowledge.footprint import ENTITIES, RELATIONS, KnowledgeBuffers
from gpu_core.tasks.knowledge.kernels import open_kernels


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


class KnownAnswers:
    """Every true target of the queries that will be asked. They are not held against a model."""

    def __init__(self, true: Sequence[np.ndarray], asked: np.ndarray, relations: int) -> None:
        self._relations = relations
        sources = asked[:, [0, 2]]
        near = [t[np.isin(t[:, 0], sources) | np.isin(t[:, 2], sources)] for t in true]
        samples = both_ways(np.concatenate(near), relations)
        keys = self._keys(samples)
        order = np.argsort(keys)
        self._sorted_keys, self._targets = keys[order], samples[order, 2]

    def _keys(self, samples: np.ndarray) -> np.ndarray:
        return samples[:, 0].astype(np.int64) * (2 * self._relations) + samples[:, 1]

    def spans(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each sample's answers begin, and how many they are."""
        keys = self._keys(samples)
        begin = np.searchsorted(self._sorted_keys, keys)
        return begin, np.searchsorted(self._sorted_keys, keys, "right") - begin

    def of(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a sample's index and an answer to it."""
        begin, counts = self.spans(samples)
        owners = np.repeat(np.arange(len(samples)), counts)
        return owners, self._targets[
            np.arange(len(owners)) + (begin + counts - counts.cumsum())[owners]
        ]


class Ranker:
    _ANSWERS_AT_ONCE = 2**21

    def __init__(
        self, device: Device, work: KnowledgeBuffers[Array], config: KgeConfig, known: KnownAnswers
    ) -> None:
        self._device, self._work, self._config, self._known = device, work, config, known
        self._own = work.entity
        with device.active():
            self._kernels = open_kernels(device, work, config)

    def ranks(self, tables: Tables, triples: np.ndarray) -> np.ndarray:
        """triples[n, 3] -> ranks[2 n]: of the tails, then of the heads."""
        entities, config = tables[ENTITIES], self._config
        relations = with_inverses(tables[RELATIONS], config)
        samples = both_ways(triples, config.relations)
        biases = np.full(len(entities.values), -np.inf, np.float32)
        biases[entities.rows(slice(None))] = 0
        answers, ranks = self._known.spans(samples)[1].cumsum(), []
        first = 0
        with self._device.active():
            while first < len(samples):
                end = np.searchsorted(answers, answers[first] + self._ANSWERS_AT_ONCE)
                part = samples[first : min(end, first + config.entity_scores.all_queries)]
                queries = config.model.queries(entities.vectors(part[:, 0]), relations[part[:, 1]])
                ranks.append(self._rank(part, queries, entities, biases))
                first += len(part)
        return np.concatenate(ranks)

    def _rank(
        self, samples: np.ndarray, queries: np.ndarray, entities: HostTable, biases: np.ndarray
    ) -> np.ndarray:
        kernels, values = self._kernels, entities.values
        count, width = len(samples), self._config.entity_scores.candidates
        padded = np.pad(queries, ((0, 0), (0, values.shape[1] - queries.shape[1])))
        kernels.take_queries(self._stage(padded))

        def score(candidates: np.ndarray) -> None:
            kernels.take_candidates(
                "entity", self._stage(candidates), len(candidates), gather=False
            )
            kernels.score("entity", Batch(1, count))

        # Right answers take the same route as the others, so that equal vectors tie exactly.
        for first in range(0, count, width):
            right = values[entities.rows(samples[first : first + width, 2])]
            score(right)
            kernels.note_right_scores(len(right), first)

        owners, answers = self._known.of(samples)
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
