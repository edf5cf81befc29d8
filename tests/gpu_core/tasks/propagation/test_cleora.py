from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from gpu_core.devices.cpu.device import CpuDevice
from gpu_core.job.load import load
from gpu_core.ops.adjacency import adjacency_of
from gpu_core.ops.seeds import random_key
from tests.gpu_core.graphs import (
    communities,
    community_labels,
    dense,
    embed,
    graph_of,
    manifest_of,
    names,
    random_graph,
)

RING = graph_of([(node, (node + 1) % 300) for node in range(300)])


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)


def reference(graph, dim, passes_by_round):
    """Each pass is given as its shifts."""
    links = dense(adjacency_of(graph))
    if graph.directed:
        links = links + links.T - np.diag(np.diag(links))
    step = links / np.maximum(links.sum(axis=1, keepdims=True), 1e-30)
    weights = np.sqrt(np.count_nonzero(links, axis=1))
    CpuDevice(0).randomize(table := np.empty((len(links), dim), np.float32), dim, 1, random_key(1))
    for passes in passes_by_round:
        covariance = np.cov(table.T, aweights=weights, bias=True)
        ridge = 1e-6 * np.average(np.vecdot(table, table), weights=weights) * np.eye(dim)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance + ridge)).T
        centred = table - np.average(table, axis=0, weights=weights)
        table = unit(centred @ whitening) * (weights > 0)[:, None]
        for shifts in passes:
            for shift in shifts:
                table = step @ table + shift * table
            table = unit(table)
    return table


@pytest.mark.parametrize(("dim", "directed"), [(5, False), (37, True)])
def test_cleora_equals_the_reference(tmp_path, device_name, dim, directed):
    graph = random_graph(131, 500, weighted=True, directed=directed).with_ids(names(133))
    params = {"rounds": 3, "self_weight": 0.5}
    job, _, vectors = embed(tmp_path, device_name, graph, model="cleora", dim=dim, params=params)
    expected = reference(graph, dim, [[[0.5] * 4], [[0.5] * 4], [[0.6, 0.6, 0.6, 0]]])
    np.testing.assert_allclose(vectors, expected, atol=2e-4)
    assert load(job.output).untrained().tolist() == [131, 132]


def test_a_graph_whose_neighbours_stay_alike_gets_longer_rounds(tmp_path, device_name):
    params = {"rounds": 4, "max_passes": 3}
    vectors = embed(tmp_path, device_name, RING, model="cleora", dim=9, params=params)[2]
    plain, steep = [[0.35] * 4], [np.polynomial.chebyshev.chebpts1(4) * 0.9 + 0.1] * 3
    expected = reference(RING, 9, [plain, plain, steep, [*steep[1:], [0.6, 0.6, 0.6, 0]]])
    np.testing.assert_allclose(vectors, expected, atol=2e-4)


@pytest.mark.parametrize("share", [2, 12])
def test_a_limit_changes_no_vector(tmp_path, device_name, share):
    fields = {"model": "cleora", "dim": 33, "params": {"rounds": 4}}
    resident, _, expected = embed(tmp_path, device_name, RING, **fields)
    limit = resident.plan.device_bytes // share
    job, outcome, vectors = embed(
        tmp_path, device_name, RING, resources={"memory_limit": limit}, **fields
    )
    assert job.plan.partitions > 1
    assert outcome.peak_device_bytes <= job.plan.device_bytes <= limit
    np.testing.assert_allclose(vectors, expected, atol=1e-4)
    messages = [load(each.output).files.table("messages")[:] for each in (job, resident)]
    np.testing.assert_allclose(*messages, atol=1e-3)


@pytest.mark.parametrize(
    "edges",
    [[(0, 1)], [(0, 0)], [(0, 1), (1, 2), (0, 2)], [(0, leaf) for leaf in range(1, 200)]],
    ids=["an edge", "a loop", "a triangle", "a star"],
)
def test_a_graph_with_less_structure_than_columns_has_finite_vectors(tmp_path, edges):
    lengths = np.linalg.norm(embed(tmp_path, "cpu", graph_of(edges), model="cleora")[2], axis=1)
    assert set(lengths.round(3)) <= {0, 1}


def test_tiny_components_leave_room_for_the_communities_of_a_large_one(tmp_path):
    edges = np.argwhere(np.triu(dense(adjacency_of(communities(degree=30)))))
    graph = graph_of([*edges, *np.arange(400, 800).reshape(-1, 2)])
    named = {"labels": community_labels()}
    assert embed(tmp_path, "cpu", graph, named, model="cleora")[1].metrics["micro_f1"] > 0.95


def test_a_warm_start_stays_in_the_earlier_space_and_learns_the_new_nodes(tmp_path, device_name):
    edges = np.argwhere(np.triu(dense(adjacency_of(communities()))))
    fields = {"model": "cleora", "dim": 8}
    first, _, before = embed(tmp_path, "cpu", graph_of(edges[edges[:, 1] < 380]), **fields)
    # The rows come in another order, and the node 0 has lost its edges.
    grown = replace(graph_of(399 - edges[edges[:, 0] > 0], nodes=400), ids=names(400)[::-1])

    def warm(**init_from):
        start = {"init_from": {"job": "j", **init_from}, "job_options": {"init_from": first.output}}
        job, _, vectors = embed(
            tmp_path, device_name, grown, seed=7, model="cleora", dim=8, **start
        )
        assert manifest_of(job)["spec"]["params"]["rounds"] == 4
        return vectors[::-1]

    after, frozen = warm(), warm(freeze=True)
    assert np.vecdot(before, after[:380]).mean() > 0.9
    assert np.array_equal(after[0], before[0])
    assert np.array_equal(frozen[:380], before)
    centres = before.reshape(-1, 4, 8).mean(axis=0)
    for vectors in (after, frozen):
        assert np.mean((vectors[380:] @ centres.T).argmax(axis=1) == np.arange(20) % 4) > 0.9


def test_tuning_scores_the_rounds_on_the_labels(tmp_path):
    tune = {"trials": 3, "space": {"params.rounds": [1, 6]}}
    named = {"labels": community_labels()}
    job, outcome, _ = embed(tmp_path, "cpu", communities(), named, model="cleora", dim=4, tune=tune)
    trials = pq.read_table(job.output / "trials.parquet").to_pydict()
    scores = dict(zip(trials["params.rounds"], trials["score"], strict=True))
    assert scores[1] < scores[6]
    assert outcome.metrics["micro_f1"] > 0.95
