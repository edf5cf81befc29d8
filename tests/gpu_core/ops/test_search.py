"""The search against brute force in float64, and the weights against their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpu_core.job.plan import declare, resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.ops.search.ivf import Cells
from gpu_core.ops.search.knn_graph import find_neighbors
from gpu_core.ops.search.points import Points
from gpu_core.ops.search.searcher import Nearest, Searcher
from gpu_core.tasks.layout import affinities
from tests.gpu_core.graphs import adjacency, dense, graph_of
from tests.gpu_core.tasks.layout.clouds import AWKWARD, blobs, vectors_of


def search(device, values, wanted, limit=None, cells=3, exact=True, cosine=False):
    """Returns the rows found, the recall reported, and all true distances."""
    dataset, random = vectors_of(values), np.random.default_rng(0)
    spec = resolve(TrainingSpec(model="largevis", params={"neighbors": wanted}), dataset.counts)
    work = declare(spec, dataset.counts, device.kind, 1, limit).work
    buffers = {buffer.name: device.allocate(buffer) for buffer in work}
    searcher = Searcher(Points(dataset.values, cosine), device, buffers)
    found, recall = find_neighbors(searcher, Cells(searcher, cells, random), wanted, exact, random)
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
        (101, 77, 11, 80_000),  # streamed
    ],
)
def test_exact_search(device, points, features, wanted, limit):
    rows, recall, true = search(device, blobs(points, features, spread=1), wanted, limit)
    assert_nearest(rows, true)
    assert recall == 1


@pytest.mark.parametrize("name", AWKWARD)
def test_rounding_does_not_change_the_neighbours(device, name):
    rows, _, true = search(device, AWKWARD[name][:200], 6, cells=1)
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
    rows, reported, true = search(device, values, 10, cells=30, exact=False)
    recall = np.mean(np.take_along_axis(true, rows, 1) <= np.sort(true, axis=1)[:, 9:10])
    assert 0.93 < recall < 1
    assert reported == pytest.approx(recall, abs=0.02)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_shares_are_gaussian_at_the_perplexity(scale):
    rng = np.random.default_rng(0)
    rows = np.array([(point + 1 + rng.permutation(29)[:9]) % 30 for point in range(30)], np.int32)
    distances = np.sort(rng.random((30, 9)) ** 4, axis=1)
    distances[0, -1] = 1e9
    sharpness = np.geomspace(1e-2, 1e7, 20_000)[:, None, None]
    shares = np.exp(-sharpness * (distances - distances[:, :1]))
    shares /= shares.sum(axis=2, keepdims=True)
    perplexities = np.prod(shares**-shares, axis=2)
    expected = np.zeros((30, 30))
    np.put_along_axis(expected, rows, shares[np.abs(perplexities - 4).argmin(0), range(30)], 1)

    graph = affinities.of_neighbors(Nearest(rows, (distances * scale).astype(np.float32)), 4)
    np.testing.assert_allclose(dense(graph), (expected + expected.T) / 2, atol=2e-3)
    assert all((np.diff(row) > 0).all() for row in np.split(graph.neighbors, graph.offsets))


@pytest.mark.parametrize("directed", [False, True])
def test_a_graphs_shares_follow_its_weights(directed):
    graph = graph_of([(0, 1), (1, 0), (0, 2), (2, 2), (3, 2), (4, 4)], range(1, 7), directed, 6)
    weights = dense(adjacency(graph)) * (1 - np.eye(6))
    weights += weights.T
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    linked = affinities.of_graph(graph)
    np.testing.assert_allclose(dense(linked), (shares + shares.T) / 2, rtol=1e-6)
    masses = dense(linked).sum(axis=1)
    np.testing.assert_allclose(affinities.damping(linked), 1 / np.maximum(masses, 1), rtol=1e-6)
