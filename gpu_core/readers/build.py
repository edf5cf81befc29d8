"""From numbered rows to datasets: sorted, with repeats merged."""

import numpy as np
import pyarrow as pa

from gpu_core.datasets import Graph, Labels, Triples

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
    repeats = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    merged = _merge_weights(ordered, repeats, len(keys))
    del ordered

    # Both are found before the repeats are dropped, which spares a second array of keys.
    offsets = np.searchsorted(keys, np.arange(len(ids) + 1, dtype=np.int64) << shift)
    offsets -= np.searchsorted(repeats, offsets)
    keys &= (1 << shift) - 1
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
    shift = _bits(len(ids))
    queries = _pack(heads, relations, _bits(len(relation_ids)))
    if 2 * shift + _bits(len(relation_ids)) > 63:
        queries = np.unique(queries, return_inverse=True)[1]  # ranks sort alike, in fewer bits
    _, rows = np.unique(_pack(queries, tails, shift), return_index=True)
    triples = np.stack([heads[rows], relations[rows], tails[rows]], axis=1, dtype=np.int32)
    return Triples(ids.cast(pa.large_string()), relation_ids.cast(pa.large_string()), triples)


def build_labels(
    ids: pa.Array, label_ids: pa.Array, nodes: np.ndarray, labels: np.ndarray
) -> Labels:
    _, rows = np.unique(_pack(nodes, labels, _bits(len(label_ids))), return_index=True)
    pairs = np.stack([nodes[rows], labels[rows]], axis=1, dtype=np.int32)
    return Labels(ids.cast(pa.large_string()), label_ids.cast(pa.large_string()), pairs)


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
    """Sort `keys` in place, and return `values` in their new order."""
    values = values[np.argsort(keys)]
    keys.sort()
    return values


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
