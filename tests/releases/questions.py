"""What a new record asks about the data that `history` wrote. A record keeps its own copy."""


def queries(ids):
    nodes = ("deepwalk", "line", "node2vec", "sgc", "fastrp", "cleora", "tuned", "indexed")
    knowledge, recommenders = ("complex", "rotate", "quate", "simple"), ("als", "mf", "two_tower")
    for job in (*nodes, *knowledge, *recommenders, "largevis"):
        first, second = "ab" if job == "node2vec" else ("e1", "e2") if job in knowledge else "12"
        url, link = f"/v1/jobs/{ids[job]}", {"head": first, "tail": second}
        yield _get(f"{url}/artifacts")
        yield _get(f"{url}/artifacts/embeddings.txt")
        yield _get(f"{url}/neighbors?id={first}&k=3")
        if job in knowledge:
            ends = [{"head": first, "relation": "r1"}, {"relation": "r1", "tail": second}]
            yield _post(f"{url}/predict", queries=ends, k=3)
            yield _post(f"{url}/score", links=[{**link, "relation": "r1"}])
        elif job in nodes:
            yield _post(f"{url}/score", links=[link])
            yield _post(f"{url}/predict", queries=[{"head": first}], k=3)
            features = {"sgc": {"age": 3, "city": "Oslo"}, "fastrp": {"2": 1}}.get(job)
            new = {"id": "x", "neighbors": [first, second], "features": features}
            yield _post(f"{url}/embed", nodes=[new])
        elif job in recommenders:
            yield _post(f"{url}/recommend", queries=[{"user": "u1"}, {"items": ["1", "6"]}], k=3)
            yield _get(f"{url}/history?user=u1")
    # Only a layout's map, because another processor may mirror a principal axis.
    yield _post(f"/v1/jobs/{ids['largevis']}/map", ids=["1", "2"], labels=ids["labels"])
    yield _get(f"/v1/jobs/{ids['topk']}/artifacts/topk.parquet")
    yield _post(f"/v1/jobs/{ids['one output']}/neighbors", ids=["left:u1", "right:1"], k=3)
    for job in ("deepwalk", "line", "warm"):
        yield _get(f"/v1/jobs/{ids[job]}/neighbors?id=1&k=3&exclude_linked=true")
    url = f"/v1/jobs/{ids['two_tower']}"
    yield _post(f"{url}/embed", nodes=[{"id": "x", "features": {"age": 3, "city": "Oslo"}}], k=3)
    yield _get(f"{url}/history?user=u1&repeats=true")
    url = f"/v1/jobs/{ids['typed sgc']}"
    yield _post(f"{url}/predict", queries=[{"head": "paper:1", "relation": "by"}], k=3)
    yield _post(f"{url}/embed", nodes=[{"id": "author:x", "features": {"age": 3, "city": "Oslo"}}])
    yield _get(f"{url}/artifacts/predictions.parquet/rows?limit=3")
    yield _get("/v1/aliases/shop")
    yield _post("/v1/jobs/@shop/recommend", queries=[{"user": "u1"}, {"user": "u0"}], k=3)
    yield _get("/v1/jobs/@shop/artifacts/topk.csv")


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
    yield {"method": "DELETE", "url": f"/v1/jobs/{ids['als']}"}  # which an alias holds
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
        frozen("als", "interactions"),
        frozen("mf", "interactions"),
        frozen("two_tower", "interactions") | {"features": ids["table"]},
        frozen("simple", "weighted triples"),
        {"model": "line", "dataset": ids["text"], "dim": 8},
        {"model": "mf", "dataset": ids["removed"], "dim": 8},
        {"model": "largevis", "dataset": ids["deepwalk"], "evaluate": labels},
    ]
    without_epochs = [
        frozen("sgc", "appended") | {"features": ids["table"]},
        frozen("fastrp", "plain") | {"features": ids["sparse"]},
        frozen("cleora", "ranked"),
        frozen("typed sgc", "typed") | {"model": "sgc", "features": [ids["authors"]]},
        {"model": "topk", "dataset": ids["mf"]},
        {"model": "topk", "dataset": ids["cleora"], "params": {"rank": "links"}},
    ]
    return [*({**spec, "epochs": 2} for spec in specs), *without_epochs]


def _get(url):
    return {"method": "GET", "url": url}


def _post(url, **body):
    return {"method": "POST", "url": url, "json": body}
