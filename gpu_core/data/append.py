"""Adding one dataset's rows to another's, without sorting the larger one again.

The base's ids keep their rows, and new ones follow in their own order.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset, Graph, Interactions, Labels, Triples, places_among
from gpu_core.spec.errors import InputError

_HEAVIEST = np.finfo(np.float32).max


def append(base: Dataset, added: Dataset, total_weights: tuple[float, float]) -> Dataset:
    """What reading both files as one would give. `total_weights` are the sums over their rows."""
    match base, added:
        case Graph(), Graph():
            return _append_graph(base, added, total_weights)
        case Interactions(), Interactions():
            return _append_interactions(base, added)
        case Triples(), Triples():
            ids, entities = _united(base.ids, added.ids)
            relation_ids, relations = _united(base.relation_ids, added.relation_ids)
            rows = _united_rows(base.triples, added.triples, [entities, relations, entities])
            return Triples(ids, relation_ids, rows)
        case Labels(), Labels():
            ids, nodes = _united(base.ids, added.ids)
            label_ids, labels = _united(base.label_ids, added.label_ids)
            return Labels(ids, label_ids, _united_rows(base.pairs, added.pairs, [nodes, labels]))
    raise TypeError(f"cannot append {added.kind} to {base.kind}")


def _append_graph(base: Graph, added: Graph, total_weights: tuple[float, float]) -> Graph:
    ids, rows = _united(base.ids, added.ids)
    sources, targets = np.repeat(rows, np.diff(added.offsets)), rows[added.neighbors]
    merge = _SparseMerge(base.offsets, base.neighbors, len(ids), sources, targets)
    # Where all edges weigh the same, a graph does not store that weight.
    old, new = (
        np.float32(total / graph.num_edges) if graph.weights is None else graph.weights
        for graph, total in zip((base, added), total_weights, strict=True)
    )
    sums = merge.sums(old, new)
    weights = None if sums.min() == sums.max() else sums
    is_counted = np.ones(len(sources), bool) if base.directed else sources <= targets
    num_edges = base.num_edges + int(is_counted[merge.fresh].sum())
    return Graph(ids, merge.offsets, merge.columns, weights, base.directed, num_edges)


def _append_interactions(base: Interactions, added: Interactions) -> Interactions:
    if base.times is not None and added.times is None:
        raise InputError(
            "The base has times, and this file has none. Name their column with the `time` option."
        )
    user_ids, users = _united(base.user_ids, added.user_ids)
    ids, items = _united(base.ids, added.ids)
    merge = _SparseMerge(
        base.offsets, base.items, len(user_ids), users[added.users], items[added.items]
    )
    old, new = (np.float32(1) if each.weights is None else each.weights for each in (base, added))
    weights = merge.sums(old, new)
    united = Interactions(ids, user_ids, merge.offsets, merge.columns)
    if base.times is not None and added.times is not None:
        united = replace(united, times=merge.values(base.times, added.times, np.maximum))
    return united if (weights == 1).all() else replace(united, weights=weights)


class _SparseMerge:
    """Compressed sparse rows, with the distinct entries (`rows`, `columns`) put in."""

    def __init__(
        self,
        offsets: np.ndarray,
        stored: np.ndarray,
        row_count: int,
        rows: np.ndarray,
        columns: np.ndarray,
    ) -> None:
        offsets = np.pad(offsets, (0, row_count + 1 - len(offsets)), "edge")
        order = np.argsort(rows.astype(np.int64) << 32 | columns)
        ends = offsets[rows[order] + 1]
        places = _bisect(stored, offsets[rows[order]], ends, columns[order])
        is_known = (places < ends) & (stored.take(places, mode="clip") == columns[order])
        self.fresh, self._fresh_places = order[~is_known], places[~is_known]
        self._known = order[is_known]
        self._known_places = (places + np.cumsum(~is_known))[is_known]  # once the others are in
        self._old_count, self._new_count = len(stored), len(rows)
        self.columns = np.insert(stored, self._fresh_places, columns[self.fresh])
        offsets[1:] += np.bincount(rows[self.fresh], minlength=row_count).cumsum()
        self.offsets = offsets

    def values(self, old: np.ndarray, new: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """Beside `columns`. Where both have an entry, `combine` makes one value of the two."""
        merged = np.insert(old, self._fresh_places, new[self.fresh])
        merged[self._known_places] = combine(merged[self._known_places], new[self._known])
        return merged

    def sums(self, old: np.ndarray | np.float32, new: np.ndarray | np.float32) -> np.ndarray:
        """A single number stands for all of that side's entries."""
        with np.errstate(over="ignore"):
            old, new = np.broadcast_to(old, self._old_count), np.broadcast_to(new, self._new_count)
            sums = self.values(old, new, np.add)
        sums[self._known_places] = np.minimum(sums[self._known_places], _HEAVIEST)
        return sums


def _united(base: pa.Array, added: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The names of both, and the int32 row of each of `added` among them."""
    in_added = places_among(base, added)  # this way round, only the few are hashed
    rows = np.full(len(added), -1, np.int32)
    rows[in_added[in_added >= 0]] = np.flatnonzero(in_added >= 0)
    is_new = rows < 0
    rows[is_new] = len(base) + np.arange(is_new.sum())
    return pa.concat_arrays([base, added.filter(is_new)]), rows


def _united_rows(base: np.ndarray, added: np.ndarray, numbers: list[np.ndarray]) -> np.ndarray:
    """Distinct and ascending, as `base` is. `numbers` renumber each column of `added`."""
    added = np.stack([each[column] for each, column in zip(numbers, added.T, strict=True)], axis=1)
    added = added[np.lexsort(added.T[::-1])]
    starts, ends = np.zeros(len(added), np.int64), np.full(len(added), len(base))
    for stored, values in zip(base.T, added.T, strict=True):
        starts = _bisect(stored, starts, ends, values)
        ends = _bisect(stored, starts, ends, values + 1)
    return np.insert(base, starts[starts == ends], added[starts == ends], axis=0)


def _bisect(
    stored: np.ndarray, starts: np.ndarray, ends: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """For each value, the first place in its own ascending range that holds no less."""
    starts, ends = starts.copy(), ends.copy()
    searching = np.flatnonzero(starts < ends)
    while len(searching):
        middles = (starts[searching] + ends[searching]) >> 1
        is_less = stored[middles] < values[searching]
        starts[searching[is_less]] = middles[is_less] + 1
        ends[searching[~is_less]] = middles[~is_less]
        searching = searching[starts[searching] < ends[searching]]
    return starts
