"""What `sgc` makes of a node's reduced features, its neighbours' and the graph's structure.

The hops are averaged, or they stand side by side with the log degree and a second PCA reduces them.
Cleora's vectors may take the last columns. `choice.py` picks one such mix for a job.
"""

from functools import cached_property

import numpy as np

from gpu_core.ops.svd.cpu import by_blocks
from gpu_core.tasks.propagation.cleora.config import usual_params
from gpu_core.tasks.propagation.cleora.rounds import cleora
from gpu_core.tasks.propagation.config import SgcParams, columns_beside_structure
from gpu_core.tasks.propagation.projection import HopAxes, Mix
from gpu_core.tasks.propagation.propagator import NodeTables
from gpu_core.tasks.propagation.vectors import Smoother


def columns_to_mix(params: SgcParams, dim: int) -> int:
    """The most columns that a `Mixer` and the choice of its mix smooth, for the progress."""
    side_by_side = 4 * (params.given_layout != "mean")
    return dim * (1 + side_by_side + usual_params(False).rounds * (params.structure_share != 0))


class Mixer:
    def __init__(
        self, smoother: Smoother, params: SgcParams, own: np.ndarray, dim: int, key: int
    ) -> None:
        """own[nodes, at most `dim`] are the reduced features, with zeros where a node has none."""
        self.own, self.dim, self.log_degrees = (
            own,
            dim,
            np.log1p(smoother.degrees, dtype=np.float32),
        )
        self.beside_structure = columns_beside_structure(dim, own.shape[1])
        """The features' columns in a mix that has structure."""

        self._smoother, self._key = smoother, key
        # These come after a first hop, and so give the mean of the hops from the second on.
        self._far_weights = [1 / max(params.hops - 1, 1)] * max(params.hops - 1, 1)
        self._tables = NodeTables.zeros(len(own), dim)
        self._holds_mean = False

    def mean_of_hops(self) -> np.ndarray:
        """[nodes, dim]. It lasts until the next call of another method."""
        vectors, messages = self._tables
        if not self._holds_mean:
            _write(vectors[:, : self.own.shape[1]], self.own)
            self._smoother.features(vectors, self.own.shape[1], messages)
            self._holds_mean = True
        return vectors

    def hops_of(self, nodes: np.ndarray, width: int) -> list[np.ndarray]:
        """The first `width` numbers of these nodes: their own, hop 1, and the farther hops."""
        table, self._holds_mean = self._tables.vectors, False
        _write(table[:, :width], self.own[:, :width])
        hops = [table[nodes, :width]]
        for weights in ([1.0], self._far_weights):
            self._smoother.spread(table, width, weights)
            hops.append(table[nodes, :width])
        return hops

    @cached_property
    def structure(self) -> NodeTables:
        """Cleora's tables, without the nodes that only the features have."""
        return self._cleora(self.dim - self.beside_structure, None)

    def tables(self, mix: Mix, hop_axes: HopAxes | None, earlier: np.ndarray | None) -> NodeTables:
        """`earlier` is the structure in a warm start's vectors, with zeros for new nodes."""
        if hop_axes is None:
            self.mean_of_hops()
        else:
            self._put_side_by_side(hop_axes)
        first = self.dim - mix.structure_columns
        for table in self._tables:
            _write(table[:, first if hop_axes is None else hop_axes.own.shape[1] :], 0)
        if mix.structure_columns:
            parts = self.structure if earlier is None else self._cleora(earlier.shape[1], earlier)
            for table, part in zip(self._tables, parts, strict=True):
                _write(table[: len(part), first:], part, mix.structure_length)
        return self._tables

    def _put_side_by_side(self, axes: HopAxes) -> None:
        """By Horner's rule, so that the hops are never written out."""
        (vectors, messages), (width, count) = self._tables, axes.own.shape

        def add(matrix: np.ndarray, is_last: bool = False) -> None:
            def to_block(part: slice) -> None:
                vectors[part, :count] += self.own[part, :width] @ matrix
                if is_last:
                    vectors[part, :count] += axes.of_degree(self.log_degrees[part, None])

            by_blocks(to_block, vectors)

        _write(vectors[:, :count], 0)
        add(axes.far)
        self._smoother.spread(vectors, count, self._far_weights)
        add(axes.near)
        self._smoother.spread(vectors, count, [1.0], messages)
        add(axes.own, is_last=True)

    def _cleora(self, dim: int, earlier: np.ndarray | None) -> NodeTables:
        propagator, params = self._smoother.propagator, usual_params(earlier is not None)
        start = None if earlier is None else earlier[: propagator.nodes]
        tables = cleora(propagator, params, dim, self._key, start, is_coarse=True)
        may_be_slabs = propagator.device.kind == "cpu"
        return NodeTables(*map(np.copy, tables)) if may_be_slabs else tables


def _write(target: np.ndarray, source: np.ndarray | float, factor: float = 1) -> None:
    """On all cores, since the first use of fresh memory is slow."""
    source = np.broadcast_to(np.asarray(source, np.float32), target.shape)
    by_blocks(lambda part: np.multiply(source[part], factor, out=target[part]), target)
