"""Helpers that the tests of the API, the job store and the worker share."""

import io
import os
from contextlib import contextmanager
from importlib.util import find_spec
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


def require_pytorch():
    with required():
        if not find_spec("torch"):
            raise MissingProgramError("needs PyTorch: make test CLUSTER=1")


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


def sales_of_days(users, days):
    """int64[n, 3]: a user, an item and a time. Each user buys daily from one of ten shelves."""
    random, count = np.random.default_rng(0), users * days
    buyers = random.integers(users, size=count)
    items = buyers % 10 * 200 + (200 * random.random(count) ** 3).astype(int)
    return np.column_stack(
        [buyers, items, 20_000 * 86_400 + np.arange(count) * days * 86_400 // count]
    )


def vectors_of(calls, job):
    path = f"/v1/jobs/{job}/artifacts"
    values = np.load(io.BytesIO(calls.get(f"{path}/embeddings.npy").content))
    return dict(zip(calls.read(f"{path}/ids.json"), values, strict=True))


def stored_files(settings):
    """Unlike `rglob`, `os.walk` passes over a folder that is being deleted."""
    walk = os.walk(settings.storage_url)
    return sorted(Path(folder, name) for folder, _, names in walk for name in names)


def until_training(calls, job_id):
    eventually(lambda: calls.job(job_id)["progress"]["fraction"] > 0)


def simulated_card(uuid, size):
    return SimpleNamespace(uuid=uuid, total=size, free=size, reserved=0, errors={}, instances={})


def simulate_driver(monkeypatch, *sizes):
    """Stands in for NVML. Returns the cards, which a test may change.

    A card's `errors` are the NVML codes that calls raise, and `instances` are its MIG instances.
    """

    def answer(call, card, value):
        if call in card.errors:
            raise pynvml.NVMLError(card.errors[call])
        return value

    def instance(card, index):
        if index not in card.instances:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return card.instances[index]

    cards = [simulated_card(f"GPU-{index}abc", size) for index, size in enumerate(sizes)]
    calls = {
        "Count": lambda: len(cards),
        "HandleByIndex": lambda index: answer("handle", cards[index], cards[index]),
        "UUID": lambda card: card.uuid,
        "MemoryInfo": lambda card, version: answer("memory", card, card),
        "MaxMigDeviceCount": lambda card: 7,
        "MigDeviceHandleByIndex": instance,
    }
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", call)
    return cards
