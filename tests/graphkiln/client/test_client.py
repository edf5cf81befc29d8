"""The client against a service that misbehaves in scripted ways."""

import hashlib
import json
import os

import httpx
import pytest

from graphkiln import Client, Dataset, DownloadError, ServiceError, UnreachableError

CONTENT = bytes(range(200))
JOB = {
    **dict.fromkeys(["name", "waiting_for", "error", "stage", "device", "plan"]),
    **{"attempt": 1, "started_at": None, "finished_at": None},
    **{name: {} for name in ("spec", "timings", "metrics")},
    "id": "job_1",
    "status": "succeeded",
    "warnings": [],
    "created_at": "2026-01-01T00:00:00Z",
    "progress": {"fraction": 1, "samples_per_second": None, "loss": None, "eta_seconds": None},
}
DATASET = JOB | {"id": "ds_1", "kind": "graph", "status": "parsing", "progress": None}
DATASET |= {"name": "edges.csv", "upload_bytes": 200, "stored_bytes": 0}
DATASET = {name: None for name, it in Dataset.model_fields.items() if it.is_required()} | DATASET


class Script(httpx.BaseTransport):
    """Gives each answer in turn, and raises those that are errors."""

    def __init__(self, *answers):
        self.answers, self.requests, self.bodies = list(answers), [], []
        self.client = Client("http://service.invalid", "secret", patience=2, transport=self)

    def handle_request(self, request):
        self.requests.append(request)
        self.bodies.append(b"".join(request.stream))
        answer = self.answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return httpx.Response(200, json=answer) if isinstance(answer, dict) else answer

    def headers(self, name):
        return [request.headers.get(name) for request in self.requests]


def cut_short(content):
    def chunks():
        yield content
        raise httpx.ReadError("reset")

    return httpx.Response(200, content=chunks())


def listing(name="vectors.npy"):
    artifact = {"name": name, "size": len(CONTENT), "sha256": hashlib.sha256(CONTENT).hexdigest()}
    return {"items": [artifact], "next": None}


def test_a_submission_is_repeated_under_one_idempotency_key():
    script = Script(httpx.ReadTimeout("lost"), httpx.Response(503), JOB, JOB)
    assert script.client.submit({}).id == "job_1"
    script.client.submit({})
    first, second, third, another = script.headers("Idempotency-Key")
    assert first == second == third != another
    assert set(script.headers("Authorization")) == {"Bearer secret"}


def test_a_broken_upload_is_sent_again_whole_and_under_one_key(tmp_path):
    (path := tmp_path / "edges").write_text("a,b\n")
    script = Script(JOB, httpx.WriteError("reset"), httpx.ReadError("reset"), DATASET)
    script.client.job("job_1")
    assert script.client.upload(path).id == "ds_1"
    assert script.bodies[1:] == [b"a,b\n"] * 3
    first, second, third = script.headers("Idempotency-Key")[1:]
    assert first == second == third is not None


def test_a_pipe_that_has_been_read_is_not_sent_again():
    reading, writing = os.pipe()
    os.write(writing, b"a,b\n")
    os.close(writing)
    script = Script(httpx.ReadError("reset"))
    with os.fdopen(reading), pytest.raises(UnreachableError):
        script.client.upload(f"/dev/fd/{reading}")
    assert script.bodies == [b"a,b\n"]


def test_a_refusal_is_not_repeated_and_keeps_its_code():
    script = Script(httpx.Response(422, json={"code": "invalid_spec", "detail": "dim: too big"}))
    with pytest.raises(ServiceError, match="dim: too big") as caught:
        script.client.submit({})
    assert (caught.value.code, caught.value.status) == ("invalid_spec", 422)


def test_lists_follow_the_cursor():
    script = Script({"items": [JOB], "next": "c"}, {"items": [JOB], "next": None})
    assert len(list(script.client.jobs(status="succeeded"))) == 2
    assert dict(script.requests[1].url.params) == {"status": "succeeded", "cursor": "c"}


def test_a_broken_download_resumes_and_is_not_fetched_again(tmp_path):
    rest = httpx.Response(206, content=CONTENT[70:])
    script = Script(listing(), cut_short(CONTENT[:70]), rest, listing())
    for _ in range(2):
        assert script.client.download("job_1", tmp_path)[0].read_bytes() == CONTENT
    assert script.headers("Range") == [None, "bytes=0-", "bytes=70-", None]
    assert [path.name for path in tmp_path.iterdir()] == ["vectors.npy"]


def test_a_part_of_another_file_is_discarded(tmp_path):
    (tmp_path / "vectors.npy.part").write_bytes(b"stale")
    answers = [httpx.Response(206, content=CONTENT[start:]) for start in (5, 0)]
    assert Script(listing(), *answers).client.download("job_1", tmp_path)[0].read_bytes() == CONTENT


def test_a_part_is_replaced_where_a_proxy_ignores_the_range(tmp_path):
    (tmp_path / "vectors.npy.part").write_bytes(CONTENT[:5])
    script = Script(listing(), httpx.Response(200, content=CONTENT))
    assert script.client.download("job_1", tmp_path)[0].read_bytes() == CONTENT


def test_a_part_that_another_download_added_to_is_fetched_again(tmp_path):
    def shared():
        with (tmp_path / "vectors.npy.part").open("ab") as file:
            file.write(CONTENT[:5])
        yield CONTENT

    script = Script(listing(), *(httpx.Response(206, content=it) for it in (shared(), CONTENT)))
    assert script.client.download("job_1", tmp_path)[0].read_bytes() == CONTENT


def test_a_wrong_checksum_leaves_no_file(tmp_path):
    damaged = [httpx.Response(200, content=CONTENT[::-1]) for _ in range(2)]
    with pytest.raises(DownloadError, match="checksum"):
        Script(listing(), *damaged).client.download("job_1", tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_artifact_cannot_leave_the_folder(tmp_path):
    with pytest.raises(DownloadError, match="not a file name"):
        Script(listing("../escaped")).client.download("job_1", tmp_path / "out")


def test_events_resume_after_the_last_one_seen():
    def event(number):
        return f"event: stage\nid: {number}\ndata: {json.dumps({'n': number})}\n\n".encode()

    script = Script(
        JOB, cut_short(event(1) + b": ping\n\nid: 2\n"), httpx.Response(200, content=event(2))
    )
    seen = []
    script.client.follow_events("job_1", seen.append)
    assert [each.data["n"] for each in seen] == [1, 2]
    assert script.headers("Last-Event-ID")[-1] == "1"
