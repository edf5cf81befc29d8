from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.data.readers.build import build_graph, build_triples


def names(count):
    return pa.array([str(number) for number in range(count)])


@pytest.fixture(autouse=True, params=[63, 14])
def key_bits(request, monkeypatch):
    """With few bits in a key, small inputs go the ways of huge ones."""
    monkeypatch.setattr("gpu_core.data.readers.build.KEY_BITS", request.param)
    monkeypatch.setattr("gpu_core.data.readers.build._CHUNK", 50)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("nodes", "edges"), [(1, 3), (2, 1), (8, 90), (33, 200), (500, 40)])
def test_graph_equals_a_plain_merge(nodes, edges, weighted, directed):
    random = np.random.default_rng(nodes)
    sources, targets = random.integers(nodes, size=(2, edges))
    weights = random.integers(1, 9, edges) / 2 if weighted else None
    expected = Counter()
    for row, edge in enumerate(zip(sources.tolist(), targets.tolist(), strict=True)):
        for arc in {edge} if directed else {edge, edge[::-1]}:
            expected[arc] += weights[row] if weighted else 1

    graph = build_graph(names(nodes), sources, targets, weights, directed)

    starts = np.repeat(np.arange(nodes), np.diff(graph.offsets))
    assert list(zip(starts, graph.neighbors, strict=True)) == sorted(expected)
    assert graph.num_edges == sum(directed or start <= end for start, end in expected)
    if len(set(expected.values())) == 1:
        assert graph.weights is None
    else:
        assert graph.weights.tolist() == [expected[arc] for arc in sorted(expected)]


def test_weights_stay_finite_and_positive_in_single_precision():
    ends = np.array([[0, 0, 1], [1, 1, 2]])
    graph = build_graph(names(3), *ends, np.array([3e38, 3e38, 1e-60]), directed=True)
    assert np.isfinite(graph.weights).all()
    assert (graph.weights > 0).all()


@pytest.mark.parametrize(("entities", "relations"), [(5, 3), (1000, 300)])
def test_triples_are_distinct_and_sorted(entities, relations):
    picks = np.random.default_rng(0).integers(4, size=(100, 3))
    rows = picks * (np.array([entities, relations, entities]) - 1) // 3
    triples = build_triples(names(entities), names(relations), *rows.T)
    assert triples.triples.tolist() == np.unique(rows, axis=0).tolist()
