"""The timed rows of interactions, and putting them in order within a budget."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpu_core.data.columns import CHUNK_ROWS, EntryRows, Mapped, SlicedColumn, Spool, chunks, slices
from gpu_core.data.context import BuildContext
from gpu_core.data.sorting import KEY_BITS, Segment, SortedRuns, bits, sorted_rows
from gpu_core.data.sparse_rows import SparseRows, Weights, as_weights, is_first, row_lengths
from gpu_core.data.threads import map_ahead

_TIME_BITS = 40  # they cut a year into steps of 30 microseconds


class Events(NamedTuple):
    """The liked rows, by user, then time, then item."""

    offsets: np.ndarray
    """int64: the events of user u are at `offsets[u]:offsets[u + 1]`."""

    items: np.ndarray
    """int32"""

    times: np.ndarray
    """float64 seconds since 1970."""

    weights: np.ndarray | None
    """Positive float32. None if all are 1."""

    def summary(self) -> tuple[float, float, int]:
        """The first and the last time, and the number of distinct pairs of a user and a time."""
        times, starts = self.times, self.offsets[:-1][np.diff(self.offsets) > 0]

        def of_part(part: slice) -> tuple[float, float, int]:
            own = times[max(part.start - 1, 0) : part.stop]
            opens = is_first(own)[part.start - part.stop :]
            opens[starts[slice(*starts.searchsorted([part.start, part.stop]))] - part.start] = True
            return own.min(), own.max(), int(np.count_nonzero(opens))

        firsts, lasts, counts = zip(*map_ahead(of_part, slices(len(times)), inline=1), strict=True)
        return float(min(firsts)), float(max(lasts)), sum(counts)


def one_a_pair(
    offsets: np.ndarray, items: np.ndarray, times: SlicedColumn, weights: np.ndarray | None
) -> Events:
    """The events of pairs that have a time each. They are sorted a few users at a time."""
    own_weights = None if weights is None else np.empty_like(weights)
    events = Events(offsets, np.empty_like(items), np.empty(len(items)), own_weights)
    starts = offsets[np.searchsorted(offsets, np.arange(0, len(items), CHUNK_ROWS))]
    for start, stop in pairwise(np.unique([*starts, len(items)])):
        rows = slice(start, stop)
        order = np.lexsort((seconds := times[rows], EntryRows(offsets)[rows]))
        events.items[rows], events.times[rows] = items[rows][order], seconds[order]
        if own_weights is not None and weights is not None:
            own_weights[rows] = weights[rows][order]
    return events


def sort_events(users: int, rows: Sequence[Segment], context: BuildContext) -> Events:
    """The events in rows of user, item, perhaps weight, and time. Equal ones keep their order.

    A time is too wide for the sort's key, so the key has its step on a scale from first to last.
    """
    width = min(KEY_BITS - bits(users), _TIME_BITS)
    ends = [(it.min(), it.max()) for each in rows for it in chunks(each.columns[-1])] or [(0, 0)]
    first, last = np.min(ends) / 2, np.max(ends) / 2  # halves, whose difference cannot overflow

    def steps(times: np.ndarray) -> np.ndarray:
        return ((times / 2 - first) / ((last - first) or 1) * (2**width - 1)).astype(np.int64)

    def keyed(segment: Segment) -> Segment:
        (owners, *others), keep = segment.columns, segment.keep
        columns = [owners, Mapped(Mapped(others[-1], _doubles), steps), *others]
        return Segment(columns, keep and (lambda owners, _, *others: keep(owners, *others)))

    def finish(keys: np.ndarray, *columns: np.ndarray) -> tuple:
        if (order := _order_within_steps(keys, columns[0], columns[-1])) is not None:
            columns = tuple(column[order] for column in columns)
        items, *weights, times = columns
        own = as_weights(weights[0]) if weights else np.broadcast_to(np.float32(1), len(keys))
        return row_lengths(keys >> width), items, times, own

    items, weights = SparseRows(users, context), Weights(context)
    times = Spool(context, np.float64, kept=True)
    runs = SortedRuns(list(map(keyed, rows)), [bits(users), width], context)
    for lengths, its_items, its_times, its_weights in runs.merged(finish):
        items.add(lengths, its_items)
        times.append(its_times)
        weights.add(its_weights)
    stored = None if weights.extremes <= {1} else weights.spool.finish()
    return Events(*items.finish(), times.finish(), stored)


def _doubles(times: np.ndarray) -> np.ndarray:
    return times.astype(np.float64, copy=False)


def _order_within_steps(
    keys: np.ndarray, items: np.ndarray, times: np.ndarray
) -> np.ndarray | None:
    """What sorts the rows of each key by time and item. None if no two rows share a key."""
    starts = is_first(keys)
    if starts.all():
        return None
    order = np.arange(len(keys))
    if (late := ~starts[1:] & (times[1:] < times[:-1])).any():
        unsorted = np.flatnonzero(np.isin(keys, keys[1:][late]))
        order[unsorted] = unsorted[np.lexsort((times[unsorted], keys[unsorted]))]
        items, times = items[order], times[order]
    baskets = np.cumsum(starts | is_first(times))
    return sorted_rows([baskets << bits(int(items.max()) + 1) | items, order])[1]
