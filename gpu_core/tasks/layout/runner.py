"""Layouts as a task of the solver."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset, Graph, Labels, Vectors
from gpu_core.engine.tables import Tables
from gpu_core.ops.adjacency import Adjacency, renumber
from gpu_core.ops.search.ivf import Cells
from gpu_core.ops.search.knn_graph import exact_is_cheap, find_neighbors
from gpu_core.ops.search.points import Points
from gpu_core.ops.search.searcher import Nearest, Searcher
from gpu_core.spec.spec import Spec
from gpu_core.tasks.base import Course, Evaluation, Export, Finish, Site, Toy, random_key
from gpu_core.tasks.layout import affinities, start
from gpu_core.tasks.layout.classes import Classes, classes_of, knn_accuracy
from gpu_core.tasks.layout.footprint import cell_count
from gpu_core.tasks.layout.picture import draw
from gpu_core.tasks.layout.stepper import LayoutStepper
from gpu_core.tasks.nodes.runner import toy_graph

_TOY_POINTS = 64
_TOY_FEATURES = 1024
_HOPELESS_ATTRACTION = 15  # the loss of neighbours that lie thousands of units apart


class LayoutRunner:
    def __init__(self, spec: Spec, dataset: Dataset, named: Mapping[str, Dataset]) -> None:
        assert isinstance(dataset, Graph | Vectors)
        self._spec, self._dataset, self._labels = spec, dataset, named.get("labels")
        self.degrees = (
            np.diff(dataset.offsets)
            if isinstance(dataset, Graph)
            else np.ones(len(dataset.ids), np.int32)
        )

    def toy(self) -> Toy:
        if isinstance(self._dataset, Graph):
            return Toy(toy_graph(directed=False, weighted=False))
        shape = (_TOY_POINTS, min(self._dataset.values.shape[1], _TOY_FEATURES))
        values = np.random.default_rng(0).random(shape, np.float32)
        return Toy(Vectors(pa.nulls(_TOY_POINTS, pa.large_string()), values))

    def prepare(self, site: Site) -> tuple[Course, Finish]:
        spec, dataset, assignment = self._spec, self._dataset, site.assignment
        assert spec.dim is not None and spec.epochs is not None
        random = np.random.default_rng(random_key(spec.seed))
        measured: dict[str, float] = {}
        if isinstance(dataset, Graph):
            graph, edges = affinities.of_graph(dataset), dataset.num_edges
            positions = start.from_graph(graph, spec.dim, random)
        else:
            points = Points(dataset.values, spec.params.metric == "cosine")
            positions = start.from_points(points, spec.dim, random)
            graph, edges, measured["neighbor_recall"] = self._link(points, site, random)

        def place(tables: Tables) -> None:
            # On top of the random values, which keep duplicates apart.
            table = tables["positions"]
            table.columns["values"][table.rows(slice(None)), : spec.dim] += positions

        partitions = assignment.partitions
        course = Course(
            fixed_columns={"positions": {"damping": assignment.by_row(affinities.damping(graph))}},
            inputs=renumber(graph, assignment, keep_sorted=True)._asdict(),
            wanted=np.ones((partitions, partitions), bool),
            sweeps=math.ceil(spec.epochs),
            steps_per_block=1,
            stepper=partial(LayoutStepper, spec, len(dataset.ids), edges, partitions),
            hopeless_loss=_HOPELESS_ATTRACTION + spec.params.repulsion,
            start=place,
        )
        return course, Finish(partial(self._evaluations, measured), self._exports)

    def _link(
        self, points: Points, site: Site, random: np.random.Generator
    ) -> tuple[Adjacency, int, float]:
        """The graph of nearest neighbours, the number of its edges, and the search's recall."""
        params, kind = self._spec.params, site.device.kind
        wanted = min(params.neighbors, len(points) - 1)
        if not wanted:
            return Adjacency(np.zeros(2, np.int64), *map(np.ravel, Nearest.empty(1, 0))), 0, 1.0
        exact = params.search == "exact" or (
            params.search == "auto" and exact_is_cheap(len(points), points.width, kind)
        )
        with site.device.active():
            searcher = Searcher(points, site.device, site.buffers)
            cells = Cells(searcher, cell_count(len(points), kind), random)
            nearest, recall = find_neighbors(searcher, cells, wanted, exact, random)
        perplexity = max(1, params.perplexity * wanted / params.neighbors)
        return affinities.of_neighbors(nearest, perplexity), nearest.rows.size, recall

    @cached_property
    def _classes(self) -> Classes | None:
        if not isinstance(self._labels, Labels):
            return None
        return classes_of(self._dataset.ids, self._labels)

    def _evaluations(self, measured: dict[str, float], tables: Tables) -> dict[str, Evaluation]:
        wanted: dict[str, Evaluation] = {"neighbors": lambda _: measured}
        if self._classes:
            wanted["labels"] = partial(knn_accuracy, tables["positions"], self._classes)
        return wanted

    def _exports(self, tables: Tables) -> list[Export]:
        table = tables["positions"]

        def picture(file: BinaryIO) -> None:
            draw(table.vectors(slice(None)), self._classes).save(file, "PNG", compress_level=3)

        return [Export("embeddings", self._dataset.ids, {"vector": table}, {"layout.png": picture})]
