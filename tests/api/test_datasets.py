import gzip
import socket
import tracemalloc
from contextlib import closing

import pytest
from sqlalchemy import update

from benchmarks.harness.programs import eventually
from jobstore.database.tables import CleanupRow
from jobstore.store import Store
from jobstore.work import recovery
from tests.service.support import EDGES, problem, stored_files


def test_an_upload_is_read_with_its_options(service):
    content = gzip.compress(b"from;to;w\na;b;2\nb;a;0.5\na;b;1\n")
    query = {"name": "../x <y>.csv.gz", "directed": True, "header": True, "weight": "w", "wait": 60}
    answer = service.post(
        "/v1/datasets", params=query | {"source": 1, "target": 2}, content=content
    )
    assert answer.status_code == 201
    dataset = service.read(answer.headers["Location"])
    expected = {"name": query["name"], "num_nodes": 2, "num_edges": 2, "total_weight": 3.5}
    assert dataset.items() >= (expected | {"directed": True, "weighted": True}).items()
    assert dataset["read_as"]["delimiter"] == ";"
    assert (dataset["headings"], dataset["options"]["weight"]) == (["from", "to", "w"], "w")
    eventually(lambda: not any("upload" in path.parts for path in stored_files(service.settings)))


def test_an_unreadable_upload_says_why_and_leaves_no_file(service):
    answer = service.post("/v1/datasets?wait=60", content=b"a,b\n\xff\xfe,c\n")
    body = problem(answer, 422, "unreadable_input")
    assert "encoding" in body["detail"]
    assert service.settings.storage_url not in answer.text
    assert service.read("/v1/datasets", status="failed")["items"][0]["id"] == body["dataset"]
    eventually(lambda: not any(body["dataset"] in p.parts for p in stored_files(service.settings)))


@pytest.mark.parametrize("query", [{"kind": "tree"}, {"delimeter": ","}, {"encoding": "klingon"}])
def test_a_bad_option_is_refused_by_name(service, query):
    answer = service.post("/v1/datasets", params=query, content=EDGES)
    assert [problem(answer, 422, "invalid_request")["field"]] == list(query)


def test_a_dataset_is_deleted_only_when_no_unfinished_job_uses_it(start_api, settings):
    calls = start_api()
    dataset = calls.upload(EDGES, wait=0)
    job = calls.submit(dataset)
    assert job in problem(calls.delete(f"/v1/datasets/{dataset}"), 409, "dataset_in_use")["detail"]
    calls.post(f"/v1/jobs/{job}/cancel")
    assert calls.delete(f"/v1/datasets/{dataset}").status_code == 204
    problem(calls.get(f"/v1/datasets/{dataset}"), 404, "not_found")
    assert stored_files(settings) == []


def test_an_empty_or_oversized_upload_leaves_nothing(start_api, settings):
    calls = start_api(max_upload_bytes=1000)
    problem(calls.post("/v1/datasets"), 422, "unreadable_input")
    for content in (EDGES, iter([EDGES[:900], EDGES[900:]])):
        body = problem(calls.post("/v1/datasets", content=content), 413, "too_large")
        assert "GRAPHKILN_MAX_UPLOAD_BYTES" in body["detail"]
    assert stored_files(settings) == calls.read("/v1/datasets")["items"] == []


def begin_upload(calls, length):
    connection = socket.create_connection((calls.base_url.host, calls.base_url.port), timeout=60)
    head = f"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + EDGES)
    return connection


def test_a_declared_size_over_the_limit_is_refused_before_the_body(start_api):
    with begin_upload(start_api(), 2**50) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_broken_off_or_stalled_upload_leaves_nothing(start_api, settings):
    calls = start_api()
    with begin_upload(calls, 10**6):
        eventually(lambda: stored_files(settings))
    eventually(lambda: not stored_files(settings))
    with begin_upload(start_api(upload_stall_seconds=0.2), 10**6) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"
    assert stored_files(settings) == calls.read("/v1/datasets")["items"] == []


def test_a_sweep_removes_an_upload_only_once_its_api_has_stopped_renewing_it(start_api, settings):
    with begin_upload(start_api(), 10**6), closing(Store(settings)) as store:
        eventually(lambda: stored_files(settings))
        recovery.sweep(store)
        assert stored_files(settings)
        with store.database.write() as session:
            session.execute(update(CleanupRow).values(due_at=0))
        recovery.sweep(store)
        assert stored_files(settings) == []


def test_an_upload_is_never_held_in_memory(start_api):
    calls = start_api()
    calls.upload(EDGES, wait=0)
    chunk = b"a,b\n" * 2**16
    tracemalloc.start()
    try:
        dataset = calls.upload((chunk for _ in range(256)), wait=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert calls.read(f"/v1/datasets/{dataset}")["upload_bytes"] == 64 * 2**20
    assert peak < 8 * 2**20
