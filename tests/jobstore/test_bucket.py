"""Against a stand-in for stores that are slower or plainer than SeaweedFS."""

import asyncio
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from obstore.exceptions import BaseError

from benchmarks.harness.programs import HOST
from jobstore.storage import bucket
from jobstore.storage.base import Location

KEYS = {"access_key_id": "own-key", "secret_access_key": "own-secret"}


class PlainStore(BaseHTTPRequestHandler):
    """Stores, lists and deletes single objects. An upload has one part at most."""

    def do_POST(self):
        """Begins or completes an upload in parts. A bulk delete is not implemented."""
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = 200 if "upload" in urlsplit(self.path).query else 501
        self.answer(status, b"<Result><UploadId>1</UploadId><ETag>1</ETag></Result>")

    def do_PUT(self):
        self.server.last_headers = self.headers
        body, size = b"", int(self.headers["Content-Length"])
        while len(body) < size:
            body += self.rfile.read(min(size - len(body), 1000))
            time.sleep(self.server.seconds_per_kb)
        self.server.objects[self.key()] = body
        self.answer(200)

    def do_GET(self):
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(body)}</Size>"
            "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            for key, body in self.server.objects.items()
        )
        self.answer(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())

    def do_DELETE(self):
        del self.server.objects[self.key()]
        self.answer(404 if "gone" in self.path else 204)

    def key(self):
        return urlsplit(self.path).path.removeprefix("/bucket/")

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server():
    with ThreadingHTTPServer((HOST, 0), PlainStore) as server:
        server.objects, server.seconds_per_kb = {}, 0
        server.url = f"http://{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def storage_on(server, keys=KEYS):
    return bucket.BucketStorage(Location("s3://bucket", None, {"endpoint": server.url, **keys}))


def test_an_upload_may_take_longer_than_an_answer(server, monkeypatch, tmp_path):
    monkeypatch.setattr(bucket, "ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(bucket, "ATTEMPT_RETRIES", 0)
    server.seconds_per_kb = 0.03
    (folder := tmp_path / "result").mkdir()
    (folder / "file").write_bytes(body := bytes(10_000))

    async def chunks():
        yield body

    storage_on(server).publish(folder, "job")
    asyncio.run(storage_on(server).write("upload", chunks()))
    assert server.objects == {"job/file": body, "upload": body}


def test_a_store_that_stays_silent_is_given_up(server, monkeypatch):
    monkeypatch.setattr(bucket, "ANSWER_SECONDS", 0.05)
    monkeypatch.setattr(bucket, "RETRIES", 0)
    server.seconds_per_kb = 2
    with pytest.raises(BaseError, match=r"(?i)timed? ?out"):
        storage_on(server).check()


def test_a_folder_is_deleted_without_bulk_requests_even_if_a_file_has_just_gone(server):
    server.objects |= {"job/a": b"1", "job/gone": b"2", "job/z": b"3"}
    storage_on(server).delete("job")
    assert server.objects == {}


@pytest.mark.parametrize(
    ("keys", "key", "token"), [(KEYS, "own-key", None), ({}, "ambient-key", "ambient-token")]
)
def test_a_session_token_goes_only_with_its_own_keys(server, monkeypatch, keys, key, token):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ambient-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "ambient-secret")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "ambient-token")
    storage_on(server, keys).check()
    assert f"Credential={key}/" in server.last_headers["Authorization"]
    assert server.last_headers["X-Amz-Security-Token"] == token
