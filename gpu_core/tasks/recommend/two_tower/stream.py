"""The events that `two_tower` trains on, and how much each of them counts."""

import numpy as np

from gpu_core.data.datasets import Interactions
from gpu_core.devices.cpu.threads import kernel
from gpu_core.planning.buffers import row_width
from gpu_core.spec.config import Config
from gpu_core.tasks.recommend.factors import matrix_of
from gpu_core.tasks.recommend.recency import event_weights
from gpu_core.tasks.recommend.two_tower.config import TwoTowerParams
from gpu_core.tasks.recommend.two_tower.footprint import Stream
from gpu_core.tasks.recommend.two_tower.histories import Histories, decays_of


def stream_of(
    spec: Config[TwoTowerParams], dataset: Interactions, order: np.ndarray, has_features: np.ndarray
) -> Stream[np.ndarray]:
    """`order` has the items with events, as the tables hold them."""
    params, decays = spec.params, np.ones(row_width(spec.dim), np.float32)
    offsets, items, times = histories = Histories.of(dataset, params.ordered)
    users = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
    rows = np.zeros(len(dataset.ids), np.int32)
    rows[order] = np.arange(len(order))
    if times is None:
        weights, rows = matrix_of(dataset, params.confidence, params.half_life).data, rows[items]
        _shuffle_each(offsets, rows, weights, np.random.default_rng(spec.seed))
        weights[offsets[:-1][np.diff(offsets) == 1]] = 0
    else:
        weights, rows = _weights_of_events(params, dataset), rows[items]
        weights[times == times[offsets[users]]] = 0
        decays[: spec.dim - 1] = decays_of(spec.dim - 1)
    weights /= weights.mean(dtype=np.float64) or 1
    frequencies = (np.bincount(rows) / len(rows)).astype(np.float32)
    dropouts = has_features[order] * np.float32(params.item_dropout)
    opens = histories.opens_basket()
    return Stream(offsets, users, rows, opens, weights, frequencies, dropouts, decays)


def _weights_of_events(params: TwoTowerParams, dataset: Interactions) -> np.ndarray:
    events = dataset.events
    assert events
    pairs = (dataset.offsets, dataset.items, matrix_of(dataset, params.confidence).data)
    weights = _shared_among_repeats(*pairs, events.offsets, events.items, len(dataset.ids))
    if params.half_life:
        weights *= event_weights(events, params.half_life)
    return weights


@kernel
def _shared_among_repeats(
    offsets: np.ndarray,
    items: np.ndarray,
    confidences: np.ndarray,
    event_offsets: np.ndarray,
    event_items: np.ndarray,
    width: int,
) -> np.ndarray:
    """The events of a pair have equal shares of its confidence."""
    shares, of_item = np.empty(len(event_items), np.float32), np.zeros(width, np.float32)
    for user in range(len(offsets) - 1):
        own = range(event_offsets[user], event_offsets[user + 1])
        for pair in range(offsets[user], offsets[user + 1]):
            of_item[items[pair]] = 0
        for event in own:
            of_item[event_items[event]] += 1
        for pair in range(offsets[user], offsets[user + 1]):
            of_item[items[pair]] = confidences[pair] / of_item[items[pair]]
        for event in own:
            shares[event] = of_item[event_items[event]]
    return shares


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
