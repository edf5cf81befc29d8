"""A folder as a read-only S3 bucket that is as slow to answer as a distant one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any
from unittest.mock import patch
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from benchmarks.harness.programs import HOST

DELAY_SECONDS = 0.03


class SlowBucket(ThreadingHTTPServer):
    """It knows as much of S3 as Arrow needs to list and read: no keys, and no pages."""

    request_queue_size = 128

    def __init__(self, folder: Path, delay: float = DELAY_SECONDS) -> None:
        super().__init__((HOST, 0), _Handler)
        self.folder, self.delay = folder, delay

    def url_of(self, path: Path) -> str:
        return f"s3://bucket/{path.relative_to(self.folder).as_posix()}"

    @contextmanager
    def serving(self) -> Iterator["SlowBucket"]:
        """Meanwhile, this process and its children take it for S3."""
        variables = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.server_port}",
            "AWS_ACCESS_KEY_ID": "any",
            "AWS_SECRET_ACCESS_KEY": "any",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        with self, patch.dict(os.environ, variables):
            try:
                yield self
            finally:
                self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: SlowBucket

    def do_HEAD(self) -> None:
        if (path := self._begin()).is_file():
            self._answer(200, path.stat().st_size)
        else:
            self._answer(200 if path == self.server.folder else 404, 0)

    def do_GET(self) -> None:
        if (path := self._begin()) == self.server.folder:
            self._list(dict(parse_qsl(urlsplit(self.path).query)))
            return
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self._answer(206, size := last + 1 - first)
        with path.open("rb") as file:
            self.connection.sendfile(file, first, size)

    def log_message(self, *_: Any) -> None:
        pass

    def _begin(self) -> Path:
        time.sleep(self.server.delay)
        return self.server.folder.joinpath(*unquote(urlsplit(self.path).path).split("/")[2:])

    def _list(self, query: dict[str, str]) -> None:
        entries = []
        for path in sorted((self.server.folder / query.get("prefix", "")).glob("*")):
            key = escape(path.relative_to(self.server.folder).as_posix())
            entries.append(
                f"<CommonPrefixes><Prefix>{key}/</Prefix></CommonPrefixes>"
                if path.is_dir()
                else f"<Contents><Key>{key}</Key><Size>{path.stat().st_size}</Size></Contents>"
            )
        listed = f"<KeyCount>{len(entries)}</KeyCount>{''.join(entries)}"
        self._answer(200, len(body := f"<ListBucketResult>{listed}</ListBucketResult>".encode()))
        self.wfile.write(body)

    def _answer(self, status: int, size: int) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(size))
        self.end_headers()
