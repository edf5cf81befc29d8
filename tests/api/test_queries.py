import duckdb
import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors

from gpu_core.catalog import MODELS, task_of
from gpu_core.results.index import Index
from graphkiln import Client, ServiceError
from graphkiln.cli import main
from tests.gpu_core.results.brute_force import assert_best, completions, cosines, link_scores
from tests.service.support import EDGES, LABELS, QUICK, problem

PAIRS = [line.split(",") for line in EDGES.decode().split()]
TRIPLES = [(head, f"r{row % 3}", tail) for row, (head, tail) in enumerate(PAIRS)]
FILES = {"graph": EDGES, "triples": "".join("\t".join(each) + "\n" for each in TRIPLES).encode()}


@pytest.fixture
def client(service):
    with Client(str(service.base_url)) as client:
        yield client


@pytest.mark.parametrize(
    "model",
    [
        name
        for name in MODELS
        # test_features.py and the tests of propagation have the others.
        if task_of(name).dataset_kinds[0] in FILES and "epochs" not in task_of(name).unused
    ],
)
def test_answers_equal_brute_force_on_the_downloads_without_the_dataset(
    service, client, tmp_path, model
):
    kind = task_of(model).dataset_kinds[0]
    dataset = service.upload(FILES[kind], kind=kind, wait=0)
    job = service.finished(service.submit(dataset, model=model, **QUICK))["id"]
    client.delete_dataset(dataset)
    client.download(job, tmp_path)

    linked = {end for pair in PAIRS if "7" in pair for end in pair}
    scores = {name: each for name, each in cosines(tmp_path, "7").items() if name not in linked}
    found = client.neighbors(job, "7", k=150, exclude_linked=True)
    assert_best([(each.id, each.score) for each in found], scores, 150)
    listed, unknown = client.neighbor_lists(job, ["7", "seven"], k=150, exclude_linked=True)
    assert_best([(each.id, each.score) for each in listed.items], scores, 150)
    assert unknown.error.name == "seven"
    if kind == "graph":
        scores, known = link_scores(tmp_path, [(*pair, 1) for pair in PAIRS], "7")
        (answer,) = client.predict(job, [{"head": "7"}], k=200, filter_known=False)
        assert_best([(each.id, each.score) for each in answer.items], scores, 200)
        assert {each.id for each in answer.items if each.known} == known
    else:
        queries = [{"head": "7", "relation": "r1"}, {"relation": "r1", "tail": "7"}]
        for query, answer in zip(queries, client.predict(job, queries, k=150), strict=True):
            scores = {
                name: value
                for name, value in completions(tmp_path, **query).items()
                if (query.get("head", name), "r1", query.get("tail", name)) not in TRIPLES
            }
            if ("r1", True) not in {(relation, h == t) for h, relation, t in TRIPLES}:
                del scores["7"]
            assert_best([(each.id, each.score) for each in answer.items], scores, 150)


def test_gensim_pandas_and_duckdb_read_the_downloads(client, job, tmp_path):
    names = ["embeddings.txt", "embeddings.parquet", "embeddings.npy"]
    text, parquet, npy = client.download(job["id"], tmp_path, names)
    keyed, frame = KeyedVectors.load_word2vec_format(text), pd.read_parquet(parquet)
    rows = duckdb.read_parquet(str(parquet)).fetchall()
    assert keyed.index_to_key == list(frame["id"]) == [name for name, _ in rows]
    for vectors in (keyed.vectors, np.stack(frame["vector"]), [vector for _, vector in rows]):
        assert np.array_equal(vectors, np.load(npy))
    with pytest.raises(ServiceError, match=r"There are .*embeddings\.txt"):
        client.download(job["id"], tmp_path, ["embeddings.csv"])


def test_the_client_splits_what_one_request_cannot_hold(client, job):
    links = [{"head": head, "tail": tail} for head, tail in PAIRS * 4]
    scored = client.score(job["id"], [*links, {"head": "7", "tail": "seven"}])
    assert [each.link.model_dump(exclude_none=True) for each in scored[:-1]] == links
    assert [each.error and each.error.name for each in scored] == [None] * len(links) + ["seven"]


def test_candidates_leave_room_in_each_request_and_queries_are_echoed(client, job):
    queries, candidates = [{"head": "7", "tail": None}] * 300, ["8", "18", "19"] * 3400
    answers = client.predict(job["id"], queries, 5, False, prefix="1", candidates=candidates)
    assert [sorted(it.id for it in each.items) for each in answers] == [["18", "19"]] * 300
    assert answers[0].query.model_dump() == {"head": "7", "relation": None, "tail": None}


def test_mistakes_name_their_cause(service, graph, job):
    path = f"/v1/jobs/{job['id']}"
    unknown = problem(service.get(f"{path}/neighbors?id=177x"), 404, "unknown_name")
    assert (unknown["name"], unknown["close_matches"][0]) == ("177x", "177")
    assert (
        problem(service.get(f"{path}/neighbors?id=7&k=0"), 422, "invalid_request")["field"] == "k"
    )
    query = {"head": "7", "relation": "r"}
    problem(service.post(f"{path}/predict", json={"queries": [query]}), 422, "unsuitable_query")
    for body in ({"queries": [query | {"tail": "8"}]}, {"queries": [query] * 11, "k": 10_000}):
        problem(service.post(f"{path}/predict", json=body), 422, "invalid_spec")
    too_many = {"ids": ["7"] * 11, "k": 10_000}
    problem(service.post(f"{path}/neighbors", json=too_many), 422, "invalid_spec")
    problem(service.post(f"{path}/map", json={"labels": graph}), 422, "invalid_spec")
    problem(service.post(f"{path}/map", json={"ids": ["seven"]}), 404, "unknown_name")
    failed = service.finished(service.submit(graph, optimizer={"lr": 1e9}, **QUICK))
    problem(service.get(f"/v1/jobs/{failed['id']}/neighbors?id=7"), 409, "no_artifacts")


def test_a_node_that_was_never_trained_is_an_error_and_no_answer(service):
    dataset = service.upload(b"source,target,weight\na,b,1\nb,c,1\nc,d,1\na,alone,0\n")
    path = f"/v1/jobs/{service.finished(service.submit(dataset, **QUICK))['id']}"
    assert problem(service.get(f"{path}/neighbors?id=alone"), 422, "untrained")["name"] == "alone"
    assert {each["id"] for each in service.read(f"{path}/neighbors", id="a")["items"]} == set("bcd")


def test_a_map_says_how_many_nodes_its_sample_is_of(service, job):
    path, labels = f"/v1/jobs/{job['id']}/map", service.upload(LABELS, kind="labels")
    sample = service.post(path, json={"limit": 50, "labels": labels}).json()
    assert (len(sample["ids"]), sample["total"], sample["method"]) == (50, 200, "pca")
    named = [sample["labels"][place] for place in sample["label_of"]]
    assert named == [str(int(name) % 5) for name in sample["ids"]]
    assert service.post(path, json={"ids": sample["ids"][3:5]}).json()["x"] == sample["x"][3:5]
    assert service.post(path, json={"window": [5, 6, 5, 6], "labels": labels}).json()["ids"] == []


def test_a_job_with_an_index_uses_it_unless_a_query_is_exact(service, client, graph, monkeypatch):
    outputs = ["embeddings.parquet", "context.parquet", "index.faiss"]
    spec = {"index": True, "outputs": outputs, "require": ["index_recall_at_10>=0.95"]}
    job = service.finished(service.submit(graph, **spec, **QUICK))
    assert job["requirements"][0]["held"]
    searches, search = [], Index.search
    monkeypatch.setattr(Index, "search", lambda *given: searches.append(1) or search(*given))
    for ask, asked, words in (
        (client.neighbors, "7", ["neighbors", "7"]),
        (client.predict, [{"head": "7"}], ["predict", "--head=7"]),
        (client.embed_nodes, [{"id": "x", "neighbors": ["7"]}], ["embed", "--neighbor=7", "-k5"]),
    ):
        assert ask(job["id"], asked, k=5, exact=True)
        with pytest.raises(SystemExit, match="0"):
            main([words[0], job["id"], *words[1:], "--exact", f"--url={service.base_url}"])
        assert not searches
        assert ask(job["id"], asked, k=5) and searches
        searches.clear()
