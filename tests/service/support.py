"""Helpers that the tests of the API, the job store and the worker share."""

import io
import os
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pynvml
import pytest

from benchmarks.harness.calls import Calls, community_graph
from benchmarks.harness.programs import MissingProgramError, eventually
from graphkiln.embedded import EmbeddedService
from jobstore.settings import Settings

GIB = 2**30
EDGES, LABELS = community_graph(200)
CLUSTERS = np.random.default_rng(0).normal(9 * (np.arange(200) % 5), size=(3, 2, 200)).T
"""Small images, which `LABELS` tell apart."""

QUICK = {"dim": 16, "epochs": 5}
ENDLESS = {"dim": 16, "epochs": 1e8}


@contextmanager
def required(in_ci=True):
    """Skips the test if a program is missing, unless CI is meant to have it."""
    try:
        yield
    except MissingProgramError as error:
        (pytest.fail if in_ci and os.environ.get("CI") == "true" else pytest.skip)(str(error))


@contextmanager
def running_service(folder):
    """A client of an embedded service, with the service's `settings`."""
    settings = Settings.embedded(folder, devices="cpu")
    with EmbeddedService(settings) as service, Calls(service.url) as calls:
        calls.settings = settings
        yield calls


def problem(response, status, code):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert (body["status"], body["code"]) == (status, code)
    return body


def vectors_of(calls, job):
    path = f"/v1/jobs/{job}/artifacts"
    values = np.load(io.BytesIO(calls.get(f"{path}/embeddings.npy").content))
    return dict(zip(calls.read(f"{path}/ids.json"), values, strict=True))


def stored_files(settings):
    return sorted(path for path in Path(settings.storage_url).rglob("*") if path.is_file())


def until_training(calls, job_id):
    eventually(lambda: calls.job(job_id)["progress"]["fraction"] > 0)


def simulate_driver(monkeypatch, *sizes):
    """Stands in for NVML. Returns the cards, whose `free` a test may change."""
    cards = [
        SimpleNamespace(uuid=f"GPU-{index}abc", total=size, free=size, reserved=0)
        for index, size in enumerate(sizes)
    ]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: len(cards))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", cards.__getitem__)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUUID", lambda card: card.uuid)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda card, version: card)
    return cards
