import os
import shutil
from contextlib import closing

import pytest

from benchmarks.harness.programs import HOST, eventually, free_port
from jobstore.store import Store
from tests.service.support import EDGES, QUICK, problem
from tests.worker.hooks import pause_first_attempt
from worker.service import Worker


@pytest.fixture
def settings(settings_on_servers):
    return settings_on_servers


@pytest.fixture
def storage(settings):
    with closing(Store(settings)) as store:
        yield store.storage


def test_a_job_moves_between_workers_that_share_no_folder(
    settings, start_api, start_worker, storage, tmp_path, monkeypatch
):
    pause_first_attempt(monkeypatch)
    calls = start_api()
    assert calls.get("/readyz").status_code == 200
    with Worker(settings.model_copy(update={"scratch_dir": str(tmp_path / "first")})):
        graph = calls.upload(EDGES)
        job = calls.submit(graph, **QUICK | {"epochs": 2000})
        eventually(lambda: calls.job(job)["stage"] == "train")
    shutil.rmtree(tmp_path / "first")
    start_worker(scratch_dir=str(tmp_path / "second"))

    assert calls.finished(job)["status"] == "succeeded"
    second = [event for event in calls.events(job) if event["attempt"] == 2 and event["progress"]]
    assert second[0]["progress"]["fraction"] > 0
    assert all(calls.checksums_match(job))
    part = calls.get(f"/v1/jobs/{job}/artifacts/embeddings.npy", headers={"Range": "bytes=1-5"})
    assert part.content == b"NUMPY"
    assert not (tmp_path / "api").exists()
    assert len(calls.read(f"/v1/jobs/{job}/neighbors", id="7", exclude_linked=True)["items"]) == 10
    edge = {"links": [{"head": "7", "tail": "8"}]}
    assert calls.post(f"/v1/jobs/{job}/score", json=edge).json()["items"][0]["score"]
    assert not list((tmp_path / "api").glob("*/*"))

    later = [
        calls.submit(job, model="largevis", epochs=5),
        calls.submit(graph, epochs=0, init_from={"job": job}),
    ]
    for user in later:
        assert calls.finished(user)["status"] == "succeeded"
        assert len(calls.read(f"/v1/jobs/{user}/neighbors", id="7")["items"]) == 10
        calls.delete(f"/v1/jobs/{user}").raise_for_status()

    eventually(lambda: storage.folders(f"jobs/{job}") == [f"jobs/{job}/2-result"])
    calls.delete(f"/v1/jobs/{job}").raise_for_status()
    calls.delete(f"/v1/datasets/{graph}").raise_for_status()
    assert storage.folders("jobs") == storage.folders("datasets") == []


def test_an_upload_of_several_parts_arrives_whole_or_not_at_all(start_api, storage):
    calls = start_api(max_upload_bytes=40 * 2**20)
    chunk = os.urandom(2**20)
    problem(calls.post("/v1/datasets", content=(chunk for _ in range(41))), 413, "too_large")
    assert storage.folders("datasets") == []
    dataset = calls.upload((chunk for _ in range(40)), wait=0)
    assert b"".join(storage.read(f"datasets/{dataset}/upload/file", 0, 40 * 2**20)) == chunk * 40
    calls.delete(f"/v1/datasets/{dataset}").raise_for_status()


def test_a_bucket_that_is_down_is_a_503_that_gives_no_address(start_api):
    port = free_port()
    calls = start_api(s3_endpoint=f"http://{HOST}:{port}")
    assert calls.get("/readyz").json()["failing"] == ["storage"]
    answer = calls.post("/v1/datasets", content=EDGES)
    assert str(port) not in problem(answer, 503, "unavailable")["detail"]
