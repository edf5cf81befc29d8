"""Cutting timed interactions in two, so that the earlier part knows nothing of the later one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpu_core.data.columns import CHUNK_ROWS, EntryRows, slices
from gpu_core.data.datasets import Interactions
from gpu_core.data.events import Events
from gpu_core.data.sparse_rows import HEAVIEST
from gpu_core.devices.cpu.threads import THREADS, in_parallel, kernel
from gpu_core.results.links import links_from

_PAIRS_AN_ITEM = 2


def cut_at(dataset: Interactions, time: float) -> tuple[Interactions, np.ndarray]:
    """The events before `time`, with all ids, and as links the pairs that only later ones have."""
    assert dataset.events
    return divided(dataset, dataset.events.times < time)


def start_of_latest(dataset: Interactions, share: float) -> float:
    """The time from which about `share` of the events are. Some are always before it."""
    assert dataset.events
    times = dataset.events.times
    start = np.quantile(times, 1 - share, method="higher")
    return float(max(start, np.nextafter(times.min(), np.inf)))


def divided(dataset: Interactions, kept: np.ndarray) -> tuple[Interactions, np.ndarray]:
    """The dataset of the events that `kept` marks, and as links the pairs that it lacks.

    It has no unliked pairs. They have no time, so any of them may tell of what came later.
    """
    events = dataset.events
    assert events
    weights = np.empty(0, np.float32) if events.weights is None else events.weights
    pairs, sums = (dataset.offsets, dataset.items), np.empty(len(dataset.items), np.float32)
    arguments = *pairs, len(dataset.ids), events.offsets, events.items, weights, kept, sums
    by_users(dataset, partial(_add_up, *arguments))
    rest, held = with_pairs(replace(dataset, weights=sums, unliked=None), sums > 0)
    rest = replace(
        rest, weights=None if np.all(rest.weights == 1) else rest.weights, is_pruned=None
    )
    return rest.with_events(Events._make(_selected(dataset, kept, *events))), held


def with_pairs(dataset: Interactions, stays: np.ndarray) -> tuple[Interactions, np.ndarray]:
    """The dataset with only the pairs that `stays` marks, and the others as links."""
    offsets, items, weights = _selected(
        dataset, stays, dataset.offsets, dataset.items, dataset.weights
    )
    lost, held = _selected(dataset, ~stays, dataset.offsets, dataset.items)
    rest = replace(dataset, offsets=offsets, items=items, weights=weights)
    return rest, links_from(EntryRows(lost)[:], np.int32(0), held)


def by_users(dataset: Interactions, work: Callable[[int, int], object]) -> None:
    """Call `work(first, stop)` side by side on ranges of users with about equally many pairs.

    Each call may keep a few numbers for every item, so their count is bounded by the pairs.
    """
    count = len(dataset.items)
    pieces = min(THREADS, count // max(_PAIRS_AN_ITEM * len(dataset.ids), CHUNK_ROWS) + 1)
    edges = np.searchsorted(dataset.offsets, np.arange(pieces) * count // pieces).tolist()
    edges.append(len(dataset.user_ids))
    in_parallel(lambda piece, _: work(edges[piece], edges[piece + 1]), pieces, pieces)


def _selected(
    dataset: Interactions, kept: np.ndarray, offsets: np.ndarray, *columns: np.ndarray | None
) -> list[Any]:
    """The offsets and the columns of the users' sparse rows, with only the kept entries."""
    fewer = np.zeros(len(offsets), np.int64)
    by_users(dataset, partial(_count, kept, offsets, fewer[1:]))
    np.cumsum(fewer, out=fewer)
    selected = [None if it is None else np.empty(fewer[-1], it.dtype) for it in columns]

    def copy(first: int, stop: int) -> None:
        filled = fewer[first]
        for part in slices(offsets[stop], offsets[first]):
            places = np.flatnonzero(kept[part])
            for column, target in zip(columns, selected, strict=True):
                if column is not None and target is not None:
                    column[part].take(places, out=target[filled:][: len(places)], mode="clip")
            filled += len(places)

    by_users(dataset, copy)
    return [fewer, *selected]


@kernel
def _add_up(
    offsets: np.ndarray,
    items: np.ndarray,
    width: int,
    event_offsets: np.ndarray,
    event_items: np.ndarray,
    weights: np.ndarray,
    kept: np.ndarray,
    sums: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Sets each pair's weight in the kept events. Without `weights`, each weighs 1."""
    of_item = np.zeros(width)
    for user in range(first, stop):
        for event in range(event_offsets[user], event_offsets[user + 1]):
            if kept[event]:
                of_item[event_items[event]] += weights[event] if len(weights) else 1
        for pair in range(offsets[user], offsets[user + 1]):
            sums[pair], of_item[items[pair]] = min(of_item[items[pair]], HEAVIEST), 0


@kernel
def _count(
    kept: np.ndarray, offsets: np.ndarray, counts: np.ndarray, first: int, stop: int
) -> None:
    for row in range(first, stop):
        count = 0
        for entry in range(offsets[row], offsets[row + 1]):
            count += kept[entry]
        counts[row] = count
