"""Running a layout: find the neighbours, then descend on a table of positions.

A sweep is an epoch: blocks add up the gradient, and each point moves once.
"""

import math
from functools import cache, partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Graph, Labels, SparseVectors, Vectors
from gpu_core.devices.device import Array, Device
from gpu_core.engine.context import TaskContext
from gpu_core.engine.optimizers.state import learning_rate, optimizer_code
from gpu_core.engine.partition.assignment import Assignment, renumber
from gpu_core.engine.stepper import DeviceArrays, LossTotals, Step, TrainingSetup
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.training import train
from gpu_core.engine.workspace import Workspace
from gpu_core.ops.adjacency import Adjacency
from gpu_core.ops.search.buffers import list_count
from gpu_core.ops.search.knn_graph import IvfIndex, exact_is_cheap, find_neighbors
from gpu_core.ops.search.points import Points
from gpu_core.ops.search.searcher import Nearest, Searcher
from gpu_core.ops.seeds import random_key
from gpu_core.ops.svd.axes import leading_axes
from gpu_core.ops.svd.cpu import HostAlgebra
from gpu_core.results.artifacts import Export
from gpu_core.results.files import MemoryFiles
from gpu_core.results.scorer import LayoutScorer
from gpu_core.spec.config import Config
from gpu_core.spec.errors import EvaluationError, Warn
from gpu_core.tasks.labels import labelled_among, only, split
from gpu_core.tasks.layout import affinities, start
from gpu_core.tasks.layout.config import LargeVisParams
from gpu_core.tasks.layout.evaluate import (
    classes_of,
    knn_predictions,
    knn_votes,
    neighbors_kept,
    true_neighbors,
)
from gpu_core.tasks.layout.footprint import (
    POINT_COLUMNS,
    POSITIONS,
    AffinityGraph,
    PointColumns,
    dense_width,
)
from gpu_core.tasks.layout.kernels import (
    BlockForces,
    ForceKernels,
)
from gpu_core.tasks.layout.picture import draw
from gpu_core.tasks.runner import Evaluation, Outputs, Split, TaskData, TinyJob, tiny_graph
from gpu_core.tasks.task import PREDICTIONS

_TINY_POINTS = 64
_TINY_FEATURES = 1024
_DIVERGED_ATTRACTION = 15  # the loss of neighbours that lie thousands of units apart

# Repulsion starts weak, so that clusters can form and pass through each other.
_FIRST_REPULSION = 0.2
_FULL_REPULSION_FROM = 0.6


class LayoutRunner:
    def __init__(self, spec: Config[LargeVisParams], data: TaskData) -> None:
        dataset = data.dataset
        if isinstance(dataset, SparseVectors):
            dataset = densify(dataset, spec.params.metric == "cosine")
        assert isinstance(dataset, Graph | Vectors)
        self._spec, self._dataset = spec, dataset
        self._labels, self._data = data.labels, data

    def tiny_job(self) -> TinyJob:
        if isinstance(self._dataset, Graph):
            return TinyJob(tiny_graph())
        shape = (_TINY_POINTS, min(self._dataset.values.shape[1], _TINY_FEATURES))
        values = np.random.default_rng(0).random(shape, np.float32)
        return TinyJob(Vectors(pa.nulls(_TINY_POINTS, pa.large_string()), values))

    def for_trials(self, metric: str) -> TaskData:
        if metric == "neighbors_kept":
            cosine = self._spec.params.metric == "cosine"
            truth = Split(true_neighbors(self._dataset, cosine))
            return TaskData(self._dataset, splits={"valid": truth})
        training, _ = self._split_labels()
        if len(training.ids) < 2:
            raise EvaluationError(
                f"it may use only {len(training.ids)} labelled points. Raise "
                "`evaluate.train_share`, or set `tune.metric` to neighbors_kept"
            )
        return TaskData(self._dataset, labels=training)

    def _split_labels(self) -> list[Labels]:
        assert isinstance(self._labels, Labels)
        rows = labelled_among(self._labels, self._dataset.ids)
        parts = split(len(rows), self._spec.evaluate.share_learned_from)
        return [only(self._labels, rows[part]) for part in parts]

    def run(self, context: TaskContext) -> Outputs:
        spec, dataset, dim = self._spec, self._dataset, self._spec.dim
        random = np.random.default_rng(random_key(spec.seed))
        measured: dict[str, float] = {}
        degrees = np.ones(len(dataset.ids), np.int32)
        if isinstance(dataset, Graph):
            degrees = np.diff(dataset.offsets)
        with Workspace(context, degrees) as workspace:
            if isinstance(dataset, Graph):
                graph, edges = affinities.of_graph(dataset), dataset.num_edges
                positions = start.from_graph(graph, dim, random)
            else:
                points = Points(dataset.values, spec.params.metric == "cosine")
                positions = start.from_points(points, dim, random)
                graph, edges, measured["neighbor_recall"] = self._link(points, workspace, random)

            def initialize(tables: Tables) -> None:
                # On top of the random values, which keep duplicates apart.
                table = tables[POSITIONS]
                table.values[table.rows(slice(None)), :dim] += positions

            setup = partial(self._set_up, graph, edges, workspace.assignment)
            samples = train(spec, workspace, setup, initialize)
        return self._outputs(workspace.tables[POSITIONS], measured, samples)

    def _link(
        self, points: Points, workspace: Workspace, random: np.random.Generator
    ) -> tuple[Adjacency, int, float]:
        """The graph of nearest neighbours, the number of its edges, and the search's recall."""
        params, device = self._spec.params, workspace.devices[0]
        k = min(params.neighbors, len(points) - 1)
        if not k:
            return Adjacency(np.zeros(2, np.int64), *map(np.ravel, Nearest.empty(1, 0))), 0, 1.0
        exact = params.search == "exact" or (
            params.search == "auto" and exact_is_cheap(len(points), points.width, device.kind)
        )
        with device.active():
            searcher = Searcher(points, device, workspace.buffers[0].work.search)
            index = IvfIndex(searcher, list_count(len(points), device.kind), random)
            nearest, recall = find_neighbors(searcher, index, k, exact, random)
        perplexity = max(1, params.perplexity * k / params.neighbors)
        return affinities.of_neighbors(nearest, perplexity), nearest.rows.size, recall

    def _set_up(self, graph: Adjacency, edges: int, assignment: Assignment) -> TrainingSetup:
        spec, points, partitions = self._spec, len(self._dataset.ids), assignment.partitions
        fixed = {
            POINT_COLUMNS.gradient_scale: assignment.by_row(affinities.gradient_scale(graph)),
            POINT_COLUMNS.is_point: assignment.by_row(np.ones(points, bool)),
        }
        return TrainingSetup(
            inputs=AffinityGraph(*renumber(graph, assignment, keep_sorted=True)),
            fixed_columns={POSITIONS: fixed},
            nonempty_blocks=np.ones((partitions, partitions), bool),
            sweeps=math.ceil(spec.epochs),
            steps_per_block=1,
            stepper=partial(LayoutStepper, spec, points, edges, partitions),
            diverged_loss=_DIVERGED_ATTRACTION + spec.params.repulsion,
            one_order=True,  # a point's forces are summed from one move to the next
        )

    def _outputs(self, table: HostTable, measured: dict[str, float], samples: int) -> Outputs:
        ids, labels = self._dataset.ids, self._labels
        classes = cache(partial(classes_of, ids, labels)) if isinstance(labels, Labels) else None

        def picture(file: BinaryIO) -> None:
            image = draw(table.vectors(slice(None)), classes() if classes else None)
            image.save(file, "PNG", compress_level=3)

        evaluations: dict[str, Evaluation] = {"neighbors": lambda _: measured}

        def accuracy(warn: Warn) -> dict[str, float]:
            assert classes is not None and isinstance(labels, Labels)
            files.add({PREDICTIONS: knn_predictions(model, labels, classes())})
            if test := self._data.test_labels:
                votes = knn_votes(table, classes(), warn, classes_of(ids, test))
                return {"knn_accuracy": float(votes.mean())}
            scored = classes_of(ids, self._split_labels()[1]) if self._data.tuned else classes()
            return {"knn_accuracy": float(knn_votes(table, scored, warn).mean())}

        def validation_scores(metric: str) -> np.ndarray:
            if truth := self._data.splits.get("valid"):
                return neighbors_kept(table, truth.links)
            assert classes is not None
            return 1.0 * knn_votes(table, classes(), lambda _: None)

        if classes:
            evaluations["labels"] = accuracy
        trained = self._data.linked["embeddings"].copy()
        if source := self._data.source:
            trained[source.untrained()] = False
        files = MemoryFiles([Export("embeddings", ids, {"vector": table})], {"layout.png": picture})
        model = self._data.model(self._spec, LayoutScorer, files, {"embeddings": trained})
        return Outputs(model, evaluations, samples, validation_scores)


def open_forces(
    device: Device, graph: AffinityGraph[Array], totals: Array, dim: int, optimizer: int
) -> ForceKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.layout.cuda import CudaForceKernels

        return CudaForceKernels(graph, totals, dim, optimizer)
    from gpu_core.tasks.layout.cpu import CpuForceKernels

    return CpuForceKernels(graph, totals, dim, optimizer)


class LayoutStepper:
    def __init__(
        self,
        spec: Config[LargeVisParams],
        points: int,
        edges: int,
        partitions: int,
        arrays: DeviceArrays,
    ) -> None:
        self._spec, self._points, self._edges, self._partitions = spec, points, edges, partitions
        self._device, self._totals = arrays.device, arrays.work.totals
        dim, optimizer = spec.dim, optimizer_code(spec.optimizer)
        self._kernels = open_forces(arrays.device, arrays.inputs, self._totals, dim, optimizer)
        self._moves = 0

    def train(self, step: Step[PointColumns[Array]]) -> None:
        params, fraction, rows = self._spec.params, sum(step.span) / 2, len(step.tails.values)
        negatives = min(rows, -(-params.negatives // self._partitions))
        full = params.repulsion
        first_share = min(1, _FIRST_REPULSION / full)
        ramp = first_share ** max(0, 1 - fraction / _FULL_REPULSION_FROM)
        repulsion = full * ramp * rows / (negatives * self._points)
        forces = BlockForces(rows * step.block.head, rows * step.block.tail, negatives, repulsion)
        self._kernels.add_gradient(step.heads, step.tails, forces, step.key)
        # Between two turns of this block, its points have met every partition once.
        if step.block.head == step.block.tail:
            self._kernels.descend(step.heads, learning_rate(self._spec.optimizer, fraction))
            self._moves += 1

    def totals(self) -> LossTotals:
        loss, measured = self._device.read(self._totals).tolist()
        return LossTotals(
            self._moves * self._edges / self._partitions, loss, measured / self._partitions
        )


def densify(vectors: SparseVectors, cosine: bool) -> Vectors:
    """Dense vectors for the search. Large ones are reduced to their leading axes, as in LSA."""
    matrix, width = vectors.matrix(), dense_width(vectors.counts)
    if width == vectors.width:
        return Vectors(vectors.ids, matrix.toarray())
    values = vectors.values.astype(np.float64)
    if cosine:  # or the longest rows would choose the axes
        matrix.data = values**2
        values /= np.repeat(np.sqrt(matrix.sum(axis=1)), np.diff(vectors.offsets))
    matrix.data = (values / np.abs(values).max(initial=1e-300)).astype(np.float32)
    algebra = HostAlgebra(exact=True)
    rows = algebra.matrix(matrix)
    return Vectors(vectors.ids, rows.times(leading_axes(algebra, rows, width, key=0)))
