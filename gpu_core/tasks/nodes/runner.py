"""Running a node model."""

from functools import partial

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.engine.context import TaskContext
from gpu_core.engine.training import train
from gpu_core.engine.workspace import Workspace
from gpu_core.results.artifacts import Export
from gpu_core.spec.spec import Spec, resolved
from gpu_core.tasks.graph_evaluation.evaluator import GraphEvaluator
from gpu_core.tasks.nodes import warm_start
from gpu_core.tasks.nodes.footprint import CONTEXT, VERTEX
from gpu_core.tasks.nodes.params import NodeParams
from gpu_core.tasks.nodes.setup import set_up
from gpu_core.tasks.runner import Inputs, Outputs, TinyJob, tiny_graph


class NodeRunner:
    def __init__(self, spec: Spec[NodeParams], inputs: Inputs) -> None:
        assert isinstance(inputs.dataset, Graph)
        self._spec, self._graph, self._inputs = spec, inputs.dataset, inputs
        self._evaluator = GraphEvaluator(spec, inputs)

    def tiny_job(self) -> TinyJob:
        return TinyJob(tiny_graph(self._graph.directed, self._graph.weights is not None))

    def for_trials(self, metric: str) -> Inputs:
        return self._evaluator.for_trials(metric)

    def run(self, context: TaskContext) -> Outputs:
        spec, warm, ids = self._spec, self._inputs.warm_start, self._graph.ids
        graph = (self._evaluator.training, self._graph.directed)
        pairs = resolved(spec.epochs) * self._graph.num_edges
        initialize = partial(warm_start.initialize, warm, *graph, pairs) if warm else None
        with Workspace(context, np.diff(self._evaluator.training.offsets)) as workspace:
            setup = partial(set_up, spec, *graph, pairs, workspace, warm)
            samples = train(spec, workspace, setup, initialize)
        vertex = workspace.tables[VERTEX]
        contexts = vertex if spec.params.first_order else workspace.tables[CONTEXT]
        exports = [
            Export("embeddings", ids, {"vector": vertex}),
            Export("context", ids, {"vector": contexts}),
        ]
        power = spec.params.negative_power
        evaluations, scores = self._evaluator.measures(vertex, vertex, contexts, power)
        return Outputs(exports, evaluations=evaluations, samples=samples, validation_scores=scores)
