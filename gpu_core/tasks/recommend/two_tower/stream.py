"""The events that `two_tower` trains on, and how much each of them counts."""

from functools import partial

import numpy as np

from gpu_core.data.datasets import Interactions
from gpu_core.devices.cpu.threads import kernel
from gpu_core.planning.buffers import row_width
from gpu_core.spec.config import Config
from gpu_core.tasks.cuts import by_users
from gpu_core.tasks.recommend.factors import matrix_of
from gpu_core.tasks.recommend.recency import event_weights
from gpu_core.tasks.recommend.two_tower.config import TwoTowerParams
from gpu_core.tasks.recommend.two_tower.footprint import Stream
from gpu_core.tasks.recommend.two_tower.histories import Histories, decays_of


def stream_of(
    spec: Config[TwoTowerParams],
    dataset: Interactions,
    order: np.ndarray,
    counts: np.ndarray,
    has_features: np.ndarray,
) -> Stream[np.ndarray]:
    """`order` has the items with events, as the tables hold them. `counts` has every item's."""
    params, decays = spec.params, np.ones(row_width(spec.dim), np.float32)
    offsets, items, times = histories = Histories.of(dataset, params.ordered)
    row_of_item, (users, rows) = (
        np.zeros(len(counts), np.int32),
        np.empty((2, len(items)), np.int32),
    )
    row_of_item[order] = np.arange(len(order))
    by_users(dataset, partial(_number, offsets, items, row_of_item, users, rows))
    if times is None:
        weights = matrix_of(dataset, params.confidence, params.half_life).data
        _shuffle_each(offsets, rows, weights, np.random.default_rng(spec.seed))
        weights[offsets[:-1][np.diff(offsets) == 1]] = 0
    else:
        weights = _weights_of_events(params, dataset)
        decays[: spec.dim - 1] = decays_of(spec.dim - 1)
    weights /= np.float32(weights.mean(dtype=np.float64) or 1)
    frequencies = (counts[order] / len(rows)).astype(np.float32)
    dropouts = has_features[order] * np.float32(params.item_dropout)
    opens = histories.opens_basket()
    return Stream(offsets, users, rows, opens, weights, frequencies, dropouts, decays)


@kernel
def _number(
    offsets: np.ndarray,
    items: np.ndarray,
    row_of_item: np.ndarray,
    users: np.ndarray,
    rows: np.ndarray,
    a: int,
    b: int,
) -> None:
    for user in range(a, b):
        for event in range(offsets[user], offsets[user + 1]):
            users[event], rows[event] = user, row_of_item[items[event]]


def _weights_of_events(params: TwoTowerParams, dataset: Interactions) -> np.ndarray:
    events = dataset.events
    assert events
    pairs = (dataset.offsets, dataset.items, matrix_of(dataset, params.confidence).data)
    weights = np.empty(len(events.items), np.float32)
    by_users(dataset, partial(_share_among_repeats, *pairs, len(dataset.ids), *events[:3], weights))
    if params.half_life:
        weights *= event_weights(events, params.half_life)
    return weights


@kernel
def _share_among_repeats(
    offsets: np.ndarray,
    items: np.ndarray,
    confidences: np.ndarray,
    width: int,
    event_offsets: np.ndarray,
    event_items: np.ndarray,
    times: np.ndarray,
    shares: np.ndarray,
    a: int,
    b: int,
) -> None:
    """The events of a pair have equal shares of its confidence.

    A user's first basket has none, since there is nothing to predict it from.
    """
    of_item = np.zeros(width, np.float32)
    for user in range(a, b):
        first, end = event_offsets[user], event_offsets[user + 1]
        for pair in range(offsets[user], offsets[user + 1]):
            of_item[items[pair]] = 0
        for event in range(first, end):
            of_item[event_items[event]] += 1
        for pair in range(offsets[user], offsets[user + 1]):
            of_item[items[pair]] = confidences[pair] / of_item[items[pair]]
        for event in range(first, end):
            shares[event] = of_item[event_items[event]] if times[event] > times[first] else 0


@kernel
def _shuffle_each(
    offsets: np.ndarray, items: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> None:
    """Pairs are stored by item, and a piece of a long history should not have only similar ids."""
    for user in range(len(offsets) - 1):
        for place in range(offsets[user] + 1, offsets[user + 1]):
            other = offsets[user] + int(rng.random() * (place + 1 - offsets[user]))
            items[place], items[other] = items[other], items[place]
            weights[place], weights[other] = weights[other], weights[place]
