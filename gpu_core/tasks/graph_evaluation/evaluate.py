"""The metrics of a model of a graph: on labels, and on the links of its splits.

Links give the AUC of a split's edges against random pairs, and their filtered ranks.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.data.readers.build import build_graph, undirected
from gpu_core.devices.cpu.threads import kernel
from gpu_core.ops.adjacency import Adjacency, adjacency_of, find_edge, in_degrees
from gpu_core.results.links import links_from
from gpu_core.results.model import Model
from gpu_core.spec.config import Config
from gpu_core.spec.errors import EvaluationError, Warn
from gpu_core.tasks.graph_evaluation import ranking
from gpu_core.tasks.graph_evaluation.classification import (
    cross_validate,
    training_labels,
)
from gpu_core.tasks.graph_evaluation.footprint import MAX_SCORED_EDGES
from gpu_core.tasks.graph_evaluation.labels import predict_and_score
from gpu_core.tasks.graph_evaluation.ranker.lists import ListRanker
from gpu_core.tasks.graph_evaluation.ranker.score import LinkRanker
from gpu_core.tasks.graph_evaluation.ranker.shortlists import Rules
from gpu_core.tasks.graph_evaluation.resource_allocation import rank_by_allocation
from gpu_core.tasks.graph_evaluation.score import GraphScorer, find_sides
from gpu_core.tasks.runner import Evaluation, Outputs, Split, TaskData, scores_of_ranks
from gpu_core.tasks.task import MAX_VALIDATION_EDGES

_FEWEST_RANDOM_PAIRS = 10_000
_RANKER_SAMPLE = 4000  # an AUC's most edges and its pairs, as paths are counted from each end


def graph_outputs(spec: Config[Any], data: TaskData, model: Model, samples: int = 0) -> Outputs:
    links = LinkEvaluator(model, data)
    if data.labels is None:
        return Outputs(model, links.evaluations(), samples, links.validation_scores)
    examples = (model.vectors, data.dataset.ids, data.labels)
    scores = partial(predict_and_score, spec, data, model)
    evaluations: dict[str, Evaluation] = {"labels": scores, **links.evaluations()}
    return Outputs(model, evaluations, samples, partial(cross_validate, *examples))


def with_training_labels(spec: Config[Any], data: TaskData) -> TaskData:
    """The data for trials, which see only the labels that the classifier learns from."""
    assert data.labels is not None
    labels = training_labels(data.dataset.ids, data.labels, spec.evaluate.share_learned_from)
    return replace(data, labels=labels, test_labels=None, is_trial=True)


class LinkEvaluator:
    def __init__(self, model: Model, data: TaskData) -> None:
        self._scorer, self._splits = cast(GraphScorer, model.scorer), data.splits
        self._training, self._whole = (
            cast(Graph, data.dataset),
            cast(Graph, data.whole or data.dataset),
        )

    def evaluations(self) -> dict[str, Evaluation]:
        return {name: partial(self._evaluate, name) for name in self._splits}

    def validation_scores(self, metric: str) -> np.ndarray:
        links = _thinned(self._splits["valid"].links, MAX_VALIDATION_EDGES)
        exclusions = self._exclusions(links)
        if metric == "auc":
            return self._aucs(links, exclusions)
        return scores_of_ranks(self._ranks(self._queries(links), exclusions), metric)

    def _exclusions(self, links: np.ndarray) -> ranking.Exclusions:
        sides = find_sides(self._whole, links[:, ::2])
        graphs = adjacency_of(self._training), adjacency_of(self._whole), self._given
        return ranking.Exclusions(*graphs, sides)

    @property
    def _ranker(self) -> LinkRanker | None:
        return self._scorer.ranker

    def _ranks(self, queries: np.ndarray, exclusions: ranking.Exclusions) -> np.ndarray:
        """Each target's rank in the ranker's list, after which the vectors' order goes on."""
        depth = self._ranker.depth(1) if self._ranker else 0
        ranks, by_vectors = ranking.rank_by_scorer(queries, exclusions, self._scorer, depth)
        if not self._ranker:
            return ranks
        sources, owners = np.unique(queries[:, 0], return_inverse=True)
        rules = Rules.for_new_links(self._ranker.signals, exclusions.sides, sources)
        lists = ListRanker(self._ranker).lists(sources, by_vectors, rules, 2 * depth)
        ranking.rank_in_lists(queries, owners, lists, exclusions, ranks)
        return ranks

    def _both_ways(self, links: np.ndarray) -> np.ndarray:
        return links if self._whole.directed else np.concatenate([links, links[:, ::-1]])

    def _queries(self, links: np.ndarray) -> np.ndarray:
        return ranking.affordable(self._both_ways(links), *self._scorer.targets.shape)

    def _evaluate(self, name: str, warn: Warn) -> dict[str, float]:
        split = self._splits[name]
        links = _thinned(split.links, _RANKER_SAMPLE if self._ranker else MAX_SCORED_EDGES)
        if len(split.links) > MAX_SCORED_EDGES:
            warn(f"The AUC used a sample of {len(links):,} edges of `{name}`.")
        exclusions = self._exclusions(links)
        auc = float(self._aucs(links, exclusions).mean())
        links = _thinned(split.links, MAX_SCORED_EDGES)
        ways, queries = 1 if self._whole.directed else 2, self._queries(links)
        if len(queries) < ways * len(split.links):
            warn(
                f"`mrr` and `hits_at_10` used a sample of {len(queries):,} of the "
                f"{ways * len(split.links):,} rankings of `{name}`."
            )
        ranks = self._ranks(queries, exclusions)
        known = len(split.links) / (len(split.links) + len(split.unknown))
        metrics = {
            "auc": auc,
            "mrr": known * float(np.mean(1 / ranks)),
            "hits_at_10": known * float(np.mean(ranks <= 10)),
            "baseline_mrr": self._baseline(split, queries, exclusions),
        }
        return metrics if name == "holdout" else metrics | {"unknown_edges": len(split.unknown)}

    def _baseline(self, split: Split, queries: np.ndarray, exclusions: ranking.Exclusions) -> float:
        """The `mrr` of the better simple rule: the target's degree, or resource allocation."""
        training, total = exclusions.training, len(split.links) + len(split.unknown)
        degrees = in_degrees(training) if self._whole.directed else np.diff(training.offsets)
        ranks = ranking.rank_by_biases(queries, exclusions, degrees.astype(np.float32))
        from_strangers = _stranger_gains(self._both_ways(split.unknown), degrees, exclusions.sides)
        gains = len(split.links) * np.mean(1 / ranks) + from_strangers / (2 - self._whole.directed)
        if not exclusions.sides.any():  # across two sides, nodes have no common neighbours
            graph = self._ranker.signals.undirected if self._ranker else undirected(self._training)
            ranks = rank_by_allocation(queries, exclusions, adjacency_of(graph))
            gains = max(gains, len(split.links) * np.mean(1 / ranks))
        return float(gains / total)

    @cached_property
    def _given(self) -> Adjacency:
        """The edges of `valid` and `test`, which the dataset lacks but which are just as true."""
        splits = [split for name, split in self._splits.items() if name != "holdout"]
        given = [part for split in splits for part in (split.links, split.seen)]
        if not given:
            return adjacency_of(self._whole)
        (sources, _, targets), graph = np.concatenate(given).T, self._whole
        return adjacency_of(build_graph(graph.ids, sources, targets, None, graph.directed))

    def _aucs(self, links: np.ndarray, exclusions: ranking.Exclusions) -> np.ndarray:
        """The share of random unlinked pairs that each edge outscores."""
        count = _RANKER_SAMPLE if self._ranker else max(len(links), _FEWEST_RANDOM_PAIRS)
        others = _random_pairs(exclusions.sides, count)
        known = _linked(exclusions.dataset, others) | _linked(exclusions.splits, others)
        others = others[~known & (others[:, 0] != others[:, 1])]
        if not len(others):
            raise EvaluationError(
                "nearly all pairs of nodes that could be linked are, so there is nothing to predict"
            )
        scores = self._scores(np.concatenate([links, links_from(others[:, 0], 0, others[:, 1])]))
        true, false = scores[: len(links)], np.sort(scores[len(links) :])
        beaten = np.searchsorted(false, true, "left") + np.searchsorted(false, true, "right")
        return beaten / (2 * len(false))

    def _scores(self, links: np.ndarray) -> np.ndarray:
        """An undirected edge has the mean of its two directions."""
        score = (ListRanker(self._ranker) if self._ranker else self._scorer).of_links
        return score(self._both_ways(links)).reshape(-1, len(links)).mean(axis=0)


def _thinned(links: np.ndarray, most: int) -> np.ndarray:
    return links[:: -(-len(links) // most)]


def _stranger_gains(links: np.ndarray, degrees: np.ndarray, sides: np.ndarray) -> float:
    """The summed reciprocal ranks, by degree, of the known targets of unknown sources.

    A model has no answer for such a source, but the simple rule has.
    """
    sources, _, targets = links[(links[:, 0] >= len(degrees)) & (links[:, 2] < len(degrees))].T
    own, halves = degrees[targets].astype(np.int64), np.zeros(len(targets))

    def rivals(pool: np.ndarray, keys: np.ndarray, ends: np.ndarray | int) -> np.ndarray:
        """Twice the number in the sorted `pool` above `keys` and before `ends`, plus the ties."""
        return 2 * ends - np.searchsorted(pool, keys) - np.searchsorted(pool, keys, "right")

    for side in np.unique(sides[targets]):
        here, pool = sides[targets] == side, np.sort(degrees[sides != -side] if side else degrees)
        halves[here] = rivals(pool, own[here], len(pool))
    # A source's true targets, this one among them, do not count against each other.
    span = int(degrees.max()) + 1
    pool = np.sort(keys := sources.astype(np.int64) * span + own)
    halves -= rivals(pool, keys, np.searchsorted(pool, keys - own + span))
    return float(np.sum(1 / (1 + halves.clip(0) / 2)))


def _random_pairs(sides: np.ndarray, count: int) -> np.ndarray:
    """int32[count, 2], from one side to the other where there are sides."""
    random = np.random.default_rng(0)
    if not sides.any():
        return random.integers(len(sides), size=(count, 2), dtype=np.int32)
    ends = [random.choice(np.flatnonzero(sides == side), count) for side in (1, -1)]
    return np.stack(ends, axis=1, dtype=np.int32)


@kernel
def _linked(graph: Adjacency, pairs: np.ndarray) -> np.ndarray:
    linked = np.empty(len(pairs), np.bool_)
    for index, (source, target) in enumerate(pairs):
        linked[index] = find_edge(graph.offsets, graph.neighbors, source, target) >= 0
    return linked
