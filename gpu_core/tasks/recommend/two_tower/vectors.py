"""The exported vectors of `two_tower`, from its tables. Each is written once, on all cores."""

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.tasks.recommend.two_tower.histories import Histories, decays_of

_NUMBERS_OF_A_PIECE = 2**18


def item_vectors(inputs: np.ndarray, own: np.ndarray, sides: int, items: np.ndarray) -> np.ndarray:
    """Turn the content in `inputs[all items, dim]` into input vectors, and return the outputs.

    `own` has so many `sides` of rows for each of the `items`, the output's first.
    """
    outputs, firsts = np.empty_like(inputs), np.full(len(inputs), -1)
    firsts[items] = sides * np.arange(len(items))
    pieces = min(inputs.size // _NUMBERS_OF_A_PIECE, THREADS)
    in_parallel(lambda *it: _items(inputs, outputs, own, sides, firsts, *it), len(inputs), pieces)
    return outputs


def user_vectors(inputs: np.ndarray, histories: Histories, weights: np.ndarray) -> np.ndarray:
    """Each user's query after their last event. The events' `weights` may be empty."""
    offsets, dim = histories.offsets.astype(np.int64), inputs.shape[1]
    users = np.empty((len(offsets) - 1, dim), np.float32)
    decays = decays_of(dim - 1) if histories.times is not None else np.ones(dim - 1, np.float32)
    events = (offsets, histories.items.view(), histories.opens_basket(), weights)
    events[1].flags.writeable = False  # as a mapped file's are, so that one kernel serves both
    pieces = min(len(histories.items) * dim // _NUMBERS_OF_A_PIECE, 2 * THREADS)
    in_parallel(lambda *span: _users(users, inputs, decays, *events, *span), len(users), pieces)
    return users


@kernel
def _items(
    inputs: np.ndarray,
    outputs: np.ndarray,
    own: np.ndarray,
    sides: int,
    firsts: np.ndarray,
    a: int,
    b: int,
) -> None:
    output = np.empty(inputs.shape[1] - 1, np.float32)
    for item in range(a, b):
        row, first = inputs[item], firsts[item]
        for i in range(len(output)):
            output[i] = row[i]
        for i in range(len(output) if first >= 0 else 0):
            output[i] += own[first, i]
            row[i] += own[first + sides - 1, i]
        row[-1], outputs[item, -1] = _to_unit_length(output, outputs[item]), 0


@kernel
def _users(
    users: np.ndarray,
    inputs: np.ndarray,
    decays: np.ndarray,
    offsets: np.ndarray,
    items: np.ndarray,
    opens_basket: np.ndarray,
    weights: np.ndarray,
    a: int,
    b: int,
) -> None:
    query, ones = np.empty_like(decays), np.ones_like(decays)
    for user in range(a, b):
        query[:] = 0
        for event in range(offsets[user], offsets[user + 1]):
            kept, row = decays if opens_basket[event] else ones, inputs[items[event]]
            weight = weights[event] if len(weights) else np.float32(1)
            for i in range(len(query)):
                query[i] = kept[i] * query[i] + weight * row[i]
        _to_unit_length(query, users[user])
        users[user, -1] = 1


@inlined
def _to_unit_length(source: np.ndarray, target: np.ndarray) -> float:
    """Returns the length that it had."""
    squares = np.float32(0)
    for i in range(len(source)):
        squares += source[i] * source[i]
    length = np.sqrt(squares)
    scale = np.float32(1 / length if length else 0)
    for i in range(len(source)):
        target[i] = scale * source[i]
    return length
