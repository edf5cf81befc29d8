"""How much an event still counts, and how popular each item has been lately."""

from typing import NamedTuple

import numpy as np

from gpu_core.data.datasets import Interactions
from gpu_core.data.events import Events
from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.threads import THREADS, in_parallel, kernel
from gpu_core.spec.times import DAY

_LEAST_WEIGHT = 0.01
"""An old event keeps this much, so that an item with only old events still gets a vector."""

_MOST_SAMPLED_TIMES = 2**18
_STRAY_SHARE = 0.001
"""So many events may carry a wrong date in the future without moving the present."""

_LATEST_SHARE, _LATEST_DAYS, _ENOUGH_EVENTS = 0.1, 30, 5000
_SLOWER = 8
_EVENTS_AHEAD = 24
_MOST_ITEM_TABLES, _EVENTS_WORTH_AN_ITEM = 8, 4
"""Threads that keep a number for each item are few, so that their tables stay small."""


def on_one_clock(dataset: Interactions) -> Interactions:
    """Where most users begin at the first time, times are an order that starts anew for each.

    Everyone's last event then counts as now. Otherwise the present would be the heaviest users'.
    """
    events = dataset.events
    assert events
    sizes = np.diff(events.offsets)
    firsts = events.times[events.offsets[:-1][sizes > 0]]
    if (firsts == firsts.min()).mean() <= 0.5:
        return dataset
    lasts = np.repeat(events.times[events.offsets[1:] - 1], sizes)
    return dataset.with_events(events._replace(times=np.subtract(events.times, lasts, out=lasts)))


class LatestDays(NamedTuple):
    """The end of a dataset: its last tenth of events, or 30 days if those are fewer but enough."""

    start: float
    """The time of the last event before them."""

    now: float

    @classmethod
    def of(cls, events: Events) -> "LatestDays":
        count = len(times := events.times)
        if count > _MOST_SAMPLED_TIMES:
            times = times[np.random.default_rng(0).integers(count, size=_MOST_SAMPLED_TIMES)]
        times = np.sort(times)

        def before_last(share: float) -> float:
            return float(times[max(len(times) - 1 - int(share * len(times)), 0)])

        now = before_last(_STRAY_SHARE)
        month = min(now - _LATEST_DAYS * DAY, before_last(_ENOUGH_EVENTS / count))
        start = max(before_last(_LATEST_SHARE), month)
        last = int(np.count_nonzero((times <= start) & (times < now))) - 1
        return cls(float(times[max(last, 0)]), now)

    @property
    def half_life(self) -> float:
        """The seconds in which an item's recent popularity halves."""
        return (self.now - self.start) / 3 or 1.0


class Popularity(NamedTuple):
    """float32[items] each: an item's users, who count for less the longer ago they last came."""

    recent: np.ndarray
    lasting: np.ndarray
    """With a half-life that is eight times as long."""

    @classmethod
    def of(cls, dataset: Interactions, now: float, half_life: float) -> "Popularity":
        assert dataset.events
        common = (*dataset.events[:3], len(dataset.ids), now, _SLOWER * half_life)
        # Not one for each core, since the sums would then round differently from host to host.
        pieces = len(dataset.events.items) // (_EVENTS_WORTH_AN_ITEM * len(dataset.ids) or 1)
        users, pieces = len(dataset.user_ids), min(pieces, _MOST_ITEM_TABLES)
        counts = sum(in_parallel(lambda *span: _faded_users(*common, *span), users, pieces))
        return cls(*np.transpose(counts).astype(np.float32, order="C"))

    @classmethod
    def now(cls, dataset: Interactions) -> "Popularity":
        dataset = on_one_clock(dataset)
        assert dataset.events
        latest = LatestDays.of(dataset.events)
        return cls.of(dataset, latest.now, latest.half_life)

    def logs(self) -> np.ndarray:
        """[2, items]"""
        return np.log1p(self)


@kernel
def _faded_users(
    offsets: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    width: int,
    now: float,
    half_life: float,
    a: int,
    b: int,
) -> np.ndarray:
    """[items, (recent, lasting)] of the users from `a` to `b`."""
    counts, last_users = np.zeros((width, 2)), np.full(width, -1, np.int32)
    for user in range(b - 1, a - 1, -1):
        for event in range(offsets[user + 1] - 1, offsets[user] - 1, -1):
            item, coming = items[event], items[max(event - _EVENTS_AHEAD, 0)]
            simd.prefetch(counts, coming, 0, True)
            simd.prefetch_item(last_users, coming)
            if last_users[item] != user:
                last_users[item] = user
                left = np.exp2(min(times[event] - now, 0) / half_life)
                counts[item, 0] += left**_SLOWER
                counts[item, 1] += left
    return counts


def event_weights(events: Events, half_life: float) -> np.ndarray:
    """float32 beside the events: 1 for a user's last, and half as much `half_life` days before.

    Ages count from each user's own last event. So a user who has been away keeps their taste, and
    times may be an order that starts anew for each user.
    """
    weights = np.empty(len(events.times), np.float32)
    arrays = (events.offsets, events.times, half_life * DAY, weights)
    in_parallel(lambda *users: _fade(*arrays, *users), len(events.offsets) - 1)
    return weights


@kernel
def _fade(
    offsets: np.ndarray, times: np.ndarray, half_life: float, weights: np.ndarray, a: int, b: int
) -> None:
    for user in range(a, b):
        for event in range(offsets[user], offsets[user + 1]):
            age = times[offsets[user + 1] - 1] - times[event]
            weights[event] = max(np.exp2(-age / half_life), _LEAST_WEIGHT)


def pair_weights(dataset: Interactions, half_life: float) -> np.ndarray:
    """float32 beside the pairs: the `event_weights` of each one's latest event."""
    events = dataset.events
    assert events
    latest, weights = np.empty(len(dataset.items), np.float32), event_weights(events, half_life)
    common = (dataset.offsets, dataset.items, len(dataset.ids), *events[:2], weights, latest)
    pieces = min(THREADS, _MOST_ITEM_TABLES)
    in_parallel(lambda *users: _take_latest(*common, *users), len(dataset.offsets) - 1, pieces)
    return latest


@kernel
def _take_latest(
    offsets: np.ndarray,
    items: np.ndarray,
    width: int,
    event_offsets: np.ndarray,
    event_items: np.ndarray,
    values: np.ndarray,
    latest: np.ndarray,
    a: int,
    b: int,
) -> None:
    of_item = np.zeros(width, np.float32)
    for user in range(a, b):
        for event in range(event_offsets[user], event_offsets[user + 1]):
            of_item[event_items[event]] = values[event]
        for pair in range(offsets[user], offsets[user + 1]):
            latest[pair] = of_item[items[pair]]
