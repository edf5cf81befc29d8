"""Users' histories, and the weights with which their items enter a query."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from gpu_core.data.datasets import Interactions
from gpu_core.tasks.recommend.two_tower.config import DECAYS

_FADED = 600  # baskets, after which nothing of an item is left


class Histories(NamedTuple):
    """With an order they are the events, and without one the pairs."""

    offsets: np.ndarray
    items: np.ndarray
    times: np.ndarray | None

    @classmethod
    def of(cls, dataset: Interactions, ordered: bool) -> Self:
        if ordered and (events := dataset.events):
            return cls(events.offsets, events.items, events.times)
        return cls(dataset.offsets, dataset.items, None)

    def of_users(self, first: int, end: int) -> "Histories":
        own = slice(self.offsets[first], self.offsets[end])
        times = None if self.times is None else self.times[own]
        return Histories(self.offsets[first : end + 1] - own.start, self.items[own], times)

    def opens_basket(self) -> np.ndarray:
        """bool[events]. A basket is the events of one user at one time."""
        opens = np.ones(len(self.items) + 1, bool)
        if self.times is not None:
            np.not_equal(self.times[1:], self.times[:-1], out=opens[1:-1])
            opens[self.offsets] = True
        return opens[:-1]

    def ages(self) -> np.ndarray:
        """For each event, how many baskets its user has had since. Without an order, 0."""
        if self.times is None:
            return np.zeros(len(self.items), np.int64)
        baskets = np.append(0, self.opens_basket().cumsum())
        return np.repeat(baskets[self.offsets[1:]], np.diff(self.offsets)) - baskets[1:]


def quarters(columns: int) -> list[slice]:
    """The columns that fade by each of `DECAYS`."""
    edges = [columns * part // len(DECAYS) for part in range(len(DECAYS) + 1)]
    return [slice(*ends) for ends in pairwise(edges)]


def decays_of(columns: int) -> np.ndarray:
    """float32[columns]: what each keeps at a new basket."""
    return np.array(DECAYS, np.float32).repeat([it.stop - it.start for it in quarters(columns)])


def fading(ages: np.ndarray) -> np.ndarray:
    """float32[quarters, events]: what is left of each event."""
    powers = np.array(DECAYS)[:, None] ** np.arange(_FADED + 1)
    powers[powers < powers[-1, -2]] = 0  # denormal numbers would be slow
    return powers.astype(np.float32).take(ages, axis=1, mode="clip")


def with_last(vectors: np.ndarray, last: float) -> np.ndarray:
    """Scales all but their last number to unit length, in place, and sets that number."""
    own = vectors[:, :-1]
    own /= np.sqrt(np.vecdot(own, own))[:, None] + np.float32(1e-30)
    vectors[:, -1] = last
    return vectors
