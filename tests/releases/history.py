"""Fills a data folder as a user would. A new kind of dataset or task belongs here."""

import io
import signal
import sqlite3
import time
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from unittest import mock

import numpy as np
from scipy import sparse

from benchmarks.harness.calls import community_graph
from benchmarks.harness.installation import Graphkiln
from benchmarks.harness.programs import eventually
from graphkiln.cli import main
from tests.releases.release import KEY, SETTINGS, serving, urls_of

NODES = 40
RANKED_NODES = 240
"""Enough for the thousand edges that a link ranker needs."""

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
        ids["appended"] = calls.upload(b"1,new\nnew,2\n", name="appended", base=ids["plain"])
        ids["removed"] = calls.upload(
            b"user\nu0\n", name="removed", base=ids["interactions"], remove=True
        )
        venues = _lines((paper, paper % 3) for paper in range(20))
        types = {"source_type": "paper", "target_type": "venue"}
        ids["typed"] = calls.upload(
            venues, name="typed", base=ids["authorship"], relation_name="in", **types
        )
        idempotent = _finish_jobs(calls, ids)
        _promote(calls, ids)
        calls.post("/v1/datasets", params={"name": "unreadable", "wait": 60}, content=b"alone")
        calls.delete(f"/v1/datasets/{ids['deleted']}").raise_for_status()
    ids["unfinished team"] = _suspend_a_team(data, ids)
    for priority, (name, spec) in enumerate(_unfinished_specs(ids).items(), start=1):
        # Submitted first and at a higher priority, so that the earlier ones stay as they are.
        with serving(data, "api") as calls:
            ids[name] = calls.submit(name=name, priority=priority, **spec)
        with serving(data, jobs_per_device=1) as calls:
            _suspend(calls, ids[name])
    with serving(data, "api") as calls:
        content, options = _files()["directed"]
        ids["unparsed"] = calls.upload(content, name="unparsed", wait=0, **options)
    _forget_the_host(data)
    (data / "graphkiln.db-reserve").unlink()  # megabytes of filler, which the next start writes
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
    # Without groups, whose items would tie and then be ranked differently by another processor.
    plays = [
        (f"u{user}", item, 1 + item % 3, random.integers(10**9))
        for user in range(30)
        for item in random.choice(NODES, 8, replace=False)
    ]
    people = [
        (node, round(x, 1), ("Oslo", "Lima")[node % 2]) for node, (x, *_) in enumerate(points)
    ]
    table = _lines([("id", "age", "city"), *people])
    facts = [("head", "relation", "tail", "weight"), *((*it, len(it[0])) for it in triples)]
    counts = io.BytesIO()
    sparse.save_npz(counts, sparse.csr_matrix(random.poisson(0.3, (NODES, 12))))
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
        "table": (table, {"kind": "vectors"}),
        "sparse": (counts.getvalue(), {"kind": "vectors"}),
        "bipartite": (_lines(play[:2] for play in plays), {"bipartite": True}),
        "interactions": (
            _lines([("user", "item", "weight", "time"), *plays]),
            {"kind": "interactions"},
        ),
        "ranked": (_lines(_edges(RANKED_NODES)), {}),
        "weighted triples": (_lines(facts), {"kind": "triples"}),
        "authorship": (
            _lines((random.integers(20), author % NODES) for author in range(2 * NODES)),
            {"kind": "triples", "source_type": "paper", "target_type": "author"}
            | {"relation_name": "by"},
        ),
        "authors": (table, {"kind": "vectors", "id_type": "author"}),
        "fields": (labels, {"kind": "labels", "id_type": "author"}),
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
        "als": ("interactions", {**short, "evaluate": {"holdout": 0.2}}),
        "mf": ("interactions", short),
        "sgc": ("plain", {"dim": 4, "features": ids["table"], "evaluate": labels}),
        "fastrp": ("plain", {"dim": 8, "features": ids["sparse"]}),
        "cleora": ("ranked", {"dim": 8, "evaluate": labels}),
        "simple": ("weighted triples", short),
    }
    # One request for each class of `params`, because each is a part of the request's hash.
    specs |= {"node2vec": ("text", short), "quate": ("triples", short)}
    idempotent = []
    for model, (dataset, spec) in specs.items():
        body = {"dataset": ids[dataset], "model": model, "name": model, **spec}
        idempotent.append(_submit(calls, ids, body))
    walks = {"model": "deepwalk", "epochs": 5}
    lean = {"outputs": ["embeddings.parquet"], "params": {"precision": "float16"}}
    others = {
        "warm": {**walks, "dataset": ids["directed"], "init_from": {"job": ids["deepwalk"]}},
        "tuned": {**walks, **SMALL, "dataset": ids["plain"], "tune": {"trials": 2}},
        "one output": {**walks, **SMALL, "dataset": ids["bipartite"], **lean},
        "topk": {"model": "topk", "dataset": ids["als"], "params": {"k": 3}},
        "indexed": {**walks, **short, "dataset": ids["ranked"], "index": True},
        "typed sgc": {
            "model": "sgc",
            "dataset": ids["typed"],
            "dim": 8,
            "features": [ids["authors"]],
            "evaluate": {"labels": ids["fields"]},
        },
        "two_tower": {
            **short,
            "model": "two_tower",
            "dataset": ids["interactions"],
            "features": ids["table"],
            "evaluate": {"after": "1995-01-01"},
        },
    }
    idempotent += [_submit(calls, ids, {"name": name, **body}) for name, body in others.items()]
    written = {it["name"] for it in calls.read(f"/v1/jobs/{ids['indexed']}/artifacts")["items"]}
    assert written >= {"link_ranker.json", "index.faiss", "neighbor_index.faiss"}
    endless = {**SMALL, "epochs": 1e8}
    ids["failed"] = calls.submit(ids["plain"], name="failed", max_seconds=0.1, **endless)
    assert calls.finished(ids["failed"])["status"] == "failed"
    ids["cancelled"] = calls.submit(ids["plain"], name="cancelled", **endless)
    calls.post(f"/v1/jobs/{ids['cancelled']}/cancel")
    assert calls.finished(ids["cancelled"])["status"] == "cancelled"
    return idempotent


def _promote(calls, ids):
    """Two aliases with a history. The current job of `shop` has requirements and lists."""

    def promote(alias, job):
        calls.put(f"/v1/aliases/{alias}", json={"job": ids[job]}).raise_for_status()

    def run(name, query, **spec):
        job = calls.post("/v1/jobs", params={"wait": 240, **query}, json={"name": name, **spec})
        assert job.json().get("status") == "succeeded", job.text
        ids[name] = job.json()["id"]

    promote("shop", "als")
    test = calls.upload(b"user,item\nu1,1\nu2,2\nu3,3\nu4,4\n", name="test", kind="interactions")
    warm = {"model": "als", "dataset": ids["removed"], "init_from": {"job": "@shop"}}
    require = ["recall_at_20>=0.1*@shop"]
    run("nightly", {"for_alias": "shop"}, **warm, evaluate={"test": test}, require=require)
    run("lists", {"attach": True}, model="topk", dataset=ids["nightly"], params={"k": 3})
    eventually(lambda: calls.job(ids["nightly"])["requirements"][0]["held"])
    promote("shop", "nightly")
    promote("graph", "deepwalk")
    promote("graph", "cleora")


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
    users = {**fixed, "dataset": ids["interactions"], "dim": 8}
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
        "unfinished als": {**users, "model": "als", "epochs": 2000},
        # Short steps, so that another processor's rounding does not grow.
        "unfinished mf": {**users, "model": "mf", "epochs": 3000, "optimizer": {"lr": 1e-4}},
        # It is stopped in its second run, so its checkpoint has the first run's metrics.
        "unfinished holdout": {
            **users,
            "model": "two_tower",
            "epochs": 500,
            "params": {"ordered": False},  # whose lists begin with the user's own items
            "evaluate": {"holdout": 0.2},
        },
        # No trial can beat the defaults, so the result does not depend on which are proposed.
        "unfinished tuning": {
            **fixed,
            "dataset": ids["plain"],
            "model": "line",
            "dim": 8,
            "epochs": 2000,
            "evaluate": {"labels": ids["labels"], "train_share": 0.8},
            "tune": {"trials": 8, "space": {"optimizer.lr": [1e-8, 1e-7]}},
        },
    }


def _suspend_a_team(data, ids):
    """A job on two workers, which leaves a checkpoint in parts. Only this needs PyTorch."""
    slow = {"cluster_timeout_seconds": 600}  # since one of them runs in slices
    other = SETTINGS | urls_of(data) | slow | {"cluster_address": "127.0.0.3"}
    with (
        serving(data, cluster_address="127.0.0.2", **slow) as calls,
        Graphkiln("worker", data.with_suffix(".worker.log"), other),
    ):
        spec = {"dim": 8, "epochs": 10_000, "checkpoint_seconds": 3600}
        job = calls.submit(ids["plain"], name="unfinished team", resources={"workers": 2}, **spec)
        _suspend(calls, job)
    assert list(data.rglob("part-1/nodes.i32")), "the checkpoint is not in parts"
    return job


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
