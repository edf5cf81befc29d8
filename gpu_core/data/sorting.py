"""An external merge sort of rows by int64 keys, on all cores.

Each thread sorts a run of rows that fits its share of the budget. The runs are spooled, and then
merged one range of keys at a time, so that the threads need nothing from each other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from gpu_core.data.columns import CHUNK_ROWS, SlicedColumn, Spool, release, slices
from gpu_core.data.context import BuildContext
from gpu_core.data.threads import map_ahead

Result = TypeVar("Result")

KEY_BITS = 63
INDEX_STEP = 128
"""Every so many of a run's keys stay in memory, to find a range without reading the run."""

_MOST_MERGED_ROWS = 2**21  # a larger range gains nothing, and falls out of the cache
_MOST_TIMSORTED_RUNS = 3  # with more, NumPy's vectorised sort is quicker than merging


@dataclass(frozen=True)
class Segment:
    """Rows to sort. The first columns make the key, and the others go with it."""

    columns: Sequence[SlicedColumn]
    keep: Callable[..., np.ndarray] | None = None
    """A filter that is given a slice of each column, and says which of the rows count."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def read(self, rows: slice) -> list[np.ndarray]:
        columns = [column[rows] for column in self.columns]
        if self.keep is None or (kept := self.keep(*columns)).all():
            return columns
        return [column[kept] for column in columns]


class _SortedRun(NamedTuple):
    spools: list[Spool]
    """The keys, and then the other columns."""

    sampled: np.ndarray


class SortedRuns:
    """Rows sorted in runs, which uses up their spools. The key's columns take `widths` bits."""

    def __init__(
        self, segments: Sequence[Segment], widths: Sequence[int], context: BuildContext
    ) -> None:
        self._context = context
        count = sum(map(len, segments))
        others = segments[0].read(slice(0))[len(widths) :]
        self._types = types = [np.dtype(np.int64), *(column.dtype for column in others)]
        self._most_merged = context.rows_at_once(count)
        only_keys = not others
        step = context.rows_at_once(count, only_keys)
        self._threads = context.sorting_threads(count) if count > step else 1
        starts = range(0, count, step)
        # Each run has spools of its own, so that all threads can write at once.
        share = replace(
            context, memory=context.memory and context.memory // max(len(starts), 1) + 1
        )

        def sort_run(start: int) -> _SortedRun:
            columns = [np.empty(min(step, count - start), dtype) for dtype in types]
            columns = sorted_rows(_filled(columns, segments, start, widths))
            run = _SortedRun(
                [Spool(share, dtype) for dtype in types], columns[0][::INDEX_STEP].copy()
            )
            for spool, column in zip(run.spools, columns, strict=True):
                spool.append(column)
            return run

        self._runs: list[_SortedRun] = []
        for run in map_ahead(sort_run, starts, self._threads):
            self._runs.append(run)
            context.on_progress("sort", len(self._runs) / len(starts) / 2)
        for segment in segments:
            for used in segment.columns:
                release(used)

    def merged(self, finish: Callable[..., Result]) -> Iterator[Result]:
        """`finish(keys, *other columns)` of each range in turn. It may overwrite those.

        Equal keys are in one range, in the order of the segments' rows. No range is empty.
        """
        if not any(len(run.sampled) for run in self._runs):
            return
        sampled = np.sort(np.concatenate([run.sampled for run in self._runs]))
        # Each run is read once for each range, so many runs need ranges as large as fit.
        rows = min(self._most_merged, max(_MOST_MERGED_ROWS, 2**15 * len(self._runs)))
        if len(self._runs) == 1:  # as in a job, whose plan leaves little room beside the rows
            rows = min(rows, CHUNK_ROWS)
        lowest = np.unique(sampled[:: max(rows // INDEX_STEP, 1)]).tolist()
        del sampled
        # [runs, ranges]: where a range's rows lie, with up to `INDEX_STEP` others at each end.
        beyond = np.array([run.sampled.searchsorted(lowest) for run in self._runs]) * INDEX_STEP
        lengths = np.array([[len(run.spools[0])] for run in self._runs])
        starts = np.maximum(beyond - INDEX_STEP, 0)
        sizes = np.minimum(np.hstack([beyond[:, 1:], lengths]), lengths) - starts
        ranges = zip(lowest, [*lowest[1:], None], starts.T, sizes.T, strict=True)
        results = map_ahead(lambda each: finish(*self._between(*each)), ranges, self._threads)
        for done, result in enumerate(results, 1):
            yield result
            self._context.on_progress("sort", (1 + done / len(lowest)) / 2)
        self._runs = []

    def _between(
        self, low: int, high: int | None, starts: np.ndarray, sizes: np.ndarray
    ) -> list[np.ndarray]:
        columns, filled = [np.empty(sizes.sum(), dtype) for dtype in self._types], 0
        for run, start, size in zip(self._runs, starts.tolist(), sizes.tolist(), strict=True):
            for spool, column in zip(run.spools, columns, strict=True):
                spool.read_into(column[filled : filled + size], start)
            filled += size
        # For these keys "stable" is Timsort, which finds the sorted runs and merges them.
        if np.count_nonzero(sizes > 2 * INDEX_STEP) > _MOST_TIMSORTED_RUNS:
            columns = sorted_rows(columns)
        elif len(columns) == 1:
            columns[0].sort(kind="stable")
        else:
            order = np.argsort(columns[0], kind="stable")
            columns = [column[order] for column in columns]
        end = None if high is None else columns[0].searchsorted(high)
        return [column[columns[0].searchsorted(low) : end] for column in columns]


def bits(count: int) -> int:
    """The width of a column whose numbers are below `count`."""
    return max(count - 1, 1).bit_length()


def unpack(keys: np.ndarray, widths: Sequence[int]) -> list[np.ndarray]:
    """The int32 columns that make the keys."""
    columns = [np.empty(len(keys), np.int32) for _ in widths]
    for index, column in enumerate(columns):
        np.right_shift(keys, sum(widths[index + 1 :]), out=column, casting="unsafe")
        column &= _mask(widths[index])
    return columns


def _filled(
    columns: list[np.ndarray], segments: Sequence[Segment], start: int, widths: Sequence[int]
) -> list[np.ndarray]:
    """`columns`, filled with the keys and other values of the segments' rows from `start` on."""
    filled, stop = 0, start + len(columns[0])
    for segment in segments:
        for rows in slices(min(stop, len(segment)), max(start, 0)):
            read = segment.read(rows)
            keys = read[0]
            for column, width in zip(read[1:], widths[1:], strict=False):
                keys = _pack(keys, column, width)
            for column, values in zip(columns, [keys, *read[len(widths) :]], strict=True):
                column[filled : filled + len(keys)] = values
            filled += len(keys)
        start, stop = start - len(segment), stop - len(segment)
    return [column[:filled] for column in columns]


def sorted_rows(columns: list[np.ndarray]) -> list[np.ndarray]:
    """The columns, sorted stably by the first, which is overwritten."""
    keys, *others = columns
    if (keys[1:] >= keys[:-1]).all():  # as a dataset that is appended to is
        return columns
    if not others:
        keys.sort()
        return columns
    return [keys, *_sort_with(keys, others)]


def _sort_with(keys: np.ndarray, others: list[np.ndarray]) -> list[np.ndarray]:
    """Sort `keys` in place, and return the `others` in their new order.

    `argsort` is ten times slower than `sort`, so each key carries its position instead. Low bits
    that have to make room for it are set aside, and put back afterwards.
    """
    room, least = bits(len(keys)), keys.min()
    keys -= least
    aside = max(int(keys.max()).bit_length() + room - KEY_BITS, 0)
    low = np.empty(len(keys), np.min_scalar_type(_mask(aside)))
    for part in slices(len(keys)):
        low[part] = keys[part] & _mask(aside)
        keys[part] = _pack(keys[part] >> aside, np.arange(part.start, part.stop), room)
    keys.sort()
    ordered = [np.empty_like(values) for values in others]
    for part in slices(len(keys)):
        origins = keys[part] & _mask(room)
        for column, values in zip(ordered, others, strict=True):
            column[part] = values[origins]
        keys[part] = _pack(keys[part] >> room, low[origins], aside)

    # Only runs that differ in nothing but those low bits can still be out of order.
    runs = np.unique(keys[:-1][keys[1:] < keys[:-1]] >> aside)
    starts = np.searchsorted(keys, runs << aside)
    ends = np.searchsorted(keys, runs << aside | _mask(aside), "right")
    lengths = ends - starts
    unsorted = np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    origins = unsorted[np.argsort(keys[unsorted], kind="stable")]
    for column in (keys, *ordered):
        column[unsorted] = column[origins]
    keys += least
    return ordered


def _mask(width: int) -> int:
    return (1 << width) - 1


def _pack(high: np.ndarray, low: np.ndarray, shift: int) -> np.ndarray:
    keys = np.left_shift(high, shift, dtype=np.int64)
    return np.bitwise_or(keys, low, out=keys, dtype=np.int64)
