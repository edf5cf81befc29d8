"""Running a propagation model: scale the features, find their axes, and smooth."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Graph, SparseVectors, Vectors
from gpu_core.data.readers.build import build_graph
from gpu_core.devices.device import Array
from gpu_core.engine.context import TaskContext
from gpu_core.engine.tables import HostTable
from gpu_core.ops.adjacency import Adjacency, adjacency_of
from gpu_core.ops.seeds import random_key
from gpu_core.ops.svd.algebra import Algebra
from gpu_core.ops.svd.axes import leading_axes
from gpu_core.ops.svd.buffers import block_width, iterations
from gpu_core.ops.svd.cpu import HostAlgebra
from gpu_core.planning.records import map_leaves
from gpu_core.results.artifacts import Export, Writer
from gpu_core.spec.spec import Spec, resolved
from gpu_core.tasks.graph_evaluation.evaluator import GraphEvaluator
from gpu_core.tasks.propagation.features import FeatureRows
from gpu_core.tasks.propagation.footprint import FitBuffers
from gpu_core.tasks.propagation.params import FastRpParams, PropagationParams
from gpu_core.tasks.propagation.projection import AXES_FILE, MESSAGES, PROJECTION_FILE, Projection
from gpu_core.tasks.propagation.propagator import Propagator
from gpu_core.tasks.propagation.scaling import Scaled, Scaling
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
        with context.devices[0].active():
            return self._run(context)

    def _run(self, context: TaskContext) -> Outputs:
        spec, params, ids = self._spec, self._spec.params, self._graph.ids
        graph, dim = self._undirected(), resolved(spec.dim)
        projection, scaled = self._projection(graph, context.warn)
        scaling = projection.scaling
        first = params.feature_dim(dim, len(scaling.factors)) if scaling else 0
        columns = dim + self._columns_to_fit(scaling, first)
        work = map_leaves(context.devices[0].allocate, context.footprint.work)
        propagator = Propagator(context, work, graph, params.hop_weights, columns)
        smoother = Smoother(propagator, projection.mean_weight or 1, resolved(params.self_weight))

        tables = Tables(*(np.zeros((len(ids), dim), np.float32) for _ in Tables._fields))
        text = projection.model_dump_json().encode()
        files: dict[str, Writer] = {PROJECTION_FILE: lambda file: file.write(text)}
        if scaled:
            axes, projected = self._project(context, work.fit, first, scaled, smoother)
            tables.vectors[resolved(self._rows).nodes, : projected.shape[1]] = projected
            del scaled, projected
            smoother.features(tables.vectors, first, tables.messages)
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

    def _projection(self, graph: Adjacency, warn: Warn) -> tuple[Projection, Scaled | None]:
        """And the features, as it scales them."""
        weight = float(graph.weights.mean(dtype=np.float64)) if len(graph.weights) else None
        features, scaling, scaled = self._features, None, None
        if self._warm:
            text = (self._warm.folder / PROJECTION_FILE).read_bytes()
            earlier = Projection.model_validate_json(text)
            if scaling := earlier.scaling:
                scaled = scaling.apply(*scaling.match(resolved(features), warn))
            return earlier.model_copy(update={"mean_weight": weight}), scaled
        if features:
            scaling, scaled = Scaling.fit(features, resolved(self._spec.params.scaling), warn)
        return Projection(scaling=scaling, seed=self._spec.seed, mean_weight=weight), scaled

    @property
    def _fits_smoothed_features(self) -> bool:
        return self._spec.params.fits_smoothed_features and not self._warm

    def _columns_to_fit(self, scaling: Scaling | None, count: int) -> int:
        if not (scaling and self._fits_smoothed_features):
            return 0
        width = len(scaling.factors)
        return (2 * iterations(width, count) + 1) * block_width(width, count)

    def _project(
        self,
        context: TaskContext,
        fit: FitBuffers[Array] | None,
        count: int,
        scaled: Scaled,
        smoother: Smoother,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The axes[features, count], and the features' rows along those that are not zero."""
        algebra: Algebra = HostAlgebra(self._spec.deterministic)
        if fit:
            from gpu_core.ops.svd.cuda import CudaAlgebra

            algebra = CudaAlgebra(context.devices[0], fit.basis)
        fitted = matrix = algebra.matrix(*scaled, fit.features if fit else None)
        if self._fits_smoothed_features:
            nodes = resolved(self._rows).selection()
            selection = algebra.matrix(nodes, None, fit.selection if fit else None)
            fitted = SmoothedFeatures(matrix, selection, smoother)
        if self._warm:
            axes = np.load(self._warm.folder / AXES_FILE)
        else:
            axes = leading_axes(algebra, fitted, count, random_key(self._spec.seed))
        basis = algebra.given_basis(np.ascontiguousarray(axes[:, : matrix.width]))
        return axes, algebra.read(matrix.times(basis))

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
