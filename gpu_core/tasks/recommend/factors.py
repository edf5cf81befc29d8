"""What the recommenders start from and give: a matrix of confidences, and two tables.

In a warm start, a new user or item begins at the mean of its old partners.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gpu_core.data.columns import slices
from gpu_core.data.datasets import Interactions, as_csr_array
from gpu_core.data.threads import for_each, map_ahead
from gpu_core.devices.device import Array
from gpu_core.engine.tables import HostTable
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.results.artifacts import Export, Writer
from gpu_core.results.ranking import NO_ROWS
from gpu_core.results.warm_start import Match, WarmStart
from gpu_core.tasks.recommend.config import Confidence
from gpu_core.tasks.recommend.recency import pair_weights
from gpu_core.tasks.recommend.time_fit import TimeFit


def matrix_of(
    dataset: Interactions, confidence: Confidence = "none", half_life: float = 0
) -> csr_array:
    """float32[users, items], whose entries have a mean of 1. The weights' unit has no effect."""
    weights, values = dataset.weights, None
    if weights is not None and confidence != "none":
        values = _confidences(weights, confidence == "log")
    if half_life:
        faded = pair_weights(dataset, half_life)
        values = faded if values is None else np.multiply(values, faded, out=faded)
        values /= np.float32(values.mean(dtype=np.float64))
    if values is None:
        values = np.ones(len(dataset.items), np.float32)
    return as_csr_array(values, dataset.items, dataset.offsets, len(dataset.ids))


def _confidences(weights: np.ndarray, takes_log: bool) -> np.ndarray:
    """In float64 until they have a mean of 1, since weights may be of any size."""
    unit = np.float64(np.median(weights[:: len(weights) // 2**20 + 1]))

    def exact(part: slice) -> tuple[slice, np.ndarray, float]:
        own = np.log1p(weights[part] / unit) if takes_log else weights[part] / unit
        return part, own, own.sum()

    parts = list(map_ahead(exact, slices(len(weights)), inline=1))
    mean, values = sum(it[2] for it in parts) / len(weights), np.empty(len(weights), np.float32)
    for_each(lambda it: np.divide(it[1], mean, out=values[it[0]]), parts)
    return values


class Trained(NamedTuple):
    users: HostTable
    items: HostTable
    """Both as they are exported."""

    samples: int
    search: SearchBuffers[Array]
    """The footprint's, allocated on the first device."""

    exports: tuple[Export, ...] = ()
    files: Mapping[str, Writer | np.ndarray] = {}
    """Both are what else the model saves."""


class EarlierVectors:
    def __init__(self, warm: WarmStart) -> None:
        self._users, self._items, self.freeze = warm.matches["users"], warm.nodes, warm.freeze
        self.user_lr_scales, self.item_lr_scales = map(warm.lr_scales, (self._users, self._items))
        self.have_trend = bool(warm.earlier and TimeFit.of(warm.earlier).has_trend)

    @property
    def known(self) -> np.ndarray:
        """bool[items + users]"""
        return np.concatenate([self._items.known, self._users.known])

    def copy(self, users: HostTable, items: HostTable) -> None:
        self._users.copy("users", users)
        self._items.copy("embeddings", items)

    def initialize(self, matrix: csr_array, users: HostTable, items: HostTable) -> None:
        """Copy the old rows and place the new ones. A row with no old partner stays random."""
        self.copy(users, items)
        _place(users, self._users, matrix, items, self._items.known)
        if not self._items.known.all():
            of_new = _with_columns(matrix, ~self._items.known).T
            _place(items, self._items, of_new, users, self._users.known)


def _with_columns(matrix: csr_array, kept: np.ndarray) -> csr_array:
    """The matrix with zeros in the other columns, which is far quicker to transpose."""

    def entries_in(part: slice) -> np.ndarray:
        return part.start + np.flatnonzero(kept.take(matrix.indices[part]))

    entries = np.concatenate([NO_ROWS, *map_ahead(entries_in, slices(matrix.nnz), inline=1)])
    offsets = np.searchsorted(entries, matrix.indptr)
    return as_csr_array(matrix.data[entries], matrix.indices[entries], offsets, matrix.shape[1])


def _place(
    table: HostTable, match: Match, matrix: csr_array, others: HostTable, old: np.ndarray
) -> None:
    if not len(new := np.flatnonzero(~match.known)):
        return
    pairs = csr_array(matrix[new] * old)
    for part in table.chunks(len(new)):
        own = pairs[part]
        totals, sums = own.sum(axis=1), np.zeros((own.shape[0], table.dim), np.float32)
        partners = np.unique(own.indices)
        for some in (partners[piece] for piece in others.chunks(len(partners))):
            sums += own[:, some] @ others.vectors(some)
        linked = totals > 0
        means = sums[linked] / totals[linked, None]
        table.values[table.rows(new[part][linked]), : table.dim] = means
        match.placed[new[part][linked]] = True
