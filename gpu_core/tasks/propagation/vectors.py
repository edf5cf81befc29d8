"""A job's vectors, from its propagator and its scaled features.

With degrees D and the propagator's sum of hops P, features X become
`self_weight X + D^1/2 P D^-1/2 X`, which is the usual symmetric normalisation. Random rows R become
`P D^degree_power R`, in standardised columns. A node without edges keeps its features as they are.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpu_core.ops.svd.matrix import HostMatrix
from gpu_core.results.query.chunks import chunks
from gpu_core.spec.spec import resolved
from gpu_core.tasks.propagation.params import FastRpParams
from gpu_core.tasks.propagation.propagator import Propagator
from gpu_core.tasks.propagation.random_rows import fill_random

_LEAST_DEGREE = 1e-6  # in mean weights, so that its powers stay within float32
_WORKING_COPIES = 16  # short chunks, which stay in the cache


class Smoother:
    def __init__(self, propagator: Propagator, mean_weight: float, self_weight: float) -> None:
        self.propagator, self._self_weight = propagator, self_weight
        self.linked = propagator.strengths > 0
        self.degrees = np.maximum(propagator.strengths / mean_weight, _LEAST_DEGREE)
        self._roots = np.sqrt(self.degrees).astype(np.float32)[:, None]

    def smooth_features(
        self,
        table: np.ndarray,
        own: np.ndarray,
        nodes: np.ndarray,
        messages: np.ndarray | None = None,
    ) -> None:
        """Fill table[all nodes, n], which is 0, from own[rows, n] of the `nodes` that have them."""
        parts = list(chunks(len(own), _WORKING_COPIES * own.shape[1]))
        for part in parts:
            table[nodes[part]] = own[part] / self._roots[nodes[part]]
        self.propagator.smooth(table, messages)
        table *= self._roots
        for part in parts:
            table[nodes[part]] += self._self_weight * own[part]
            alone = ~self.linked[nodes[part]]
            table[nodes[part][alone]] = own[part][alone]
            if messages is not None:  # for a new node that becomes its only neighbour
                messages[nodes[part][alone]] = (1 - self._self_weight) * own[part][alone]


class SmoothedFeatures:
    """As an `Operator` of `leading_axes`: [all nodes, features], which is never written out."""

    def __init__(self, features: HostMatrix, nodes: np.ndarray, smoother: Smoother) -> None:
        self._features, self._nodes, self._smoother = features, nodes, smoother
        self.width = features.width

    def times(self, table: np.ndarray) -> np.ndarray:
        return self._smoothed(self._features.times(table), self._nodes)

    def transposed_times(self, table: np.ndarray) -> np.ndarray:
        """Smoothing is symmetric."""
        smoothed = self._smoothed(table, np.arange(len(table)))
        return self._features.transposed_times(smoothed[self._nodes])

    def _smoothed(self, own: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        table = np.zeros((len(self._smoother.linked), own.shape[1]), np.float32)
        self._smoother.smooth_features(table, own, nodes)
        return table


class Tables(NamedTuple):
    """float32[nodes, dim] each."""

    vectors: np.ndarray
    messages: np.ndarray


def add_structure(
    tables: Tables, first: int, smoother: Smoother, ids: pa.Array, params: FastRpParams, key: int
) -> None:
    """Fill the columns from `first` on. Those before hold the features' part already."""
    linked = smoother.linked
    scales = (linked * smoother.degrees ** resolved(params.degree_power)).astype(np.float32)
    fill_random(tables.vectors, first, ids, scales, key)
    vectors, messages = (table[:, first:] for table in tables)
    smoother.propagator.smooth(vectors, messages)

    # A node's vector is a mean of messages, so shifting and scaling both keeps it one.
    count = max(int(np.count_nonzero(linked)), 1)
    parts = list(chunks(len(ids), _WORKING_COPIES * vectors.shape[1]))
    means = np.sum([vectors[part].sum(axis=0) for part in parts], axis=0) / np.float32(count)
    squares = np.zeros(vectors.shape[1])
    for part in parts:
        for table in (vectors, messages):
            np.subtract(table[part], means, out=table[part], where=linked[part, None])
        squares += np.einsum("ij,ij->j", vectors[part], vectors[part])
    wanted, features = float(count), tables.vectors[:, :first]
    if of_features := sum(float(np.vecdot(features[part], features[part]).sum()) for part in parts):
        wanted = of_features * (1 / resolved(params.feature_share) - 1) / len(squares)
    factors = np.sqrt(wanted / np.where(squares > 0, squares, np.inf)).astype(np.float32)
    vectors *= factors
    messages *= factors
    if not first and not linked.all():  # nothing else tells such nodes apart
        alone = np.empty((len(ids) - np.count_nonzero(linked), vectors.shape[1]), np.float32)
        fill_random(alone, 0, ids.filter(~linked), np.ones(len(alone), np.float32), key)
        vectors[~linked] = alone
