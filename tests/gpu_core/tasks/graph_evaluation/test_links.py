"""Link prediction for graphs."""

from dataclasses import replace

import numpy as np
import pytest

from gpu_core.engine.tables import HostTable
from gpu_core.job.inputs import Inputs
from gpu_core.job.plan import resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.job.splits import Splits, translate
from gpu_core.ops.adjacency import adjacency_of
from gpu_core.results.artifacts import Export
from gpu_core.results.files import MemoryFiles
from gpu_core.spec.errors import SpecError
from gpu_core.tasks.graph_evaluation import ranking
from gpu_core.tasks.graph_evaluation.evaluate import LinkEvaluator
from gpu_core.tasks.graph_evaluation.score import find_sides
from gpu_core.tasks.nodes.score import EdgeScorer
from gpu_core.tasks.runner import TaskData
from tests.gpu_core.graphs import communities, dense, embed, graph_of, names, random_graph

NODES, LEFT = 90, 60


def edges_of(graph):
    return translate(graph, graph).links[:, ::2]


def noise_between_sides(left, right, edges):
    ends = np.random.default_rng(0).integers([0, left], [left, left + right], (edges, 2))
    return np.unique(ends, axis=0)


def spec_of(graph, negative_power):
    spec = resolve(TrainingSpec(model="deepwalk"), graph.counts)
    return spec.with_values({"params.negative_power": negative_power})


def model_of(data, spec, vertex, context):
    exports = [
        Export(stem, data.dataset.ids, {"vector": HostTable.of(vectors)})
        for stem, vectors in (("embeddings", vertex), ("context", context))
    ]
    return data.model(spec.config(), EdgeScorer, MemoryFiles(exports))


def evaluate(graph, named, vertex, context):
    """The metrics and warnings of a node model that has these vectors."""
    spec, warnings = spec_of(graph, 0.75), []
    splits = Splits(spec, graph, Inputs(graph, **named), warnings.append)
    data, metrics = TaskData(graph, splits=splits.by_name), dict(splits.metrics)
    evaluator = LinkEvaluator(model_of(data, spec, vertex, context), data)
    for name, evaluation in evaluator.evaluations().items():
        prefix = "valid_" * (name == "valid")
        metrics |= {prefix + metric: it for metric, it in evaluation(warnings.append).items()}
    return metrics, warnings


def brute_force(scores, excluded, queries):
    ranks = []
    for source, target in queries:
        others, own = scores[source, ~excluded[source]], scores[source, target]
        ranks.append(1 + (others > own).sum() + (others == own).sum() / 2)
    return np.array(ranks)


def allocations(matrix):
    linked = 1.0 * (matrix + matrix.T > 0)
    return (linked / linked.sum(axis=0).clip(1) @ linked).round(9)


@pytest.mark.parametrize("directed", [False, True])
def test_the_baseline_is_resource_allocation_where_that_beats_degree(monkeypatch, directed):
    monkeypatch.setattr(ranking, "RANKING_BLOCK", 150)
    edges = np.random.default_rng(0).permutation(edges_of(communities(groups=40, degree=6)))
    graph, test = (graph_of(it, directed=directed, nodes=400) for it in np.split(edges, [-100]))
    metrics, _ = evaluate(graph, {"test": test}, *np.ones((2, 400, 4), np.float32))
    matrix, wanted = dense(adjacency_of(graph)), dense(adjacency_of(test))
    ranks = brute_force(allocations(matrix), matrix + wanted + np.eye(400) > 0, np.argwhere(wanted))
    assert metrics["baseline_mrr"] == pytest.approx(np.mean(1 / ranks))


@pytest.fixture(params=["by sources", "by nodes"])
def division(request, monkeypatch):
    """Three threads share the ranking, in small blocks."""
    monkeypatch.setattr(ranking, "RANKING_BLOCK", 7 * 4)
    monkeypatch.setattr(ranking, "THREADS", 3)
    if request.param == "by nodes":
        monkeypatch.setattr(ranking, "_MANY_NODES", NODES)


@pytest.mark.usefixtures("division")
@pytest.mark.parametrize("depth", [5, NODES])
def test_the_best_targets_equal_brute_force(depth):
    graph, random = random_graph(NODES, 900), np.random.default_rng(2)
    vertex, context = random.integers(-2, 3, (2, NODES, 4)).astype(np.float32)  # for ties
    scorer = model_of(TaskData(graph), spec_of(graph, 0), vertex, context).scorer
    links, everyone = adjacency_of(graph), np.arange(NODES)
    found = ranking.best_by_scorer(everyone, links, np.zeros(NODES, np.int8), scorer, depth)
    scores = np.where(dense(links) + np.eye(NODES) > 0, -np.inf, vertex @ context.T)
    rows = np.argsort(-scores, kind="stable")[:, :depth]
    np.testing.assert_array_equal(found.scores, best := np.take_along_axis(scores, rows, 1))
    np.testing.assert_array_equal(found.rows, np.where(best > -np.inf, rows, -1))


@pytest.mark.usefixtures("division")
@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_ranks_equal_brute_force(directed, two_sided):
    random = np.random.default_rng(1)
    edges = edges_of(random_graph(NODES, 900, directed=True))
    edges = random.permutation(noise_between_sides(LEFT, NODES - LEFT, 900) if two_sided else edges)
    graph, valid, test = (
        graph_of(part, directed=directed, nodes=NODES) for part in np.split(edges, [500, 600])
    )
    vertex = random.normal(size=(NODES, 4)).astype(np.float32)
    context = random.normal(size=(3, 4)).astype(np.float32)[np.arange(NODES) % 3]  # for ties
    metrics, warnings = evaluate(graph, {"valid": valid, "test": test}, vertex, context)

    matrix, on_left = dense(adjacency_of(graph)), np.arange(NODES) < LEFT
    excluded = matrix + dense(adjacency_of(valid)) + dense(adjacency_of(test)) + np.eye(NODES) > 0
    excluded |= two_sided & (on_left[:, None] == on_left)
    products = np.vecdot(vertex[:, None], context)
    scores = products + 0.75 * np.log((matrix + matrix.T).sum(axis=0))
    for prefix, split in (("valid_", valid), ("", test)):
        queries = np.argwhere(dense(adjacency_of(split)))
        ranks = brute_force(scores, excluded, queries)
        by_degree = brute_force(np.tile(matrix.sum(axis=0), (NODES, 1)), excluded, queries)
        by_allocation = brute_force(allocations(matrix), excluded, queries)
        assert metrics[f"{prefix}mrr"] == pytest.approx(np.mean(1 / ranks), rel=1e-3)
        assert metrics[f"{prefix}hits_at_10"] == pytest.approx(np.mean(ranks <= 10))
        baseline = max(np.mean(1 / by_degree), np.mean(1 / by_allocation) * (not two_sided))
        assert metrics[f"{prefix}baseline_mrr"] == pytest.approx(baseline)
    scores = scores if directed else (scores + scores.T) / 2
    true = scores[tuple(queries.T)]
    is_pair = ~excluded & (on_left[:, None] if two_sided else True)
    assert metrics["auc"] == pytest.approx(np.mean(true[:, None] > scores[is_pair]), abs=0.01)
    assert not warnings


def test_unknown_names_are_misses_and_seen_edges_are_left_out():
    graph = graph_of([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)], directed=True)
    vectors = np.random.default_rng(0).random((2, 5, 4), np.float32)
    clean, _ = evaluate(graph, {"test": graph_of([(0, 3), (2, 1)], directed=True)}, *vectors)
    test = graph_of([(0, 3), (2, 1), (1, 2), (4, 4), (0, 5), (6, 5)], directed=True)
    metrics, (unknown, seen) = evaluate(graph, {"test": test}, *vectors)
    halved = {name: clean[name] / 2 for name in ("mrr", "hits_at_10", "baseline_mrr")}
    counts = {"unknown_edges": 2, "seen_links": 1}
    assert metrics == pytest.approx(halved | counts | {"auc": clean["auc"]})
    assert "2 edges of `test` have unknown names" in unknown
    assert "Left out 1 of the 3 edges of `test`" in seen
    with pytest.raises(SpecError, match="directed=true"):
        evaluate(graph, {"test": graph_of([(0, 3)])}, *vectors)
    with pytest.raises(SpecError, match="has seen all 5 edges"):
        evaluate(graph, {"test": graph}, *vectors)


def test_an_undirected_edge_counts_once_though_a_directed_test_set_has_it_both_ways():
    graph, edges = graph_of([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)]), [(0, 3), (1, 4), (5, 2)]
    vectors = np.random.default_rng(0).random((2, 5, 4), np.float32)
    doubled = graph_of([*edges, (3, 0), (2, 5)], directed=True)
    once, twice = (evaluate(graph, {"test": it}, *vectors) for it in (graph_of(edges), doubled))
    assert twice == once


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_the_baseline_answers_for_unknown_sources(directed, two_sided):
    random, everyone = np.random.default_rng(1), NODES + 8
    edges = edges_of(random_graph(NODES, 900, directed=True))
    edges = random.permutation(noise_between_sides(LEFT, NODES - LEFT, 900) if two_sided else edges)
    # With two sides, the strangers belong on the left.
    strange = random.integers([NODES, LEFT * two_sided], [everyone, NODES], (60, 2))
    graph = graph_of(edges[:500], directed=directed, nodes=NODES)
    tested = [*edges[500:520], *np.unique(strange, axis=0), (NODES, NODES + 1)]
    test = graph_of(tested, directed=directed, nodes=everyone)
    metrics, _ = evaluate(graph, {"test": test}, *random.random((2, NODES, 4), np.float32))

    matrix, wanted = np.pad(dense(adjacency_of(graph)), (0, 8)), dense(adjacency_of(test))
    is_known = np.arange(everyone) < NODES
    on_left = (np.arange(everyone) < LEFT) | ~is_known
    excluded = (matrix + wanted + np.eye(everyone) > 0) | ~is_known
    excluded |= two_sided & (on_left[:, None] == on_left)
    queries = np.argwhere(wanted)
    ranks = brute_force(np.tile(matrix.sum(axis=0), (everyone, 1)), excluded, queries)
    assert metrics["baseline_mrr"] == pytest.approx(np.mean(is_known[queries[:, 1]] / ranks))


def test_too_much_work_is_sampled(monkeypatch):
    graph, named = random_graph(300, 900), {"test": random_graph(300, 3000, seed=1)}
    vectors = np.random.default_rng(0).random((2, 300, 4), np.float32)
    whole, _ = evaluate(graph, named, *vectors)
    monkeypatch.setattr(ranking, "MAX_RANKED_PRODUCTS", 300 * 30_000)
    sampled, warnings = evaluate(graph, named, *vectors)
    assert "used a sample of 1,8" in warnings[-1]
    assert sampled == pytest.approx(whole, abs=0.015)


@pytest.mark.parametrize(
    ("edges", "directed", "further", "sides"),
    [
        ([(0, 1), (2, 1), (3, 4), (3, 3)], False, (0, 4), [1, -1, 1, 1, -1, 0]),
        ([(0, 1), (2, 1), (3, 4)], False, (0, 2), [0] * 6),
        ([(0, 1), (1, 2), (2, 0)], False, (0, 4), [0] * 6),
        ([(1, 0), (1, 2), (3, 2)], True, (3, 0), [-1, 1, -1, 1, 0, 0]),
        ([(0, 1), (1, 2), (2, 3)], True, (0, 3), [0] * 6),
    ],
)
def test_sides(edges, directed, further, sides):
    graph = graph_of(edges, directed=directed, nodes=6)
    assert find_sides(graph, np.array([further])).tolist() == sides


def test_sides_of_a_long_ring_in_any_order(monkeypatch):
    monkeypatch.setattr("gpu_core.results.chunks.CHUNK_NUMBERS", 1000)
    for length in (200, 201):
        ring = np.random.default_rng(0).permutation(length)
        sides = find_sides(graph_of(np.stack([ring, np.roll(ring, 1)], axis=1)), None)[ring]
        assert set(sides * np.roll(sides, 1)) == {0 if length % 2 else -1}


@pytest.mark.parametrize("directed", [False, True])
def test_noise_between_two_sides_scores_as_chance(tmp_path, device_name, directed):
    graph = graph_of(noise_between_sides(300, 100, 5000), directed=directed)
    fields = {"dim": 16, "epochs": 200, "evaluate": {"holdout": 0.2}}
    assert 0.45 < embed(tmp_path, device_name, graph, **fields)[1].metrics["auc"] < 0.54


def test_a_job_ranks_graphs_with_their_own_numbering(tmp_path, device_name):
    edges = np.random.default_rng(0).permutation(edges_of(communities(groups=20)))
    graph = graph_of(edges[200:], nodes=400)
    named = {
        name: replace(graph_of(399 - part, nodes=400), ids=names(400)[::-1])
        for name, part in (("valid", edges[:100]), ("test", edges[100:200]))
    }
    fields = {"dim": 32, "epochs": 500, "resources": {"partitions": 2}}
    outcome = embed(tmp_path, device_name, graph, named, **fields)[1]
    for prefix in ("", "valid_"):
        assert outcome.metrics[f"{prefix}auc"] > 0.85
        assert outcome.metrics[f"{prefix}mrr"] > 0.15  # guessing gives 0.016
    assert not outcome.warnings


def test_a_job_has_one_test_set():
    spec = TrainingSpec(model="deepwalk", evaluate={"test": "ds_1", "holdout": 0.1})
    with pytest.raises(SpecError, match="second test set"):
        resolve(spec, communities().counts)
