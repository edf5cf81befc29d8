"""The pairs that a recommender is tested on."""

from dataclasses import replace

import numpy as np

from gpu_core.data.datasets import Interactions


def hold_out(dataset: Interactions, share: float, seed: int) -> tuple[Interactions, Interactions]:
    """The rest, and each user's latest share, or without times a random one. Both keep all ids.

    A user keeps at least one pair. With one seed, a smaller share is part of a larger.
    """
    random, sizes, users = np.random.default_rng(seed), np.diff(dataset.offsets), dataset.users
    counts = np.minimum(share * sizes + random.random(len(sizes)), np.maximum(sizes - 1, 0))
    times = () if dataset.times is None else (dataset.times,)
    order = np.lexsort((random.random(len(users), np.float32), *times, users))
    held = np.empty(len(users), bool)
    held[order] = np.arange(len(users)) >= (dataset.offsets[1:] - counts.astype(np.int64))[users]
    return _only(dataset, ~held), _only(dataset, held)


def _only(dataset: Interactions, kept: np.ndarray) -> Interactions:
    weights, times = (
        None if own is None else own[kept] for own in (dataset.weights, dataset.times)
    )
    offsets = np.append(0, np.cumsum(kept))[dataset.offsets]
    return replace(
        dataset, offsets=offsets, items=dataset.items[kept], weights=weights, times=times
    )
