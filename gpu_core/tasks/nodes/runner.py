"""Running a node model."""

import math
from functools import partial

import numpy as np

from gpu_core.data.datasets import Graph, Labels
from gpu_core.engine.context import TaskContext
from gpu_core.engine.tables import HostTable
from gpu_core.engine.training import train
from gpu_core.engine.workspace import Workspace
from gpu_core.ops.adjacency import adjacency_of
from gpu_core.ops.seeds import random_key
from gpu_core.results.artifacts import Export
from gpu_core.spec.spec import Spec, resolved
from gpu_core.tasks.nodes import warm_start
from gpu_core.tasks.nodes.classification import classify
from gpu_core.tasks.nodes.footprint import CONTEXT, VERTEX
from gpu_core.tasks.nodes.links import LinkEvaluator
from gpu_core.tasks.nodes.params import NodeParams
from gpu_core.tasks.nodes.setup import set_up
from gpu_core.tasks.nodes.splits import Split, hold_out, translate
from gpu_core.tasks.runner import Evaluation, Inputs, Outputs, TinyJob, tiny_graph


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

    def run(self, context: TaskContext) -> Outputs:
        spec, warm, graph = (
            self._spec,
            self._inputs.warm_start,
            (self._training, self._graph.directed),
        )
        pairs = resolved(spec.epochs) * self._graph.num_edges
        initialize = partial(warm_start.initialize, warm.nodes, *graph) if warm else None
        with Workspace(context, np.diff(self._training.offsets)) as workspace:
            setup = partial(set_up, spec, *graph, pairs, workspace, warm)
            samples = train(spec, workspace, setup, initialize)
        vertex = workspace.tables[VERTEX]
        contexts = vertex if spec.params.first_order else workspace.tables[CONTEXT]
        exports = [
            Export("embeddings", self._graph.ids, {"vector": vertex}),
            Export("context", self._graph.ids, {"vector": contexts}),
        ]
        return Outputs(exports, evaluations=self._evaluations(vertex, contexts), samples=samples)

    def _evaluations(self, vertex: HostTable, context: HostTable) -> dict[str, Evaluation]:
        wanted: dict[str, Evaluation] = {}
        if isinstance(labels := self._inputs.evaluation.get("labels"), Labels):
            share = self._spec.evaluate.train_share
            wanted["labels"] = partial(classify, vertex, self._graph.ids, labels, share)
        power = self._spec.params.negative_power
        links = LinkEvaluator(self._graph, self._training, self._splits, power, vertex, context)
        return wanted | links.evaluations()
