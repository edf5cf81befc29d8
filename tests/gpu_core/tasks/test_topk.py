"""A `topk` job lists what its source's queries answer."""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from gpu_core.data.datasets import Vectors
from gpu_core.job.fit import fit
from gpu_core.job.inputs import Inputs
from gpu_core.job.load import load
from gpu_core.job.plan import plan, resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.results import schemas
from gpu_core.results.queries import completed, neighbor_lists, predict, recommend
from gpu_core.spec.counts import TRAINED_ON, Counts
from gpu_core.spec.errors import SpecError
from tests.gpu_core.graphs import Job, embed, graph_of, make_job, names, random_graph, run_job
from tests.gpu_core.tasks.knowledge.triples import random_triples
from tests.gpu_core.tasks.recommend.tastes import interactions_of, tastes

TWO_SIDED = graph_of([(a, 20 + (3 * a + b) % 11) for a in range(19) for b in range(4)])
DIRECTED, TRIPLES = random_graph(41, 150, directed=True), random_triples(37, 2, 200)
WITH_UNLIKED = interactions_of(*np.random.default_rng(0).integers([21, 40, 2], size=(400, 3)).T)
RELATION = TRIPLES.relation_ids[1].as_py()


def asked_one_by_one(results, params):
    ids, options = results.ids.array.to_pylist(), {"k": 6, **params}
    if options.pop("rank", None) == "neighbors":
        return ids, neighbor_lists(results, schemas.NeighborListsRequest(ids=ids, **options))
    if results.has_users:
        users = results.users.array.to_pylist()
        request = schemas.RecommendRequest(queries=[{"user": each} for each in users], **options)
        return users, recommend(results, request)
    relation = {"relation": options.pop("relation")} if "relation" in options else {}
    queries = [{"head": each, **relation} for each in ids]
    return ids, predict(results, schemas.PredictRequest(queries=queries, **options))


@pytest.mark.parametrize(
    ("dataset", "fields", "params"),
    [
        (tastes(21, 40), {"model": "als"}, {}),
        (WITH_UNLIKED, {"model": "als"}, {}),
        (tastes(21, 40), {"model": "als"}, {"exclude_seen": False, "candidates": ["n3", "n9"]}),
        (tastes(21, 40), {"model": "als"}, {"rank": "neighbors", "prefix": "n1"}),
        (TWO_SIDED, {"model": "line"}, {"rank": "links"}),
        (TWO_SIDED, {"model": "fastrp", "dim": 16, "epochs": None}, {"rank": "links"}),
        (DIRECTED, {"model": "line"}, {"rank": "links", "filter_known": False}),
        (DIRECTED, {"model": "fastrp", "epochs": None}, {"rank": "links"}),
        (DIRECTED, {"model": "line"}, {"rank": "neighbors", "exclude_linked": True}),
        (DIRECTED, {"model": "largevis", "dim": 2}, {"rank": "neighbors"}),
        (TRIPLES, {"model": "complex"}, {"relation": RELATION}),
        (TRIPLES, {"model": "complex"}, {"rank": "neighbors", "exclude_linked": True}),
        (TRIPLES, {"model": "transe"}, {"relation": RELATION}),
        (TRIPLES, {"model": "rotate", "params": {"norm": 1}}, {"relation": RELATION}),
    ],
)
def test_lists_equal_the_answers_to_queries(tmp_path, device_name, dataset, fields, params):
    source, _, vectors = embed(tmp_path, "cpu", dataset, **{"dim": 10, "epochs": 3, **fields})
    # Nodes with the same links would tie, in an order that depends on the processor's rounding.
    noise = np.random.default_rng(0).standard_normal(vectors.shape, np.float32)
    np.save(source.output / "embeddings.npy", vectors + 0.1 * vectors.std() * noise)
    spec = TrainingSpec(model="topk", params={"k": 6, **params}, resources={"memory_limit": 90_000})
    counts = Inputs(load(source.output)).counts("topk")
    planned = plan(spec, counts, device_name.partition(":")[0])
    job = Job(spec, planned, [device_name], source.output, tmp_path / "lists")
    outcome = run_job(job)

    askers, answers = asked_one_by_one(load(source.output, dataset), params)
    expected = [
        {"id": asker, "rank": rank, "target": it.id, "score": pytest.approx(it.score, abs=1e-5)}
        for asker, answer in zip(askers, completed(answers), strict=True)
        for rank, it in enumerate(answer.items, 1)
    ]
    assert pq.read_table(job.output / "topk.parquet").to_pylist() == expected != []
    assert [each.name for each in outcome.artifacts] == ["topk.parquet", "manifest.json"]
    trained = sum(answer.error is None for answer, _ in answers)
    assert outcome.metrics == {"lists": trained, "listed_targets": len(expected)}


def test_many_users_get_the_best_that_they_have_not_seen(tmp_path, device_name, monkeypatch):
    """Their vectors fill several row groups, and their pairs come in several pieces."""
    monkeypatch.setattr("gpu_core.engine.tables.CHUNK_BYTES", 2**14)
    monkeypatch.setattr("gpu_core.results.files._NUMBERS_DECODED_AT_ONCE", 1000)
    monkeypatch.setattr("gpu_core.tasks.lists._PAIRS_AT_ONCE", 700)
    dataset = interactions_of(*np.random.default_rng(0).integers([2100, 1100], size=(30_000, 2)).T)
    source, _, items = embed(tmp_path, "cpu", dataset, model="als", dim=33, epochs=1)
    users = np.stack(pq.read_table(source.output / "users.parquet")["vector"].to_numpy())
    scores = np.float64(users) @ items.T
    scores[dataset.users, dataset.items] = -np.inf

    spec, inputs = TrainingSpec(model="topk", params={"k": 3}), Inputs(load(source.output))
    fit(spec, inputs, device_name).save(tmp_path / "lists")
    lists = pq.read_table(tmp_path / "lists/topk.parquet")
    assert lists["id"].to_pylist() == np.repeat(dataset.user_ids, 3).tolist()
    rows = pc.index_in(lists["target"], dataset.ids).to_numpy().reshape(-1, 3)
    for found in (np.take_along_axis(scores, rows, 1), np.reshape(lists["score"], (-1, 3))):
        np.testing.assert_allclose(found, -np.sort(-scores)[:, :3], atol=1e-5)


@pytest.mark.parametrize(
    ("params", "excludes"),
    [
        ({}, True),
        ({"filter_known": False}, False),
        ({"exclude_seen": True, "filter_known": True}, True),
        ({"exclude_seen": True, "filter_known": False}, False),
        ({"exclude_seen": False, "filter_known": True}, False),
    ],
)
def test_filter_known_is_another_name_for_exclude_seen(params, excludes):
    dumped = TrainingSpec(model="topk", params=params).model_dump()["params"]
    assert (dumped["exclude_seen"], "filter_known" in dumped) == (excludes, False)


def test_a_dataset_of_vectors_has_neighbours_but_for_its_zeros(tmp_path, device_name):
    vectors = Vectors(names(4), np.float32([[1, 0], [0, 2], [3, 4], [0, 0]]))
    run_job(job := make_job(tmp_path, device_name, vectors, model="topk"))
    lists = pq.read_table(job.output / "topk.parquet").to_pydict()
    assert lists["target"] == ["n2", "n1", "n2", "n0", "n1", "n0"]
    assert lists["score"] == pytest.approx([0.6, 0, 0.8, 0, 0.8, 0.6])


def test_only_the_chosen_ids_get_lists(tmp_path):
    def listed(**params):
        job = make_job(tmp_path, "cpu", vectors, model="topk", params={"k": 1, **params})
        warnings = run_job(job).warnings
        return pq.read_table(job.output / "topk.parquet")["id"].to_pylist(), warnings

    vectors = Vectors(names(12), np.random.default_rng(0).random((12, 2), np.float32))
    assert listed(id_prefix="n1") == (["n1", "n10", "n11"], [])
    ids, warnings = listed(
        ids=["n11", "x", "n2", "n1", "n1"], id_prefix="n1", candidates=["n3", "y"]
    )
    assert ids == ["n1", "n11"] and [each[-4:] for each in warnings] == ["'y'.", "'x'."]
    for field, value in {"ids": ["x"], "id_prefix": "x"}.items():
        with pytest.raises(SpecError) as caught:
            listed(**{field: value})
        assert caught.value.field == f"params.{field}"


@pytest.mark.parametrize(
    ("trained_on", "fields", "field"),
    [
        (None, {"params": {"rank": "links"}}, "params.rank"),
        (TRIPLES, {"params": {"rank": "links"}}, "params.relation"),
        (DIRECTED, {"params": {"relation": "r"}}, "params.relation"),
        (tastes(), {"params": {"exclude_linked": True}}, "params.exclude_linked"),
        (DIRECTED, {"dim": 8}, "dim"),
        (DIRECTED, {"evaluate": {"holdout": 0.1}}, "evaluate"),
        (DIRECTED, {"tune": {}}, "tune"),
    ],
)
def test_what_cannot_be_listed_is_refused_at_once(trained_on, fields, field):
    others = {TRAINED_ON: trained_on.counts} if trained_on else {}
    with pytest.raises(SpecError) as caught:
        resolve(
            TrainingSpec(model="topk", **fields), Counts(nodes=9, features=4).with_others(others)
        )
    assert caught.value.field == field
