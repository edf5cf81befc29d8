"""The link ranker: its paths and gradients against plain references, and jobs that have one."""

import gc
import subprocess
import sys
import weakref
from functools import cache

import numpy as np
import pyarrow.parquet as pq
import pytest

from gpu_core.data.datasets import SparseVectors, Vectors
from gpu_core.data.readers.build import undirected
from gpu_core.engine.tables import HostTable
from gpu_core.job import probe, region
from gpu_core.job.fit import fit
from gpu_core.job.inputs import Inputs
from gpu_core.job.load import load
from gpu_core.job.spec import TrainingSpec
from gpu_core.ops.adjacency import adjacency_of
from gpu_core.results.artifacts import Export
from gpu_core.results.files import MemoryFiles
from gpu_core.results.links import links_from
from gpu_core.results.model import Model
from gpu_core.results.queries import completed, predict, score
from gpu_core.results.schemas import PredictRequest, ScoreRequest
from gpu_core.spec.errors import NoArtifactsError
from gpu_core.tasks.graph_evaluation.ranker import MOST_ARCS
from gpu_core.tasks.graph_evaluation.ranker.lists import ListRanker
from gpu_core.tasks.graph_evaluation.ranker.network import UNITS, Network
from gpu_core.tasks.graph_evaluation.ranker.paths import Reach
from gpu_core.tasks.graph_evaluation.ranker.train import gradient_of
from gpu_core.tasks.graph_evaluation.score import GraphScorer
from gpu_core.tasks.nodes.score import EdgeScorer
from gpu_core.tasks.task import LINK_RANKER
from tests.gpu_core.graphs import dense, graph_of, names, random_graph

NODES = 500
VECTORS_ALONE = ["embeddings.parquet", "context.parquet"]


def teams(kind):
    """A graph and a test set. Each node is in a few small teams that are mostly linked."""
    random, pairs = np.random.default_rng(0), set()
    for _ in range(NODES // 2):
        team = random.choice(NODES, 8 if kind == "two-sided" else 6, replace=False)
        pairs |= {(a, b) for a in team for b in team if a < b and random.random() < 0.9}
    pairs = random.permutation(sorted(pairs))
    if kind == "two-sided":
        pairs = pairs[pairs.sum(axis=1) % 2 == 1]
    if kind == "directed":  # half of the edges are answered
        pairs = random.permutation(np.vstack([pairs, pairs[::2, ::-1]]))
    test, rest = np.split(pairs, [len(pairs) // 10])
    weights = random.uniform(0.5, 2, len(rest)) if kind == "weighted" else None
    directed = kind == "directed"
    return graph_of(rest, weights, directed, NODES), graph_of(test, None, directed, NODES)


def trained(graph, device="cpu", test=None, earlier=None, **fields):
    start = {"job": "earlier"} if earlier else None
    spec = TrainingSpec(model="deepwalk", init_from=start, **{"dim": 16, "epochs": 100, **fields})
    return fit(spec, Inputs(graph, test=test, init_from=earlier), device)


@cache
def ranked(kind, device="cpu"):
    graph, test = teams(kind)
    return trained(graph, device, test)


def lists_of(model, heads, **options):
    request = PredictRequest(queries=[{"head": head} for head in heads], **options)
    return [[(it.id, it.score) for it in each.items] for each in completed(predict(model, request))]


def counts_by_matrices(weights, source):
    def step(shares, degree_power):
        shares = shares * (np.arange(len(shares)) != source)
        order = np.argsort(-(shares / degrees).astype(np.float32), kind="stable")
        shares[order[degrees[order].cumsum() > MOST_ARCS]] = 0
        return (shares > 0) @ linked, shares * degrees**degree_power @ rows

    linked = 1.0 * (weights > 0)
    degrees = linked.sum(axis=1).clip(1)
    rows = weights / weights.sum(axis=1, keepdims=True).clip(1e-30)
    direct = rows[source] * degrees[source]
    common, allocation = step(direct, 0)
    return np.stack([direct, common, allocation, step(allocation, 0.5)[1]], axis=1)


def random_model(graph, scorer=GraphScorer, dtype=np.float32, rows=None):
    """With a network to which every signal matters."""
    random, count, both_ways = np.random.default_rng(0), len(graph.ids), scorer is EdgeScorer
    exports = [
        Export(stem, graph.ids, {"vector": HostTable(values.astype(dtype), count, 19, rows)})
        for stem, values in zip(
            ("embeddings", "context"), random.normal(size=(2, count, 24)), strict=True
        )
    ]
    manifest = {"spec": {"model": "deepwalk", "params": {"negative_power": 0.75}}}
    hidden = random.normal(size=(UNITS, 7 + 3 * graph.directed + both_ways)).tolist()
    network = Network(
        edges=1, directed=graph.directed, both_ways=both_ways, hidden=hidden, output=[0.25] * UNITS
    )
    return Model(manifest, MemoryFiles(exports, {LINK_RANKER: network.write}), scorer, graph)


def scores_by_both(graph, links, *others):
    """Those of NumPy and of the kernels."""
    ranker = random_model(graph, *others).scorer.ranker
    return ranker.of_links(links), ListRanker(ranker).of_links(links)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_kernel_reads_tables_as_training_leaves_them(dtype):
    graph, random = random_graph(61, 200, weighted=True, directed=True), np.random.default_rng(1)
    links, rows = links_from(np.arange(61), 0, random.permutation(61)), random.permutation(61)
    by_numpy, by_kernel = scores_by_both(graph, links, EdgeScorer, dtype, rows)
    assert by_kernel == pytest.approx(by_numpy, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize(("nodes", "edges"), [(61, 90), (331, 60_000)], ids=["sparse", "capped"])
@pytest.mark.parametrize(("weighted", "directed"), [(False, False), (True, False), (True, True)])
def test_paths_equal_products_of_matrices(nodes, edges, weighted, directed):
    graph = random_graph(nodes, edges, weighted=weighted, directed=directed)
    weights, everyone = dense(adjacency_of(graph)), np.arange(nodes)
    if directed:
        weights = weights + weights.T - np.diag(weights.diagonal())
    for source in range(0, nodes, 10):
        found = Reach.of(undirected(graph), source).to(everyone)
        assert found == pytest.approx(counts_by_matrices(weights, source), rel=1e-5)
    links = links_from(np.repeat(everyone[::-10], nodes), 0, np.tile(everyone, nodes // 10 + 1))
    by_numpy, by_kernel = scores_by_both(graph, links)
    assert by_kernel == pytest.approx(by_numpy, rel=1e-5, abs=1e-5)


def fan():
    """A hub that is linked to all nodes of a long path."""
    leaves = np.arange(1, 9 * MOST_ARCS + 2)
    return graph_of(np.r_[np.c_[0 * leaves, leaves], np.c_[leaves[1:], leaves[:-1]]])


LISTED_GRAPHS = {
    "sparse": lambda: random_graph(61, 90),
    "capped": lambda: random_graph(331, 60_000),
    "weighted": lambda: random_graph(331, 40_000, weighted=True),
    "directed": lambda: random_graph(203, 900, weighted=True, directed=True),
    "two-sided": lambda: teams("two-sided")[0],
    "hub": fan,
}


@pytest.mark.parametrize("name", LISTED_GRAPHS)
@pytest.mark.parametrize(
    ("scorer", "k", "is_new"), [(EdgeScorer, 7, True), (GraphScorer, 67, False)]
)
def test_a_devices_lists_are_those_of_numpy(tmp_path, device_name, name, scorer, k, is_new):
    model = random_model(LISTED_GRAPHS[name](), scorer)
    linked = np.flatnonzero(np.diff(model.dataset.offsets))
    heads = [f"n{node}" for node in linked[:: len(linked) // 5]]
    params = {"rank": "links", "ids": heads, "k": k, "filter_known": is_new}
    job = fit(TrainingSpec(model="topk", params=params), Inputs(model), device_name)
    assert ("ranker.rows" in job.outcome.allocation.plan.buffers) == (device_name != "cpu")
    job.save(tmp_path)
    table = pq.read_table(tmp_path / "topk.parquet").to_pylist()
    for head, found in zip(heads, lists_of(model, heads, k=k, filter_known=is_new), strict=True):
        listed = [(row["target"], row["score"]) for row in table if row["id"] == head]
        assert dict(listed) == pytest.approx(dict(found), abs=1e-4)
        assert listed == sorted(listed, key=lambda row: -row[1])


def test_the_work_at_a_hub_is_bounded():
    graph = fan()
    assert len(Reach.of(graph, 0).nodes) <= 3 * MOST_ARCS
    assert Reach.of(graph, 9).nodes.tolist() == [0, 6, 7, 8, 9, 10, 11, 12]
    by_numpy, by_kernel = scores_by_both(graph, links_from([0, 9] * 20, 0, np.arange(40) // 2))
    assert by_kernel == pytest.approx(by_numpy, rel=1e-5, abs=1e-5)


def test_gradients_equal_differences_of_the_loss():
    random = np.random.default_rng(0)
    parameters, signals = random.normal(size=(UNITS, 4)) / 3, random.normal(size=(7, 11, 3))
    softmax, logistic = random.integers(3, size=(2, 7, 11)).astype(float)
    softmax[0] = logistic[0] = 1

    def loss(parameters):
        scores = np.maximum(signals @ parameters[:, :3].T, 0) @ parameters[:, 3]
        contests = np.log((softmax * np.exp(scores)).sum(axis=0)) - scores[0]
        pairs = logistic * np.logaddexp(0, np.vstack([-scores[:1], scores[1:]]))
        return contests.sum() + 0.3 * pairs.sum()

    steps = 1e-6 * np.eye(4 * UNITS).reshape(-1, UNITS, 4)
    expected = [(loss(parameters + step) - loss(parameters - step)) / 2e-6 for step in steps]
    arrays = (parameters.T, signals.reshape(77, 3), softmax.T, logistic.T)
    arrays = [each.astype(np.float32, "C") for each in arrays]
    places = np.arange(77).reshape(7, 11).T.astype("i4", "C")
    found = gradient_of(*arrays[:2], places, *arrays[2:])
    assert found.T.ravel() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", ["plain", "weighted", "directed", "two-sided"])
def test_it_beats_the_vectors_and_the_simple_rules(device_name, kind):
    graph, test = teams(kind)
    metrics = ranked(kind, device_name).metrics
    alone = trained(graph, device_name, test, outputs=VECTORS_ALONE)
    assert LINK_RANKER not in alone.files
    assert metrics["mrr"] > 1.03 * max(alone.metrics["mrr"], metrics["baseline_mrr"])
    assert metrics["auc"] > alone.metrics["auc"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("weighted", {}),
        ("weighted", {"prefix": "n1", "filter_known": False}),
        ("directed", {"candidates": [f"n{node}" for node in range(0, NODES, 2)]}),
        ("two-sided", {"k": 70}),
    ],
)
def test_queries_and_lists_give_a_link_one_score(tmp_path, device_name, kind, options):
    ranked(kind).save(tmp_path / "model")
    model, options = load(tmp_path / "model"), {"k": 10, **options}
    heads = [f"n{node}" for node in np.flatnonzero(np.diff(model.dataset.offsets))[::25]]
    spec = TrainingSpec(model="topk", params={"rank": "links", "ids": heads, **options})
    fit(spec, Inputs(model), device_name).save(tmp_path / "lists")
    table = pq.read_table(tmp_path / "lists/topk.parquet").to_pylist()
    for head, found in zip(heads, lists_of(model, heads, **options), strict=True):
        listed = [(row["target"], row["score"]) for row in table if row["id"] == head]
        links = [{"head": head, "tail": tail} for tail, _ in found]
        scores = [it.score for it in score(model, ScoreRequest(links=links))]
        assert len(found) == options["k"]
        assert dict(listed) == pytest.approx(dict(found), abs=1e-4)
        for each in (found, listed):
            assert [value for _, value in each] == pytest.approx(sorted(scores)[::-1], abs=1e-4)


@pytest.mark.parametrize("kind", ["plain", "directed"])
def test_the_metrics_are_those_of_the_answers(kind):
    model, wanted = ranked(kind), dense(adjacency_of(teams(kind)[1]))
    heads, gains, everything = np.flatnonzero(wanted.any(axis=1)), 0, []
    for head, found in zip(heads, lists_of(model, [f"n{it}" for it in heads], k=64), strict=True):
        is_right = wanted[head, [int(tail[1:]) for tail, _ in found]] > 0
        gains += np.sum(1 / (1 + np.cumsum(~is_right))[is_right])
        scores = model.scorer.ranker.of_links(links_from(head, 0, np.arange(NODES)))
        scores[
            [head, *model.dataset.neighbors[slice(*model.dataset.offsets[head : head + 2])]]
        ] = -99
        everything.append(f"n{scores.argmax()}" == found[0][0])
    assert model.metrics["mrr"] == pytest.approx(gains / wanted.sum(), abs=0.003)
    assert np.mean(everything) > 0.98  # the shortlist has the best of all nodes


def test_it_repeats_exactly_and_changes_no_vector(monkeypatch, device_name):
    monkeypatch.setattr("gpu_core.job.probe._SAMPLES_WORTH_A_PROBE", 10_000)  # for several probes
    graph, fields = teams("plain")[0], {"deterministic": True, "epochs": 10}
    one, other = (trained(graph, device_name, **fields) for _ in range(2))
    alone = trained(graph, device_name, outputs=VECTORS_ALONE, **fields)
    assert one.files.read(LINK_RANKER) == other.files.read(LINK_RANKER)
    assert np.array_equal(one.vectors[:], alone.vectors[:])


def test_a_warm_start_keeps_the_ranker_until_the_graph_outgrows_it():
    earlier, (graph, test) = ranked("plain"), teams("plain")
    again = trained(graph, test=test, earlier=earlier, epochs=0)
    assert {name: again.metrics[name] for name in earlier.metrics} == pytest.approx(earlier.metrics)
    for dataset, is_kept in ((graph, True), (random_graph(NODES, 2 * graph.num_edges), False)):
        later = trained(dataset, earlier=earlier, epochs=1)
        assert (later.files.read(LINK_RANKER) == earlier.files.read(LINK_RANKER)) == is_kept


def test_a_folder_answers_without_numba_but_not_without_its_ranker(tmp_path):
    ranked("directed").save(tmp_path)
    program = f"""
import sys, graphkiln
graphkiln.load({str(tmp_path)!r}).predict([{{"head": "n1"}}])
assert not {{"numba", "cupy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    (tmp_path / LINK_RANKER).unlink()
    with pytest.raises(NoArtifactsError, match=LINK_RANKER):
        lists_of(load(tmp_path), ["n1"])


@pytest.mark.parametrize(
    "edges", [[(0, 1), (1, 2), (2, 0)], [(0, leaf) for leaf in range(1, 1200)]], ids=["few", "star"]
)
def test_a_graph_with_too_little_to_hide_is_ranked_by_its_vectors(edges):
    model = trained(graph_of(edges), epochs=5)
    assert LINK_RANKER not in model.files
    assert lists_of(model, ["n1"], filter_known=False)[0]


@pytest.mark.parametrize("directed", [False, True])
def test_a_region_is_small_and_keeps_its_edges(monkeypatch, directed):
    monkeypatch.setattr(region, "PROBE_NODES", 160)
    monkeypatch.setattr(region, "CHUNK_ROWS", 30)
    blocks = [(a, b) for a in range(1000) for b in range(a // 10 * 10, a) if a % 2 > b % 2]
    graph = graph_of(blocks, np.arange(len(blocks)) + 1, directed)
    nodes = region.region_of(graph, np.random.default_rng(0))
    part = region.subgraph(graph, nodes)
    expected = dense(adjacency_of(graph))[np.ix_(nodes, nodes)]
    assert np.array_equal(dense(adjacency_of(part)), expected)
    assert len(nodes) == 160 and part.ids == graph.ids.take(nodes)
    assert part.num_edges == np.count_nonzero(expected) // (2 - directed) > 0.1 * len(blocks)


@pytest.mark.parametrize("directed", [False, True])
def test_hidden_edges_are_gone_and_leave_each_node_an_edge(directed):
    graph = random_graph(300, 500, weighted=True, directed=directed)
    rest, hidden = region.hide_edges(graph, 0.3, np.random.default_rng(0))
    expected = dense(adjacency_of(graph))
    was_linked = (expected + expected.T).any(axis=0)
    assert expected[hidden[:, 0], hidden[:, 2]].all() and 80 < len(hidden) < 170
    for ends in [hidden[:, ::2]] if directed else [hidden[:, ::2], hidden[:, ::-2]]:
        expected[tuple(ends.T)] = 0
    assert np.array_equal(dense(adjacency_of(rest)), expected)
    assert np.array_equal((expected + expected.T).any(axis=0), was_linked)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_model_with_features_is_probed_on_a_region(monkeypatch, device_name, sparse):
    monkeypatch.setattr(region, "PROBE_NODES", 400)
    graph, test = teams("plain")
    values = np.random.default_rng(0).random((NODES + 5, 6), np.float32)
    features = Vectors(names(NODES + 5), values)
    if sparse:
        columns = np.tile(np.arange(6, dtype=np.int32), len(values))
        features = SparseVectors(features.ids, 6 * np.arange(NODES + 6), columns, values.ravel(), 6)
    model = fit(TrainingSpec(model="sgc"), Inputs(graph, features, test=test), device_name)
    assert model.metrics["mrr"] > model.metrics["baseline_mrr"]
    assert len(lists_of(model, [f"n{NODES + 1}"])[0]) == 10


@pytest.mark.parametrize("model", ["deepwalk", "cleora"])
def test_the_probe_frees_its_tables_without_the_cycle_collector(monkeypatch, device_name, model):
    tables, examples_of = [], probe.examples_of

    def noting(signals, *others):
        tables.append(weakref.ref(signals.scorer.targets.values))
        return examples_of(signals, *others)

    monkeypatch.setattr(probe, "examples_of", noting)
    spec, inputs = TrainingSpec(model=model, dim=16), Inputs(teams("plain")[0])
    fit(spec, inputs, device_name)  # compiling leaves cycles of its own
    tables.clear()
    gc.disable()
    try:
        fit(spec, inputs, device_name)
        assert tables and all(table() is None for table in tables)
    finally:
        gc.enable()
