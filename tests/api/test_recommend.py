"""From a ratings file to everyone's top items, through the service."""

import json

import pandas as pd
import pytest

from graphkiln import Client, ServiceError
from graphkiln.cli import main
from tests.gpu_core.tasks.recommend.tastes import tastes
from tests.service.support import problem

PAIRS = tastes(30, 40)
RATINGS = pd.DataFrame(
    {"userId": PAIRS.users, "movieId": PAIRS.items, "rating": 4.0, "timestamp": PAIRS.items + 10**9}
)


@pytest.fixture(scope="module")
def client(service):
    with Client(str(service.base_url)) as client:
        yield client


@pytest.fixture(scope="module")
def vectors(client):
    return client.embed(RATINGS, "als", evaluate={"holdout": 0.2}, progress=False)


def ids_of(items):
    return [each.id for each in items]


def test_the_service_a_folder_and_memory_recommend_alike(client, vectors, tmp_path, capsys):
    job, own = vectors.job.id, RATINGS.movieId[RATINGS.userId == 7].astype(str).tolist()
    dataset = client.dataset(vectors.job.spec["dataset"])
    assert (dataset.num_users, dataset.num_items, dataset.num_edges) == (30, 40, len(RATINGS))
    assert [each.id for each in client.history(job, "7")] == own[::-1]
    known, new, unknown = client.recommend(job, [{"user": "7"}, {"items": own}, {"user": "x"}], k=3)
    assert ids_of(known.items) == ids_of(vectors.recommend(7, k=3))
    assert ids_of(new.items) == ids_of(vectors.recommend(items=own, k=3))
    assert known.items[0].score == pytest.approx(vectors.users["7"] @ vectors[known.items[0].id])
    assert unknown.error.name == "x"

    client.download(job, tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["recommend", str(tmp_path), "--user", "7", "-k", "3", "--json"])
    assert [it["id"] for it in json.loads(capsys.readouterr().out)[0]["items"]] == ids_of(
        known.items
    )


def test_a_job_lists_everyones_items_even_without_the_dataset(service, client, vectors, tmp_path):
    client.delete_dataset(vectors.job.spec["dataset"])
    lists = service.finished(service.submit(vectors.job.id, model="topk", params={"k": 3}))
    assert lists["spec"]["params"]["rank"] == "links"
    client.download(lists["id"], tmp_path)
    table = pd.read_parquet(tmp_path / "topk.parquet")
    assert len(table) == 90
    assert list(table.target[table.id == "7"]) == ids_of(vectors.recommend(7, k=3))

    with pytest.raises(ServiceError, match="has lists and no vectors"):
        client.neighbors(lists["id"], "7")
    refused = service.post("/v1/jobs", json={"dataset": lists["id"], "model": "largevis"})
    assert "has lists and no vectors" in problem(refused, 422, "invalid_spec")["detail"]
