"""Building a dataset's arrays from rows in any order: sorted, with repeats merged."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpu_core.data import sorting
from gpu_core.data.columns import EntryRows, Spool, slices, unmapped
from gpu_core.data.context import IN_MEMORY, BuildContext
from gpu_core.data.datasets import Graph, Interactions, Triples
from gpu_core.data.events import sort_events
from gpu_core.data.sorting import Segment, SortedRuns, bits, unpack
from gpu_core.data.sparse_rows import (
    HEAVIEST,
    LIGHTEST,
    SparseRows,
    Weights,
    as_weights,
    is_first,
    row_lengths,
)

_EVENTS_SHARE = 0.75
"""Of the time that sorting takes. The pairs, which come from the ordered events, take the rest."""


def merge_arcs(
    ids: pa.Array, arcs: Sequence[Segment], directed: bool, context: BuildContext
) -> Graph:
    """The graph of rows of source, target and perhaps weight. Undirected edges come both ways."""
    widths = [bits(len(ids))] * 2

    def finish(keys: np.ndarray, weights: np.ndarray | None = None) -> tuple:
        sums = _arc_weights(weights, are_first := is_first(keys))
        sources, targets = unpack(keys if len(sums) == len(keys) else keys[are_first], widths)
        return row_lengths(sources), targets, sums, int(np.count_nonzero(sources == targets))

    rows, weights, loops = SparseRows(len(ids), context), Weights(context), 0
    for lengths, targets, sums, its_loops in SortedRuns(arcs, widths, context).merged(finish):
        rows.add(lengths, targets)
        weights.add(sums)
        loops += its_loops
    offsets, neighbors = rows.finish()
    num_edges = len(neighbors) if directed else (len(neighbors) + loops) // 2
    stored = weights.spool.finish() if len(weights.extremes) > 1 else None
    return Graph(ids.cast(pa.large_string()), offsets, neighbors, stored, directed, num_edges)


def merge_pairs(
    user_ids: pa.Array,
    item_ids: pa.Array,
    pairs: Sequence[Segment],
    has_times: bool,
    context: BuildContext,
) -> Interactions:
    """The interactions in rows of user, item, perhaps weight, and with `has_times` time."""
    widths, events = [bits(len(user_ids)), bits(len(item_ids))], None
    if has_times:
        events = sort_events(len(user_ids), pairs, context.part(0, _EVENTS_SHARE))
        columns = [unmapped(it) for it in (events.items, events.weights) if it is not None]
        pairs = [Segment([EntryRows(events.offsets), *columns])]
        context = context.part(_EVENTS_SHARE, 1)

    def finish(keys: np.ndarray, weights: np.ndarray | None = None) -> tuple:
        firsts = np.flatnonzero(is_first(keys))
        if weights is None:
            sums = np.diff(firsts, append=len(keys))
        else:
            sums = np.add.reduceat(weights, firsts, dtype=np.float64)
        users, items = unpack(keys[firsts], widths)
        return row_lengths(users), items, as_weights(sums)

    rows, weights = SparseRows(len(user_ids), context), Weights(context)
    for lengths, items, sums in SortedRuns(pairs, widths, context).merged(finish):
        rows.add(lengths, items)
        weights.add(sums)
    return Interactions(
        item_ids.cast(pa.large_string()),
        user_ids.cast(pa.large_string()),
        *rows.finish(),
        None if weights.extremes <= {1} else weights.spool.finish(),
    ).with_events(events)


def with_unliked(
    liked: Interactions, seen: Sequence[Segment], context: BuildContext
) -> Interactions:
    """`seen` has rows of user and item. Those that are not among the pairs become `unliked`."""
    if not sum(map(len, seen)):
        return liked
    widths = [bits(len(liked.user_ids)), bits(len(liked.ids))]

    def finish(keys: np.ndarray) -> np.ndarray:
        keys = keys[is_first(keys)]
        users, items = unpack(keys, widths)
        is_liked = np.zeros(len(keys), bool)
        for part in slices(liked.offsets[users[-1] + 1], liked.offsets[users[0]]):
            owners = np.searchsorted(liked.offsets, np.arange(part.start, part.stop), "right") - 1
            own = owners << widths[1] | liked.items[part]
            places = np.searchsorted(keys, own).clip(max=len(keys) - 1)
            is_liked[places[keys[places] == own]] = True
        return np.stack([users, items], axis=1)[~is_liked]

    unliked = Spool(context, np.int32, 2, kept=True)
    for part in SortedRuns(seen, widths, context).merged(finish):
        unliked.append(part)
    return replace(liked, unliked=unliked.finish()) if len(unliked) else liked


def merge_triples(
    ids: pa.Array, relation_ids: pa.Array, rows: Sequence[Segment], context: BuildContext
) -> Triples:
    """The triples in rows of head, relation, tail and perhaps weight. Repeats keep the greatest."""
    sizes = [len(ids), len(relation_ids), len(ids)]
    triples, weights = Spool(context, np.int32, 3, kept=True), Weights(context)
    for part, *greatest in _distinct(rows, sizes, context):
        triples.append(part)
        if greatest:
            weights.add(as_weights(greatest[0]))
    names = ids.cast(pa.large_string()), relation_ids.cast(pa.large_string())
    stored = None if weights.extremes <= {1} else weights.spool.finish()
    return Triples(*names, triples.finish(), stored)


def graph_of(dataset: Triples, context: BuildContext = IN_MEMORY) -> Graph:
    """The triples as undirected edges. Two linked nodes get the greatest weight between them."""
    heads, _, tails = dataset.triples.T
    given = [dataset.weights] if dataset.weights is not None and dataset.counts.weighted else []
    arcs = [Segment([heads, tails, *given]), Segment([tails, heads, *given])]
    rows, weights, loops = SparseRows(len(dataset.ids), context), Weights(context), 0
    for ends, *greatest in _distinct(arcs, [len(dataset.ids)] * 2, context):
        rows.add(row_lengths(ends[:, 0]), ends[:, 1])
        loops += int(np.count_nonzero(ends[:, 0] == ends[:, 1]))
        if greatest:
            weights.add(greatest[0])
    offsets, neighbors = rows.finish()
    stored = weights.spool.finish() if given else None
    return Graph(dataset.ids, offsets, neighbors, stored, False, (len(neighbors) + loops) // 2)


def distinct_rows(
    rows: Sequence[Segment], sizes: Sequence[int], context: BuildContext
) -> np.ndarray:
    """int32[rows, columns], ascending. Each column's numbers are below its size."""
    distinct = Spool(context, np.int32, len(sizes), kept=True)
    for (part,) in _distinct(rows, sizes, context):
        distinct.append(part)
    return distinct.finish()


def _distinct(
    rows: Sequence[Segment], sizes: Sequence[int], context: BuildContext
) -> Iterator[list[np.ndarray]]:
    """Ranges of `distinct_rows`. A column beyond `sizes` follows, as each row's maximum."""
    widths = [bits(size) for size in sizes]
    if sum(widths) > sorting.KEY_BITS:
        del widths[2:]  # two columns always fit, and a third then goes beside the key

    def finish(keys: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        are_first, values = is_first(keys), list(others)
        if len(widths) == len(sizes):
            columns = unpack(keys[are_first], widths)
        else:  # a key's rank within the range is narrow enough to make room for the last column
            keys, ranks = keys[are_first], np.cumsum(are_first) - 1
            ranked, *values = sorting.sorted_rows([ranks << 31 | others[0], *others[1:]])
            ranks, last = unpack(ranked[are_first := is_first(ranked)], [31, 31])
            columns = [*unpack(keys[ranks], widths), last]
        greatest = (np.maximum.reduceat(it, np.flatnonzero(are_first)) for it in values)
        return [np.stack(columns, axis=1), *greatest]

    return SortedRuns(rows, widths, context).merged(finish)


def _arc_weights(weights: np.ndarray | None, are_first: np.ndarray) -> np.ndarray:
    """The float32 sum for each distinct key, at 1 a row without `weights`. Overwrites those."""
    merged = np.ones(len(are_first), np.float32) if weights is None else weights
    if len(repeats := np.flatnonzero(~are_first)):
        runs = np.flatnonzero(np.diff(repeats, prepend=-1) > 1)
        firsts = repeats[runs] - 1
        sums = np.add.reduceat(merged[repeats], runs, dtype=np.float64) + merged[firsts]
        merged[firsts] = np.minimum(sums, HEAVIEST)
        merged = merged[are_first]
    return np.maximum(merged, LIGHTEST, out=merged)
