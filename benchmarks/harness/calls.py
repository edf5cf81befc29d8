"""Plain HTTP calls. They do not retry, so that nothing hides what the service answered."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import httpx
import numpy as np
import pyarrow as pa
from pyarrow import csv

Json = dict[str, Any]

WAIT_SECONDS = 240


class Calls(httpx.Client):
    def __init__(self, url: str, key: str | None = None) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=WAIT_SECONDS + 10, trust_env=False)

    def read(self, path: str, **params: Any) -> Json:
        return _json(self.get(path, params=params))

    def upload(self, content: bytes | Iterable[bytes], **params: Any) -> str:
        query = {"wait": WAIT_SECONDS, **params}
        return _json(self.post("/v1/datasets", params=query, content=content))["id"]

    def submit(self, dataset: str, **spec: Any) -> str:
        body = {"dataset": dataset, "model": "deepwalk", **spec}
        return _json(self.post("/v1/jobs", json=body))["id"]

    def job(self, job_id: str) -> Json:
        return self.read(f"/v1/jobs/{job_id}")

    def finished(self, job_id: str) -> Json:
        return self.read(f"/v1/jobs/{job_id}", wait=WAIT_SECONDS)

    def events(self, job_id: str, headers: dict[str, str] | None = None) -> list[Json]:
        """All of them, so this returns when the job has finished."""
        text = self.get(f"/v1/jobs/{job_id}/events", headers=headers).raise_for_status().text
        blocks = (block.splitlines() for block in text.split("\n\n"))
        messages = [dict(line.split(": ", 1) for line in block) for block in blocks]
        return [
            {"id": message["id"], "type": message["event"], **json.loads(message["data"])}
            for message in messages
            if "data" in message
        ]

    def checksums_match(self, job_id: str) -> list[bool]:
        path = f"/v1/jobs/{job_id}/artifacts"
        return [
            hashlib.sha256(self.get(f"{path}/{item['name']}").content).hexdigest() == item["sha256"]
            for item in self.read(path)["items"]
        ]

    def reserved_bytes(self) -> int:
        workers = self.read("/v1/workers")["items"]
        memories = [memory for each in workers for memory in (each["host"], *each["devices"])]
        return sum(memory["reserved_bytes"] for memory in memories)


def _json(response: httpx.Response) -> Json:
    if response.is_error:
        raise httpx.HTTPStatusError(response.text, request=response.request, response=response)
    return response.json()


def community_graph(nodes: int, degree: int = 10, communities: int = 5) -> tuple[bytes, bytes]:
    """Files of edges and of labels. Four edges in five stay within a community."""
    random = np.random.default_rng(nodes)
    sources = np.repeat(np.arange(nodes), degree // 2)
    anywhere = random.integers(nodes - communities, size=len(sources))
    within = anywhere - anywhere % communities + sources % communities
    targets = np.where(random.random(len(sources)) < 0.8, within, anywhere)
    return edge_list(sources, targets), edge_list(np.arange(nodes), np.arange(nodes) % communities)


def edge_list(*columns: np.ndarray) -> bytes:
    sink = pa.BufferOutputStream()
    csv.write_csv(pa.table(columns, ["a", "b"]), sink, csv.WriteOptions(include_header=False))
    return sink.getvalue().to_pybytes()
