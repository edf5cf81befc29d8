"""Fills a data folder as a user would. A new kind of dataset or task belongs here."""

import io
import signal
import sqlite3
import time
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from unittest import mock

import numpy as np

from benchmarks.harness.calls import community_graph
from benchmarks.harness.programs import eventually
from graphkiln.cli import main
from tests.releases.release import KEY, serving

NODES = 40
SMALL = {"dim": 8, "deterministic": True}
SUSPEND_AT = 0.7


def write(data):
    """Returns the ids of the datasets and jobs by name, and the requests that are idempotent."""
    _create_key(data)
    with serving(data) as calls:
        ids = {
            name: calls.upload(content, name=name, **options)
            for name, (content, options) in _files().items()
        }
        idempotent = _finish_jobs(calls, ids)
        calls.post("/v1/datasets", params={"name": "unreadable", "wait": 60}, content=b"alone")
        calls.delete(f"/v1/datasets/{ids['deleted']}").raise_for_status()
    for priority, (name, spec) in enumerate(_unfinished_specs(ids).items()):
        # Submitted first and at a higher priority, so that the earlier ones stay as they are.
        with serving(data, "api") as calls:
            ids[name] = calls.submit(name=name, priority=priority, **spec)
        with serving(data, jobs_per_device=1) as calls:
            _suspend(calls, ids[name])
    with serving(data, "api") as calls:
        content, options = _files()["directed"]
        ids["unparsed"] = calls.upload(content, name="unparsed", wait=0, **options)
    _forget_the_host(data)
    return ids, idempotent


def _create_key(data):
    arguments = ["keys", "create", "tester", "--max-queued-jobs", "50", "--data-dir", str(data)]
    with (
        mock.patch("secrets.token_urlsafe", return_value=KEY.removeprefix("gk_")),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        suppress(SystemExit),
    ):
        main(arguments)


def _lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def _edges(nodes):
    """Each only once, because repeats would add up to weights."""
    lines = community_graph(nodes)[0].decode().split()
    return sorted({tuple(sorted(line.split(","))) for line in lines})


def _files():
    random = np.random.default_rng(0)
    edges, labels = _lines(_edges(NODES)), community_graph(NODES)[1]
    grown = _edges(NODES + 5)
    triples = [(f"e{h}", f"r{r % 3}", f"e{t}") for h, r, t in random.integers(20, size=(200, 3))]
    points = random.normal(3 * (np.arange(NODES) % 5), size=(4, NODES)).T.round(2)
    return {
        "plain": (edges, {}),
        "deleted": (edges, {}),
        "weighted": (_lines((*edge, random.integers(1, 9) / 2) for edge in grown), {}),
        "directed": (edges, {"directed": True}),
        "text": (_lines(random.choice(list("abcdefghijkl"), (30, 8)), " "), {"kind": "text"}),
        "labels": (labels, {"kind": "labels"}),
        "triples": (_lines(triples[:170], "\t"), {"kind": "triples"}),
        "valid": (_lines(triples[170:], "\t"), {"kind": "triples"}),
        "vectors": (_lines(points), {"kind": "vectors"}),
    }


def _finish_jobs(calls, ids):
    labels, ranking = {"labels": ids["labels"]}, {"valid": ids["valid"], "holdout": 0.1}
    short = {**SMALL, "epochs": 20}
    specs = {
        "deepwalk": ("plain", {**short, "evaluate": {**labels, "holdout": 0.1}}),
        "line": ("deleted", {**short, "params": {"order": 1}}),
        "complex": ("triples", {**short, "evaluate": ranking}),
        "rotate": ("triples", {**short, "params": {"reciprocal": False, "norm": 1}}),
        "largevis": ("vectors", {"epochs": 20, "evaluate": labels}),
    }
    # One request for each class of `params`, because each is a part of the request's hash.
    specs |= {"node2vec": ("text", short), "quate": ("triples", short)}
    idempotent = []
    for model, (dataset, spec) in specs.items():
        body = {"dataset": ids[dataset], "model": model, "name": model, **spec}
        idempotent.append(_submit(calls, ids, body))
    warm = {"model": "deepwalk", "init_from": {"job": ids["deepwalk"]}, "epochs": 5}
    idempotent.append(_submit(calls, ids, {"dataset": ids["directed"], "name": "warm", **warm}))
    endless = {**SMALL, "epochs": 1e8}
    ids["failed"] = calls.submit(ids["plain"], name="failed", max_seconds=0.1, **endless)
    assert calls.finished(ids["failed"])["status"] == "failed"
    ids["cancelled"] = calls.submit(ids["plain"], name="cancelled", **endless)
    calls.post(f"/v1/jobs/{ids['cancelled']}/cancel")
    assert calls.finished(ids["cancelled"])["status"] == "cancelled"
    return idempotent


def _submit(calls, ids, body):
    headers = {"Idempotency-Key": body["name"]}
    request = {"method": "POST", "url": "/v1/jobs", "json": body, "headers": headers}
    job = calls.finished(calls.request(**request).raise_for_status().json()["id"])
    assert job["status"] == "succeeded", job["error"]
    ids[body["name"]] = job["id"]
    return request


def _unfinished_specs(ids):
    """Each has a model of its own, by which its samples are counted. The limit fixes its steps."""
    fixed = {"deterministic": True, "resources": {"device": "cpu", "memory_limit": "1MiB"}}
    fixed["checkpoint_seconds"] = 3600  # so that the only checkpoint is the one of the shutdown
    return {
        "unfinished nodes": {
            **fixed,
            "dataset": ids["weighted"],
            "model": "node2vec",
            "dim": 8,
            "epochs": 10_000,
            "optimizer": {"name": "adam"},
        },
        # With this seed, validation is at its best long before the checkpoint.
        "unfinished knowledge": {
            **fixed,
            "dataset": ids["triples"],
            "model": "distmult",
            "dim": 8,
            "epochs": 300,
            "seed": 2,
            "params": {"batch_size": 256},
            "optimizer": {"schedule": "constant"},  # at which noise does not favour later checks
            "evaluate": {"valid": ids["valid"], "patience": 20},
        },
        "unfinished layout": {
            **fixed,
            "dataset": ids["vectors"],
            "model": "largevis",
            "epochs": 1500,
        },
    }


def _suspend(calls, job_id):
    """Lets the attempt run in short slices, so that even a brief job is caught near its end."""
    attempt = eventually(calls.program.attempts)[0]
    try:
        while (job := calls.job(job_id))["progress"]["fraction"] < SUSPEND_AT:
            assert not job["finished_at"], job["error"]
            attempt.resume()
            time.sleep(0.005 if job["stage"] == "train" else 0.03)
            attempt.suspend()
            time.sleep(0.1)
        calls.program.process.send_signal(signal.SIGTERM)
        time.sleep(3)  # for the worker to ask for a checkpoint
    finally:
        attempt.resume()
    calls.program.process.wait()


def _forget_the_host(data):
    """The broker's messages name their host, and so do the free pages of both databases."""
    with closing(sqlite3.connect(data / "broker.db", isolation_level=None)) as broker:
        broker.execute("DELETE FROM kombu_message")
    for path in data.glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM")
