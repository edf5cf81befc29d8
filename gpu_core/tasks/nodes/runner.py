"""Running a node model."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from gpu_core.data.datasets import Graph, Labels
from gpu_core.data.readers.build import build_graph
from gpu_core.engine.context import TaskContext
from gpu_core.engine.training import train
from gpu_core.engine.workspace import Workspace
from gpu_core.ops.adjacency import Adjacency, adjacency_of
from gpu_core.ops.seeds import random_key
from gpu_core.results.artifacts import Export
from gpu_core.spec.errors import EvaluationError
from gpu_core.spec.spec import Spec, resolved
from gpu_core.tasks.nodes import warm_start
from gpu_core.tasks.nodes.classification import classify, cross_validate, training_labels
from gpu_core.tasks.nodes.footprint import CONTEXT, VERTEX
from gpu_core.tasks.nodes.links import LinkEvaluator
from gpu_core.tasks.nodes.params import NodeParams
from gpu_core.tasks.nodes.setup import set_up
from gpu_core.tasks.nodes.splits import Split, hold_out, translate
from gpu_core.tasks.nodes.tuning import TUNING
from gpu_core.tasks.runner import Inputs, Outputs, TinyJob, tiny_graph, validation_size


class NodeRunner:
    def __init__(self, spec: Spec[NodeParams], inputs: Inputs) -> None:
        graph = inputs.dataset
        assert isinstance(graph, Graph)
        self._spec, self._graph, self._inputs = spec, graph, inputs
        self._training = adjacency_of(graph)
        self._splits = {
            name: translate(other, graph)
            for name, other in inputs.evaluation.items()
            if isinstance(other, Graph)
        }
        if spec.evaluate.holdout:
            count = math.ceil(spec.evaluate.holdout * graph.num_edges)
            rest, held = hold_out(self._training, graph.directed, count, random_key(spec.seed))
            self._training, self._splits["holdout"] = rest, Split(held)

    def tiny_job(self) -> TinyJob:
        return TinyJob(tiny_graph(self._graph.directed, self._graph.weights is not None))

    def for_trials(self, metric: str) -> Inputs:
        graph, warm, evaluation = self._graph, self._inputs.warm_start, self._inputs.evaluation
        held = len(self._splits["holdout"].edges) if "holdout" in self._splits else 0
        graph = _with_edges(graph, self._training, graph.num_edges - held)
        if metric in TUNING.label_metrics:
            labels, share = evaluation["labels"], self._spec.evaluate.train_share
            assert isinstance(labels, Labels)
            return Inputs(graph, {"labels": training_labels(graph.ids, labels, share)}, warm)
        if "valid" in self._splits:
            edges = self._splits["valid"].edges
        else:
            count, key = validation_size(graph.num_edges), random_key(self._spec.seed, 1)
            rest, edges = hold_out(self._training, graph.directed, count, key)
            graph = _with_edges(graph, rest, graph.num_edges - len(edges))
        if not len(edges):
            raise EvaluationError(
                "there are no edges for that. Give `evaluate.labels`, or in `evaluate.valid` some "
                "edges between nodes of the dataset"
            )
        return Inputs(
            graph,
            {"valid": build_graph(graph.ids, edges[:, 0], edges[:, 1], None, graph.directed)},
            warm,
        )

    def run(self, context: TaskContext) -> Outputs:
        spec, warm, ids = self._spec, self._inputs.warm_start, self._graph.ids
        graph = (self._training, self._graph.directed)
        pairs = resolved(spec.epochs) * self._graph.num_edges
        initialize = partial(warm_start.initialize, warm, *graph, pairs) if warm else None
        with Workspace(context, np.diff(self._training.offsets)) as workspace:
            setup = partial(set_up, spec, *graph, pairs, workspace, warm)
            samples = train(spec, workspace, setup, initialize)
        vertex = workspace.tables[VERTEX]
        contexts = vertex if spec.params.first_order else workspace.tables[CONTEXT]
        exports = [
            Export("embeddings", ids, {"vector": vertex}),
            Export("context", ids, {"vector": contexts}),
        ]

        power = spec.params.negative_power
        links = LinkEvaluator(self._graph, self._training, self._splits, power, vertex, contexts)
        evaluations = links.evaluations()
        scores: Callable[[str], np.ndarray] = links.validation_scores
        if isinstance(labels := self._inputs.evaluation.get("labels"), Labels):
            split = (spec.evaluate.train_share, self._inputs.tuned)
            evaluations = {"labels": partial(classify, vertex, ids, labels, *split), **evaluations}
            scores = partial(cross_validate, vertex, ids, labels)
        return Outputs(exports, evaluations=evaluations, samples=samples, validation_scores=scores)


def _with_edges(graph: Graph, edges: Adjacency, count: int) -> Graph:
    weights = None if graph.weights is None else edges.weights
    return Graph(graph.ids, edges.offsets, edges.neighbors, weights, graph.directed, count)
