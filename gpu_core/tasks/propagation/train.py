"""Running a propagation model: scale the features, find their axes, and smooth."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from gpu_core.data.datasets import Graph, Labels, Vectors, places_among
from gpu_core.data.readers.build import undirected
from gpu_core.engine.context import TaskContext
from gpu_core.engine.tables import HostTable
from gpu_core.ops.adjacency import Adjacency, adjacency_of
from gpu_core.ops.seeds import random_key
from gpu_core.ops.svd.axes import Algebra, leading_axes
from gpu_core.ops.svd.buffers import block_width, iterations
from gpu_core.ops.svd.cpu import HostAlgebra, by_blocks
from gpu_core.results.files import MemoryFiles
from gpu_core.spec.config import Config
from gpu_core.spec.errors import EvaluationError, SpecError, Warn
from gpu_core.tasks.features.scaling import Scaled, Scaling
from gpu_core.tasks.graph_evaluation.classification import LeaveOneOut
from gpu_core.tasks.graph_evaluation.evaluate import graph_outputs, with_training_labels
from gpu_core.tasks.propagation.choice import MixChooser
from gpu_core.tasks.propagation.config import FastRpParams, PropagationParams, SgcParams
from gpu_core.tasks.propagation.mixes import Mixer, columns_to_mix
from gpu_core.tasks.propagation.projection import (
    HopAxes,
    Mix,
    SavedProjection,
)
from gpu_core.tasks.propagation.propagator import NodeTables, Propagator
from gpu_core.tasks.propagation.score import PropagationScorer
from gpu_core.tasks.propagation.vectors import SmoothedFeatures, Smoother, add_random_rows
from gpu_core.tasks.runner import Outputs, TaskData, TinyJob, tiny_graph


class Reduced(NamedTuple):
    axes: np.ndarray
    """[scaled features, count]. Those beyond the number of features are zero."""

    own: np.ndarray
    """[nodes, the axes that are not zero]: each node's features along them, or else zeros."""


class FeatureRows:
    """The rows of the features, matched with a graph's nodes."""

    def __init__(self, graph: Graph, ids: pa.Array) -> None:
        """`ids` are the features', which are all nodes of `graph`."""
        self._count = len(graph.ids)
        self.nodes = places_among(ids, graph.ids).astype(np.int32)
        """int32[rows]: whose features each row holds."""

    def selection(self) -> csr_array:
        """float32[all nodes, rows]: 1 where a row holds a node's features."""
        rows = np.arange(len(self.nodes), dtype=np.int32)
        shape = (self._count, len(rows))
        return csr_array((np.ones(len(rows), np.float32), (self.nodes, rows)), shape)

    def report(self, linked: np.ndarray, vectors: np.ndarray, warn: Warn) -> dict[str, float]:
        """`linked` is bool[nodes]: whether it has an edge."""
        featured = np.zeros(len(linked), bool)
        featured[self.nodes] = True
        edgeless, featureless = (
            int(np.count_nonzero(it)) for it in (featured & ~linked, ~featured)
        )
        if edgeless:
            warn(f"{edgeless:,} nodes have features but no edge, and are placed by those alone.")
        if featureless:
            message = f"{featureless:,} of the {len(linked):,} nodes have no features"
            if blank := int(np.count_nonzero(~featured & ~vectors.any(axis=1))):
                message += f". {blank:,} of them are out of reach of any, and have a zero vector"
                message += "; more `params.hops` may help. The others"
            else:
                message += ", and"
            warn(f"{message} are placed by their neighbours.")
        return {"nodes_without_edges": edgeless, "nodes_without_features": featureless}


class PropagationRunner:
    def __init__(self, spec: Config[PropagationParams], data: TaskData) -> None:
        assert isinstance(data.dataset, Graph)
        self._spec, self._data, self._graph, self._features = (
            spec,
            data,
            data.dataset,
            data.features,
        )
        self._warm = data.init_from
        self._earlier = self._warm.earlier if self._warm else None
        self._rows = FeatureRows(self._graph, data.features.ids) if data.features else None

    def tiny_job(self) -> TinyJob:
        graph = replace(tiny_graph(), ids=pa.array(["a", "b"], pa.large_string()))
        features = Vectors(graph.ids, np.eye(2, dtype=np.float32)) if self._features else None
        return TinyJob(graph, features=features, dim=8)

    def for_trials(self, metric: str) -> TaskData:
        return with_training_labels(self._spec, self._data)

    def run(self, context: TaskContext) -> Outputs:
        with context.devices[0].active():
            return self._run(context)

    def _run(self, context: TaskContext) -> Outputs:
        spec, params, graph = self._spec, self._spec.params, adjacency_of(undirected(self._graph))
        projection, scaled = self._projection(graph, context.warn)
        scaling = projection.scaling
        count = params.feature_dim(spec.dim, len(scaling.factors)) if scaling else 0
        columns = columns_to_mix(params, spec.dim) if isinstance(params, SgcParams) else spec.dim
        propagator = Propagator(context, graph, columns + self._columns_to_fit(scaling, count))
        smoother = Smoother(propagator, projection.mean_weight or 1, params)
        reduced = self._reduce(smoother, count, scaled) if scaled else None
        del scaled
        axes, hop_axes = reduced.axes if reduced else None, None
        if isinstance(params, SgcParams) and reduced:
            tables, projection.mix, hop_axes = self._sgc(params, smoother, reduced.own, projection)
            used = len(hop_axes.own) if hop_axes else spec.dim - projection.mix.structure_columns
            axes = reduced.axes[:, :used]
        else:
            tables = self._fastrp(smoother, reduced, random_key(projection.seed))
        propagator.finish()
        if self._warm and self._warm.freeze:
            self._warm.nodes.copy("embeddings", HostTable.of(tables.vectors))
        files = tables.files(self._graph.ids)
        files.add(projection.files(axes, hop_axes))
        return self._outputs(tables, files, projection.mix, smoother.linked)

    def _fastrp(self, smoother: Smoother, reduced: Reduced | None, key: int) -> NodeTables:
        ids, params = self._graph.ids, cast(FastRpParams, self._spec.params)
        tables = NodeTables.zeros(len(ids), self._spec.dim)
        first = reduced.axes.shape[1] if reduced else 0
        if reduced:
            tables.vectors[:, : reduced.own.shape[1]] = reduced.own
            smoother.features(tables.vectors, first, tables.messages)
        add_random_rows(tables, first, smoother, ids, params, key)
        return tables

    def _sgc(
        self, params: SgcParams, smoother: Smoother, own: np.ndarray, projection: SavedProjection
    ) -> tuple[NodeTables, Mix, HopAxes | None]:
        dim, earlier = self._spec.dim, None
        mixer = Mixer(smoother, params, own, dim, random_key(projection.seed))
        if self._warm and self._earlier:
            mix, hop_axes = _kept(projection.mix, params), projection.axes(self._earlier)[1]
            if mix.structure_columns:
                vectors = np.zeros((len(own), dim), np.float32)
                self._warm.nodes.copy("embeddings", HostTable.of(vectors))
                earlier = vectors[:, -mix.structure_columns :]
        else:
            featured = cast(FeatureRows, self._rows).nodes
            mix, hop_axes = MixChooser(mixer, params, featured, self._labels_to_choose_by).choose()
        return mixer.tables(mix, hop_axes, earlier), mix, hop_axes

    @cached_property
    def _labels_to_choose_by(self) -> LeaveOneOut | None:
        """The training labels, if there are enough and the job has a mix to choose."""
        params, data = self._spec.params, self._data
        if not isinstance(params, SgcParams) or self._warm or not data.labels:
            return None
        if params.given_layout and params.given_share is not None:
            return None
        with suppress(EvaluationError):  # which the evaluation will report
            training = data if data.is_trial else with_training_labels(self._spec, data)
            return LeaveOneOut(self._graph.ids, cast(Labels, training.labels))
        return None

    def _projection(self, graph: Adjacency, warn: Warn) -> tuple[SavedProjection, Scaled | None]:
        """The projection, fitted or inherited, and the features as it scales them."""
        weight = float(graph.weights.mean(dtype=np.float64)) if len(graph.weights) else None
        features, scaling, scaled = self._features, None, None
        if self._earlier:
            earlier = SavedProjection.of(self._earlier)
            if (scaling := earlier.scaling) and features:
                scaled = scaling.apply(*scaling.match(features, warn))
            return earlier.model_copy(update={"mean_weight": weight, "format_version": 2}), scaled
        if features:
            method = self._spec.params.scaling
            scaling, scaled = Scaling.fit(features, method, warn, self._data.label_columns)
        return SavedProjection(scaling=scaling, seed=self._spec.seed, mean_weight=weight), scaled

    @property
    def _fits_smoothed_features(self) -> bool:
        return self._spec.params.fits_smoothed_features and not self._warm

    def _columns_to_fit(self, scaling: Scaling | None, count: int) -> int:
        if not (scaling and self._fits_smoothed_features):
            return 0
        width = len(scaling.factors)
        return (2 * iterations(width, count) + 1) * block_width(width, count)

    def _reduce(self, smoother: Smoother, count: int, scaled: Scaled) -> Reduced:
        """The features along `count` axes, which are fitted or inherited."""
        rows, propagator = cast(FeatureRows, self._rows), smoother.propagator
        fit = propagator.work.fit
        algebra: Algebra = HostAlgebra(self._spec.deterministic)
        if fit:
            from gpu_core.ops.svd.cuda import CudaAlgebra

            algebra = CudaAlgebra(propagator.device, fit.basis)
        fitted = matrix = algebra.matrix(*scaled, fit.features if fit else None)
        if self._fits_smoothed_features:
            nodes = rows.selection()
            selection = algebra.matrix(nodes, None, fit.selection if fit else None)
            fitted = SmoothedFeatures(matrix, selection, smoother)
        if self._earlier:
            axes = SavedProjection.of(self._earlier).axes(self._earlier)[0].copy()
        else:
            axes = leading_axes(algebra, fitted, count, random_key(self._spec.seed))
        basis = algebra.given_basis(np.ascontiguousarray(axes[:, : matrix.width]))
        own = np.zeros((len(self._graph.ids), basis.shape[1]), np.float32)
        by_row = algebra.read(matrix.times(basis))

        def to_nodes(part: slice) -> None:
            own[rows.nodes[part]] = by_row[part]

        by_blocks(to_nodes, by_row)
        return Reduced(axes, own)

    def _outputs(
        self, tables: NodeTables, files: MemoryFiles, mix: Mix, linked: np.ndarray
    ) -> Outputs:
        # Features place a node without edges, and one that they do not reach has a zero vector.
        trained = linked | bool(self._rows)
        if self._warm and self._warm.freeze:
            trained |= self._warm.nodes.known
        spec = self._spec
        # The labels that chose the mix may not be scored.
        data = replace(self._data, tuned=True) if self._labels_to_choose_by else self._data
        model = data.model(spec, PropagationScorer, files, {"embeddings": trained})
        outputs, chosen = graph_outputs(spec, data, model), {}
        if not (rows := self._rows):
            return outputs
        if isinstance(spec.params, SgcParams):
            chosen["hops_side_by_side"] = float(mix.hop_layout == "side_by_side")
            chosen["structure_share"] = mix.structure_share

        def report(warn: Warn) -> dict[str, float]:
            return rows.report(linked, tables.vectors, warn) | chosen

        return replace(outputs, evaluations={**outputs.evaluations, "features": report})


def _kept(mix: Mix, params: SgcParams) -> Mix:
    """The mix of a warm start's earlier job. Raises SpecError if the params ask for another."""
    for name, value in mix.model_dump(include={"hop_layout", "structure_share"}).items():
        if getattr(params, name) not in ("auto", value):
            cause = f"The vectors of `init_from` were made with {json.dumps(value)}."
            raise SpecError(f"params.{name}", f"{cause} Leave this out to use the same.")
    return mix
