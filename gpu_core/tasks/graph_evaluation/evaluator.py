"""A job's labels and splits: what it may train on, what its trials see, and its metrics."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpu_core.data.datasets import Graph, Labels
from gpu_core.data.readers.build import build_graph
from gpu_core.engine.tables import HostTable
from gpu_core.ops.adjacency import Adjacency, adjacency_of
from gpu_core.ops.seeds import random_key
from gpu_core.spec.errors import EvaluationError
from gpu_core.spec.spec import Spec
from gpu_core.tasks.graph_evaluation import LABEL_METRICS
from gpu_core.tasks.graph_evaluation.classification import (
    classify,
    classify_fixed_split,
    cross_validate,
    training_labels,
)
from gpu_core.tasks.graph_evaluation.links import LinkEvaluator
from gpu_core.tasks.graph_evaluation.splits import Split, hold_out, translate
from gpu_core.tasks.runner import Evaluation, Inputs, validation_size


class GraphEvaluator:
    def __init__(self, spec: Spec[Any], inputs: Inputs) -> None:
        graph = inputs.dataset
        assert isinstance(graph, Graph)
        self._spec, self._graph, self._inputs = spec, graph, inputs
        self.training = adjacency_of(graph)
        """The graph without the edges of `holdout`."""

        self.splits = {
            name: translate(other, graph)
            for name, other in inputs.evaluation.items()
            if isinstance(other, Graph)
        }
        if spec.evaluate.holdout:
            count = math.ceil(spec.evaluate.holdout * graph.num_edges)
            rest, held = hold_out(self.training, graph.directed, count, random_key(spec.seed))
            self.training, self.splits["holdout"] = rest, Split(held)

    def for_trials(self, metric: str) -> Inputs:
        """As `TunableRunner` describes it."""
        graph, inputs, evaluate = self._graph, self._inputs, self._spec.evaluate
        held = len(self.splits["holdout"].edges) if "holdout" in self.splits else 0
        graph = _with_edges(graph, self.training, graph.num_edges - held)
        if metric in LABEL_METRICS:
            labels = inputs.evaluation["labels"]
            assert isinstance(labels, Labels)
            seen = training_labels(graph.ids, labels, evaluate.share_learned_from)
            return inputs._replace(dataset=graph, evaluation={"labels": seen})
        if "valid" in self.splits:
            edges = self.splits["valid"].edges
        else:
            count, key = validation_size(graph.num_edges), random_key(self._spec.seed, 1)
            rest, edges = hold_out(self.training, graph.directed, count, key)
            graph = _with_edges(graph, rest, graph.num_edges - len(edges))
        if not len(edges):
            raise EvaluationError(
                "there are no edges for that. Give `evaluate.labels`, or in `evaluate.valid` some "
                "edges between nodes of the dataset"
            )
        valid = build_graph(graph.ids, edges[:, 0], edges[:, 1], None, graph.directed)
        return inputs._replace(dataset=graph, evaluation={"valid": valid})

    def measures(
        self, vectors: HostTable, sources: HostTable, targets: HostTable, degree_power: float
    ) -> tuple[dict[str, Evaluation], Callable[[str], np.ndarray]]:
        """The `evaluations` and the `validation_scores` of `Outputs`.

        Labels are learnt from `vectors`. A link's score is the dot product of its rows in
        `sources` and `targets`, plus `degree_power` times the log of the target's degree.
        """
        graph, named = self._graph, self._inputs.evaluation
        links = LinkEvaluator(graph, self.training, self.splits, degree_power, sources, targets)
        if not isinstance(labels := named.get("labels"), Labels):
            return links.evaluations(), links.validation_scores
        examples = (vectors, graph.ids, labels)
        if isinstance(test := named.get("test_labels"), Labels):
            scores = partial(classify_fixed_split, *examples, test)
        else:
            share = self._spec.evaluate.train_share
            scores = partial(classify, *examples, share, self._inputs.tuned)
        return {"labels": scores, **links.evaluations()}, partial(cross_validate, *examples)


def _with_edges(graph: Graph, edges: Adjacency, count: int) -> Graph:
    weights = None if graph.weights is None else edges.weights
    return Graph(graph.ids, edges.offsets, edges.neighbors, weights, graph.directed, count)
