"""A layout's weights against their definitions."""

import numpy as np
import pytest

from gpu_core.ops.adjacency import adjacency_of
from gpu_core.ops.search.searcher import Nearest
from gpu_core.tasks.layout import affinities
from tests.gpu_core.graphs import dense, graph_of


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
    weights = dense(adjacency_of(graph)) * (1 - np.eye(6))
    weights += weights.T
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    linked = affinities.of_graph(graph)
    np.testing.assert_allclose(dense(linked), (shares + shares.T) / 2, rtol=1e-6)
    masses = dense(linked).sum(axis=1)
    np.testing.assert_allclose(
        affinities.gradient_scale(linked), 1 / np.maximum(masses, 1), rtol=1e-6
    )
