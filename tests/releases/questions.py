"""What a new record asks about the data that `history` wrote. A record keeps its own copy."""

from itertools import product


def queries(ids):
    nodes, knowledge = ("deepwalk", "line", "node2vec"), ("complex", "rotate", "quate")
    for job in (*nodes, *knowledge, "largevis"):
        first, second = "ab" if job == "node2vec" else ("e1", "e2") if job in knowledge else "12"
        url, link = f"/v1/jobs/{ids[job]}", {"head": first, "tail": second}
        yield _get(f"{url}/artifacts")
        yield _get(f"{url}/artifacts/embeddings.txt")
        yield _get(f"{url}/neighbors?id={first}&k=3")
        yield _post(f"{url}/map", ids=[first, second], labels=ids["labels"])
        if job in knowledge:
            ends = [{"head": first, "relation": "r1"}, {"relation": "r1", "tail": second}]
            yield _post(f"{url}/predict", queries=ends, k=3)
            yield _post(f"{url}/score", links=[{**link, "relation": "r1"}])
        elif job in nodes:
            yield _post(f"{url}/score", links=[link])
    for job in ("deepwalk", "line", "warm"):
        yield _get(f"/v1/jobs/{ids[job]}/neighbors?id=1&k=3&exclude_linked=true")


def refusals(ids):
    url, spec = f"/v1/jobs/{ids['deepwalk']}", {"dataset": ids["plain"], "model": "deepwalk"}
    yield _get(url) | {"headers": {"Authorization": "Bearer wrong"}}
    yield _get(f"/v1/datasets/{ids['deleted']}")
    yield _get("/v1/jobs?limit=0")
    yield {"method": "PUT", "url": "/v1/jobs"}
    yield _get(f"{url}/neighbors?id=nobody")
    yield _get(f"{url}/artifacts/ids.json") | {"headers": {"Range": "bytes=999999-"}}
    yield _get(f"/v1/jobs/{ids['failed']}/artifacts")
    yield _post(f"{url}/predict", queries=[{"head": "1", "relation": "r1"}])
    yield _post("/v1/jobs", **spec, dim=0)
    yield _post("/v1/jobs", **spec) | {"headers": {"Idempotency-Key": "deepwalk"}}
    yield _post("/v1/jobs", **spec, resources={"device": "cuda"})


def new_jobs(ids):
    """Between them, they read every kind of dataset and each task's artifacts."""
    labels = {"labels": ids["labels"]}

    def frozen(model, dataset, **evaluate):
        start = {"job": ids[model], "freeze": True}
        return {"model": model, "dataset": ids[dataset], "init_from": start, "evaluate": evaluate}

    specs = [
        frozen("deepwalk", "weighted", **labels, holdout=0.1),
        frozen("line", "directed"),
        frozen("complex", "triples", test=ids["valid"]),
        {"model": "line", "dataset": ids["text"], "dim": 8},
        {"model": "largevis", "dataset": ids["deepwalk"], "evaluate": labels},
    ]
    return [{**spec, "epochs": 2} for spec in specs]


def estimates():
    graph = {"nodes": 100_000, "edges": 50_000_000, "weighted": True}
    tasks = [
        {"model": "deepwalk", "counts": graph},
        {"model": "line", "counts": graph, "params": {"order": 1}},
        {"model": "complex", "counts": {**graph, "weighted": False, "relations": 100}},
        {"model": "largevis", "counts": {"nodes": 2_000_000, "features": 16}},
    ]
    tight = {"memory_limit": "256MiB", "partitions": 8, "devices": 2, "compress": True}
    for task, device in product(tasks, ("cpu", "cuda")):
        yield {**task, "resources": {"device": device}}
        everything = {"optimizer": {"name": "adam"}, "deterministic": True}
        yield {**task, **everything, "resources": {"device": device, **tight}}


def _get(url):
    return {"method": "GET", "url": url}


def _post(url, **body):
    return {"method": "POST", "url": url, "json": body}
