"""From numbered rows to datasets: sorted, with repeats merged."""

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Graph, Interactions, Labels, Triples

KEY_BITS = 63

_CHUNK = 2**18
_LIGHTEST, _HEAVIEST = np.finfo(np.float32).tiny, np.finfo(np.float32).max


def build_graph(
    ids: pa.Array,
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    directed: bool,
) -> Graph:
    """`sources` and `targets` are rows of `ids`. Repeats add their weights, which are positive."""
    shift = _bits(len(ids))
    count = len(sources)
    mirrored = slice(0) if directed else _not_loops(sources, targets)
    back_sources, back_targets = targets[mirrored], sources[mirrored]
    keys = np.empty(count + len(back_sources), np.int64)
    _pack(sources, targets, shift, out=keys[:count])
    _pack(back_sources, back_targets, shift, out=keys[count:])
    del back_sources, back_targets

    if weights is None or not count or weights.min() == weights.max():
        keys.sort()
        ordered = None
    else:
        ordered = _sort_with(keys, np.concatenate([weights, weights[mirrored]], dtype=np.float32))
    repeats = _repeats(keys)
    merged = _merge_weights(ordered, repeats, len(keys))
    del ordered

    # Both are found before the repeats are dropped, which spares a second array of keys.
    offsets = np.searchsorted(keys, np.arange(len(ids) + 1, dtype=np.int64) << shift)
    offsets -= np.searchsorted(repeats, offsets)
    keys &= _mask(shift)
    neighbors = keys.astype(np.int32)
    del keys
    neighbors = np.delete(neighbors, repeats)

    loops = len(np.unique(sources[sources == targets]))
    num_edges = len(neighbors) if directed else (len(neighbors) + loops) // 2
    return Graph(ids.cast(pa.large_string()), offsets, neighbors, merged, directed, num_edges)


def build_triples(
    ids: pa.Array,
    relation_ids: pa.Array,
    heads: np.ndarray,
    relations: np.ndarray,
    tails: np.ndarray,
) -> Triples:
    rows = _distinct_rows([heads, relations, tails], [len(ids), len(relation_ids), len(ids)])
    return Triples(ids.cast(pa.large_string()), relation_ids.cast(pa.large_string()), rows)


def build_interactions(
    user_ids: pa.Array,
    item_ids: pa.Array,
    users: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> Interactions:
    """`users` and `items` are rows of their ids. Repeats add their weights, which are positive."""
    shift = _bits(len(item_ids))
    keys = _pack(users, items, shift)
    if weights is None and times is None:
        keys.sort()
    else:
        order = _sort_with(keys, np.arange(len(keys)))
    firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    if weights is None:
        sums = np.diff(firsts, append=len(keys))
    else:
        sums = np.add.reduceat(weights[order], firsts, dtype=np.float64)
    keys = keys[firsts]
    return Interactions(
        item_ids.cast(pa.large_string()),
        user_ids.cast(pa.large_string()),
        np.searchsorted(keys, np.arange(len(user_ids) + 1, dtype=np.int64) << shift),
        (keys & _mask(shift)).astype(np.int32),
        None if (sums == 1).all() else np.clip(sums, _LIGHTEST, _HEAVIEST).astype(np.float32),
        None if times is None else np.maximum.reduceat(times[order], firsts, dtype=np.float64),
    )


def build_labels(
    ids: pa.Array, label_ids: pa.Array, nodes: np.ndarray, labels: np.ndarray
) -> Labels:
    pairs = _distinct_rows([nodes, labels], [len(ids), len(label_ids)])
    return Labels(ids.cast(pa.large_string()), label_ids.cast(pa.large_string()), pairs)


def _distinct_rows(columns: list[np.ndarray], sizes: list[int]) -> np.ndarray:
    widths = [_bits(size) for size in sizes]
    if sum(widths) > KEY_BITS:
        rows = np.stack(columns, axis=1, dtype=np.int32)[np.lexsort(columns[::-1])]
        return np.delete(rows, np.flatnonzero((rows[1:] == rows[:-1]).all(axis=1)) + 1, axis=0)
    keys = np.zeros(len(columns[0]), np.int64)
    for column, width in zip(columns, widths, strict=True):
        _pack(keys, column, width, out=keys)
    keys.sort()
    keys = np.delete(keys, _repeats(keys))
    rows = np.empty((len(keys), len(columns)), np.int32)
    for index in reversed(range(len(columns))):
        rows[:, index] = keys & _mask(widths[index])
        keys >>= widths[index]
    return rows


def _repeats(sorted_keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(sorted_keys[1:] == sorted_keys[:-1]) + 1


def _mask(bits: int) -> int:
    return (1 << bits) - 1


def _bits(count: int) -> int:
    return max(count - 1, 1).bit_length()


def _pack(
    high: np.ndarray, low: np.ndarray, shift: int, out: np.ndarray | None = None
) -> np.ndarray:
    keys = np.left_shift(high, shift, out=out, dtype=np.int64)
    return np.bitwise_or(keys, low, out=keys, dtype=np.int64)


def _not_loops(sources: np.ndarray, targets: np.ndarray) -> np.ndarray | slice:
    differ = sources != targets
    return slice(None) if differ.all() else differ


def _sort_with(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sort `keys` in place, and return `values` in their new order.

    `argsort` is ten times slower than `sort`, so each key carries its position instead. Low bits
    that have to make room for it are set aside, and put back afterwards.
    """
    room = _bits(len(keys))
    aside = max(int(keys.max()).bit_length() + room - KEY_BITS, 0)
    low = np.empty(len(keys), np.min_scalar_type(_mask(aside)))
    parts = [slice(start, start + _CHUNK) for start in range(0, len(keys), _CHUNK)]
    for part in parts:
        low[part] = keys[part] & _mask(aside)
        keys[part] = _pack(keys[part] >> aside, np.arange(*part.indices(len(keys))), room)
    keys.sort()
    ordered = np.empty_like(values)
    for part in parts:
        origins = keys[part] & _mask(room)
        ordered[part] = values[origins]
        keys[part] = _pack(keys[part] >> room, low[origins], aside)

    # Only runs that differ in nothing but those low bits can still be out of order.
    runs = np.unique(keys[:-1][keys[1:] < keys[:-1]] >> aside)
    starts, ends = np.searchsorted(keys, [runs << aside, (runs + 1) << aside])
    lengths = ends - starts
    unsorted = np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    origins = unsorted[np.argsort(keys[unsorted])]
    keys[unsorted], ordered[unsorted] = keys[origins], ordered[origins]
    return ordered


def _merge_weights(
    weights: np.ndarray | None, repeats: np.ndarray, count: int
) -> np.ndarray | None:
    """The weight of each distinct key, or None if all are equal. Overwrites `weights`."""
    if weights is None and not len(repeats):
        return None
    merged = np.ones(count, np.float32) if weights is None else weights
    if len(repeats):
        runs = np.flatnonzero(np.diff(repeats, prepend=-1) > 1)
        firsts = repeats[runs] - 1
        sums = np.add.reduceat(merged[repeats], runs, dtype=np.float64) + merged[firsts]
        merged[firsts] = np.minimum(sums, _HEAVIEST)
        merged = np.delete(merged, repeats)
    return None if merged.min() == merged.max() else np.maximum(merged, _LIGHTEST, out=merged)
