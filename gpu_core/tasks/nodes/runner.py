"""The node models as a task of the solver."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset, Graph, Labels
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.ops.adjacency import Adjacency
from gpu_core.spec.spec import Spec
from gpu_core.tasks.base import Course, Evaluation, Export, Finish, Site, Toy, random_key
from gpu_core.tasks.nodes.classification import classify
from gpu_core.tasks.nodes.course import plan_course
from gpu_core.tasks.nodes.holdout import hold_out
from gpu_core.tasks.nodes.links import predict_links


class NodeRunner:
    def __init__(self, spec: Spec, graph: Dataset, named: Mapping[str, Dataset]) -> None:
        assert isinstance(graph, Graph)
        self._spec, self._graph, self._labels = spec, graph, named.get("labels")
        weights = np.empty(0, np.float32) if graph.weights is None else graph.weights
        self._whole = self._training = Adjacency(graph.offsets, graph.neighbors, weights)
        if spec.evaluate.holdout:
            count = math.ceil(spec.evaluate.holdout * graph.num_edges)
            split = hold_out(self._whole, graph.directed, count, random_key(spec.seed))
            self._training, self._held = split
        self.degrees = np.diff(self._training.offsets)

    def toy(self) -> Toy:
        return Toy(toy_graph(self._graph.directed, self._graph.weights is not None))

    def prepare(self, site: Site) -> tuple[Course, Finish]:
        pairs = (self._spec.epochs or 1) * self._graph.num_edges
        course = plan_course(self._spec, self._training, self._graph.directed, pairs, site)
        return course, Finish(self._evaluations, self._exports)

    def _evaluations(self, tables: Tables) -> dict[str, Evaluation]:
        vertex, context = _sides(tables)
        wanted: dict[str, Evaluation] = {}
        if isinstance(self._labels, Labels):
            share = self._spec.evaluate.train_share
            wanted["labels"] = partial(classify, vertex, self._graph.ids, self._labels, share)
        if self._spec.evaluate.holdout:
            wanted["holdout"] = partial(
                predict_links, vertex, context, self._whole, self._graph.directed, self._held
            )
        return wanted

    def _exports(self, tables: Tables) -> list[Export]:
        return [
            Export(stem, self._graph.ids, {"vector": table})
            for stem, table in zip(("embeddings", "context"), _sides(tables), strict=True)
        ]


def toy_graph(directed: bool, weighted: bool) -> Graph:
    offsets, neighbors = np.arange(3), np.array([1, 0], np.int32)
    weights = np.ones(2, np.float32) if weighted else None
    return Graph(
        pa.nulls(2, pa.large_string()), offsets, neighbors, weights, directed, 1 + directed
    )


def _sides(tables: Tables) -> tuple[HostTable, HostTable]:
    """In first-order LINE a node is its own context."""
    return tables["vertex"], tables.get("context", tables["vertex"])
