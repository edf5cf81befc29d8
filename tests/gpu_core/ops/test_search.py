"""The search against brute force in float64."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpu_core.ops.search.buffers import search_buffers
from gpu_core.ops.search.knn_graph import IvfIndex, find_neighbors
from gpu_core.ops.search.points import Points
from gpu_core.ops.search.searcher import Searcher
from gpu_core.planning.buffers import map_leaves
from gpu_core.planning.footprint import PlanChoices
from tests.gpu_core.tasks.layout.clouds import AWKWARD, blobs, vectors_of


def search(device, values, wanted, limit=None, lists=3, exact=True, cosine=False):
    """Returns the rows found, the recall reported, and all true distances."""
    dataset, random = vectors_of(values), np.random.default_rng(0)
    declared = search_buffers(*dataset.values.shape, wanted, PlanChoices(device.kind, limit=limit))
    buffers = map_leaves(device.allocate, declared)
    searcher = Searcher(Points(dataset.values, cosine), device, buffers)
    found, recall = find_neighbors(
        searcher, IvfIndex(searcher, lists, random), wanted, exact, random
    )
    true = cdist(dataset.values, dataset.values, "cosine" if cosine else "sqeuclidean")
    np.fill_diagonal(true, np.inf)
    assert (np.diff(np.sort(found.rows), axis=1) > 0).all()
    return found.rows, recall, true


def assert_nearest(rows, true):
    expected = np.sort(true, axis=1)[:, : rows.shape[1]]
    np.testing.assert_allclose(np.take_along_axis(true, rows, 1), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("points", "features", "wanted", "limit"),
    [
        (3, 1, 2, None),
        (601, 3, 7, None),
        (150, 133, 37, None),
        (301, 13, 5, 200_000),  # resident, in chunks
        (151, 77, 11, 80_000),  # streamed
        (2203, 5, 3, None),  # screened by earlier chunks
    ],
)
def test_exact_search(device, points, features, wanted, limit):
    rows, recall, true = search(device, blobs(points, features, spread=1), wanted, limit)
    assert_nearest(rows, true)
    assert recall == 1


@pytest.mark.parametrize("name", AWKWARD)
def test_rounding_does_not_change_the_neighbours(device, name):
    rows, _, true = search(device, AWKWARD[name][:200], 6, lists=1)
    assert_nearest(rows, true)


def test_copies_that_are_everyones_neighbours(device):
    values = np.random.default_rng(0).normal(size=(200, 40))
    values[::2] = 0
    copies = Points(vectors_of(values).values, cosine=False).earlier_copies()
    assert copies.tolist() == [0 if row % 2 else row // 2 for row in range(200)]
    rows, _, true = search(device, values, 6, limit=200_000)
    assert_nearest(rows, true)


def test_cosine_ignores_lengths(device):
    lengths = 10 ** np.random.default_rng(0).uniform(-30, 30, (90, 1))
    rows, _, true = search(device, blobs(90) * lengths, 6, cosine=True)
    assert_nearest(rows, true)


@pytest.mark.parametrize(
    "values",
    [blobs(1500, 16, groups=3), blobs(1500, 16, groups=100), blobs(1500, 2), blobs(1500, 24, 1)],
    ids=["few blobs", "many blobs", "plane", "noise"],
)
def test_approximate_search_holds_its_recall_and_reports_it(device, values):
    rows, reported, true = search(device, values, 10, lists=30, exact=False)
    recall = np.mean(np.take_along_axis(true, rows, 1) <= np.sort(true, axis=1)[:, 9:10])
    assert 0.93 < recall < 1
    assert reported == pytest.approx(recall, abs=0.02)
