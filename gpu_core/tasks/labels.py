"""Matching labelled nodes with a dataset, and dividing them into a training and a test part."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.datasets import Labels, places_among
from gpu_core.data.sorting import unpack


def labelled_among(labels: Labels, ids: pa.Array) -> np.ndarray:
    """The rows of `labels.ids` that `ids` has, sorted by name: a file's order must not matter."""
    rows = pc.sort_indices(labels.ids).to_numpy()
    return rows[places_among(labels.ids, ids)[rows] >= 0]


def split(count: int, train_share: float, number: int = 0) -> list[np.ndarray]:
    """The training and the test part of range(count), in one of a fixed series of splits."""
    return np.split(np.random.default_rng(number).permutation(count), [int(train_share * count)])


def only(labels: Labels, rows: np.ndarray) -> Labels:
    """The labels of `rows`, in that order, as if no other node had ever been labelled."""
    number = np.full(len(labels.ids), -1, np.int32)
    number[rows] = np.arange(len(rows))
    nodes, tags = labels.pairs[number[labels.pairs[:, 0]] >= 0].T
    names = labels.label_ids.take(np.unique(tags))
    names = names.take(pc.sort_indices(names))
    keys = number[nodes].astype(np.int64) << 31 | places_among(labels.label_ids, names)[tags]
    return Labels(labels.ids.take(rows), names, np.stack(unpack(np.sort(keys), [31, 31]), axis=1))


def with_label_ids(labels: Labels, names: pa.Array) -> Labels:
    """The labels, numbered as in `names`, which has them all."""
    nodes, tags = labels.pairs.T
    pairs = np.stack([nodes, places_among(labels.label_ids, names)[tags]], axis=1)
    return Labels(labels.ids, names, pairs)


def warn_of_unmatched(matched: int, unmatched: int, warn: Callable[[str], None]) -> None:
    """The numbers of labelled ids that the dataset has, and lacks."""
    if unmatched > matched:
        warn(
            f"The labels barely match the dataset: only {matched:,} of their "
            f"{matched + unmatched:,} ids are in it, and the figures rest on those alone. Check "
            "that both files use the same ids, which are compared as case-sensitive text."
        )
    elif unmatched:
        warn(f"{unmatched:,} labelled ids are not in the dataset, and were left out.")
