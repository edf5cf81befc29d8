"""Dividing labelled nodes into those that a classifier or a search learns from, and the others."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.datasets import Labels, places_among


def labelled_among(labels: Labels, ids: pa.Array) -> np.ndarray:
    """The rows of `labels.ids` that `ids` has, sorted by name: a file's order must not matter."""
    rows = pc.sort_indices(labels.ids).to_numpy()
    return rows[places_among(labels.ids, ids)[rows] >= 0]


def split(count: int, train_share: float, number: int = 0) -> list[np.ndarray]:
    """The training and the test part of range(count), in one of a fixed series of splits."""
    return np.split(np.random.default_rng(number).permutation(count), [int(train_share * count)])


def only(labels: Labels, rows: np.ndarray) -> Labels:
    """In the order of `rows`, and as if no other node had ever been labelled."""
    number = np.full(len(labels.ids), -1, np.int32)
    number[rows] = np.arange(len(rows))
    nodes, tags = labels.pairs[number[labels.pairs[:, 0]] >= 0].T
    names = labels.label_ids.take(np.unique(tags))
    names = names.take(pc.sort_indices(names))
    pairs = np.stack([number[nodes], places_among(labels.label_ids, names)[tags]], axis=1)
    return Labels(labels.ids.take(rows), names, np.unique(pairs, axis=0))
