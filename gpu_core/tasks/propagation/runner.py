"""Running a propagation model: scale the features, find their axes, and smooth."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Graph, SparseVectors, Vectors
from gpu_core.data.readers.build import build_graph
from gpu_core.engine.context import TaskContext
from gpu_core.engine.tables import HostTable
from gpu_core.ops.adjacency import Adjacency, adjacency_of
from gpu_core.ops.seeds import random_key
from gpu_core.ops.svd.axes import leading_axes
from gpu_core.ops.svd.matrix import HostMatrix
from gpu_core.ops.svd.sizes import block_width, iterations
from gpu_core.results.artifacts import Export, Writer
from gpu_core.spec.spec import Spec, resolved
from gpu_core.tasks.graph_evaluation.evaluator import GraphEvaluator
from gpu_core.tasks.propagation.features import FeatureRows
from gpu_core.tasks.propagation.params import FastRpParams, PropagationParams
from gpu_core.tasks.propagation.projection import AXES_FILE, MESSAGES, PROJECTION_FILE, Projection
from gpu_core.tasks.propagation.propagator import Propagator
from gpu_core.tasks.propagation.scaling import Scaling
from gpu_core.tasks.propagation.vectors import SmoothedFeatures, Smoother, Tables, add_structure
from gpu_core.tasks.runner import Inputs, Outputs, TinyJob, Warn, tiny_graph


class PropagationRunner:
    def __init__(self, spec: Spec[PropagationParams], inputs: Inputs) -> None:
        graph, features = inputs.dataset, inputs.features
        assert isinstance(graph, Graph) and isinstance(features, Vectors | SparseVectors | None)
        self._spec, self._features, self._warm = spec, features, inputs.warm_start
        self._rows = FeatureRows(graph, features.ids) if features else None
        self._graph = self._rows.graph if self._rows else graph
        self._evaluator = GraphEvaluator(spec, inputs._replace(dataset=self._graph))

    def tiny_job(self) -> TinyJob:
        graph = replace(tiny_graph(), ids=pa.array(["a", "b"], pa.large_string()))
        features = Vectors(graph.ids, np.eye(2, dtype=np.float32)) if self._features else None
        return TinyJob(graph, features=features)

    def for_trials(self, metric: str) -> Inputs:
        return self._evaluator.for_trials(metric)

    def run(self, context: TaskContext) -> Outputs:
        spec, params, ids = self._spec, self._spec.params, self._graph.ids
        graph, dim = self._undirected(), resolved(spec.dim)
        projection = self._projection(graph, context.warn)
        scaling = projection.scaling
        first = params.feature_dim(dim, len(scaling.factors)) if scaling else 0
        columns = dim + self._columns_to_fit(scaling, first)
        propagator = Propagator(context, graph, params.hop_weights, columns)
        smoother = Smoother(propagator, projection.mean_weight or 1, resolved(params.self_weight))

        tables = Tables(*(np.zeros((len(ids), dim), np.float32) for _ in Tables._fields))
        text = projection.model_dump_json().encode()
        files: dict[str, Writer] = {PROJECTION_FILE: lambda file: file.write(text)}
        if scaling:
            axes = self._add_features(tables, first, scaling, smoother, context.warn)
            files[AXES_FILE] = lambda file: np.save(file, axes)
        if isinstance(params, FastRpParams):
            add_structure(tables, first, smoother, ids, params, random_key(projection.seed))
        if self._warm and resolved(spec.init_from).freeze:
            self._warm.nodes.copy("embeddings", HostTable.of(tables.vectors))
        return self._outputs(tables, files, smoother.linked)

    def _undirected(self) -> Adjacency:
        """Following the direction would leave a node blind to those that point at it."""
        offsets, targets, weights = training = self._evaluator.training
        if not self._graph.directed:
            return training
        sources = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
        given = weights if len(weights) else None
        return adjacency_of(build_graph(self._graph.ids, sources, targets, given, directed=False))

    def _projection(self, graph: Adjacency, warn: Warn) -> Projection:
        weight = float(graph.weights.mean(dtype=np.float64)) if len(graph.weights) else None
        if self._warm:
            text = (self._warm.folder / PROJECTION_FILE).read_bytes()
            return Projection.model_validate_json(text).model_copy(update={"mean_weight": weight})
        method = resolved(self._spec.params.scaling)
        scaling = Scaling.fit(self._features, method, warn) if self._features else None
        return Projection(scaling=scaling, seed=self._spec.seed, mean_weight=weight)

    @property
    def _fits_smoothed_features(self) -> bool:
        """FastRP takes the axes of the features themselves, and so passes over the graph once."""
        return not (self._warm or isinstance(self._spec.params, FastRpParams))

    def _columns_to_fit(self, scaling: Scaling | None, count: int) -> int:
        if not (scaling and self._fits_smoothed_features):
            return 0
        width = len(scaling.factors)
        return (2 * iterations(width, count) + 1) * block_width(width, count)

    def _add_features(
        self,
        tables: Tables,
        count: int,
        scaling: Scaling,
        smoother: Smoother,
        warn: Warn,
    ) -> np.ndarray:
        """Fill the first `count` columns. Returns the axes[features, count]."""
        exact, nodes = self._spec.deterministic, resolved(self._rows).nodes
        matrix = HostMatrix(*scaling.apply(*scaling.match(resolved(self._features), warn)), exact)
        if self._warm:
            axes = np.load(self._warm.folder / AXES_FILE)
        else:
            smoothed = SmoothedFeatures(matrix, nodes, smoother)
            random = np.random.default_rng(random_key(self._spec.seed))
            fitted = smoothed if self._fits_smoothed_features else matrix
            axes = leading_axes(fitted, count, random, exact)
        tables.vectors[nodes, :count] = matrix.times(axes)
        smoother.features(tables.vectors, count, tables.messages)
        return axes

    def _outputs(self, tables: Tables, files: dict[str, Writer], linked: np.ndarray) -> Outputs:
        vectors, messages = map(HostTable.of, tables)
        exports = [
            Export("embeddings", self._graph.ids, {"vector": vectors}),
            Export(MESSAGES, self._graph.ids, {"vector": messages}),
        ]
        unit = vectors
        if self._evaluator.splits:  # a link's score is a cosine
            lengths = np.sqrt(np.vecdot(tables.vectors, tables.vectors))
            unit = HostTable.of(tables.vectors / np.where(lengths > 0, lengths, 1)[:, None])
        evaluations, scores = self._evaluator.measures(vectors, unit, unit, 0)
        if self._rows:
            evaluations["features"] = partial(self._rows.report, linked, tables.vectors)
        return Outputs(exports, files, evaluations, validation_scores=scores)
