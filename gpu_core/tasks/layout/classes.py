"""A class for each labelled point, and how well a layout keeps the classes apart."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Labels, places_among
from gpu_core.engine.tables import HostTable
from gpu_core.spec.errors import EvaluationError
from gpu_core.tasks.labels import warn_of_unmatched
from gpu_core.tasks.layout.footprint import MAX_LABELLED_POINTS

_VOTERS = 10
_MOST_SCORED = 20_000


class Classes(NamedTuple):
    of_point: np.ndarray
    """An index into `names`, or -1. Of several labels, a point has the commonest."""

    names: pa.Array
    """Those that are commonest in the labels' file come first, as on the map."""

    unknown_ids: int
    """Labelled ids that no point has."""


def classes_of(ids: pa.Array, labels: Labels) -> Classes:
    point_of = places_among(labels.ids, ids)
    points, given = point_of[labels.pairs[:, 0]], labels.pairs[:, 1]
    points, given = points[points >= 0], given[points >= 0]
    sizes = np.bincount(labels.pairs[:, 1], minlength=len(labels.label_ids))
    order = np.argsort(-sizes, kind="stable")
    of_point = np.full(len(ids), len(order))
    np.minimum.at(of_point, points, np.argsort(order)[given])
    of_point[of_point == len(order)] = -1
    return Classes(of_point, labels.label_ids.take(order), int((point_of < 0).sum()))


def knn_votes(
    positions: HostTable, classes: Classes, warn: Callable[[str], None], test: Classes | None = None
) -> np.ndarray:
    """For each labelled point, whether its class wins the vote of the ten nearest others.

    With `test`, its points are scored, and those of `classes` only vote.
    """
    from scipy.spatial import KDTree  # slow to import, which jobs without labels are spared

    voters = _labelled(classes, warn)
    if test is None:
        scored = voters[:_MOST_SCORED]
        truth = classes.of_point[scored]
        ranks = np.arange(min(_VOTERS, len(voters) - 1)) + 2  # the nearest is the point itself
    else:
        scored = _labelled(test, warn)[:_MOST_SCORED]
        truth = places_among(test.names, classes.names)[test.of_point[scored]]
        ranks = np.arange(min(_VOTERS, len(voters))) + 1
    nearest = KDTree(positions.vectors(voters)).query(positions.vectors(scored), ranks)[1]
    votes = classes.of_point[voters[nearest]]
    support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    return votes[np.arange(len(votes)), support.argmax(axis=1)] == truth


def _labelled(classes: Classes, warn: Callable[[str], None]) -> np.ndarray:
    """Points, in a random order."""
    labelled = np.flatnonzero(classes.of_point >= 0)
    if len(labelled) < 2:
        raise EvaluationError(
            f"only {len(labelled)} of the {len(labelled) + classes.unknown_ids} labelled ids are "
            "in the dataset. The first column of the labels must hold its ids, which for unnamed "
            "vectors are row numbers from 0"
        )
    warn_of_unmatched(len(labelled), classes.unknown_ids, warn)
    return np.random.default_rng(0).permutation(labelled)[:MAX_LABELLED_POINTS]
