"""What the OpenAPI document adds to FastAPI's own: examples, keys, and the schema of errors."""

from typing import Any, get_args

from api.problems import Problem
from gpu_core.data.readers.options import Kind, ReadOptions, is_useful

_JOBS: dict[str, Any] = {
    "Everything chosen from the graph": {"dataset": "ds_GRAPH", "model": "deepwalk"},
    "node2vec in 8 GiB, scored on held-out edges": {
        "dataset": "ds_GRAPH",
        "model": "node2vec",
        "dim": 256,
        "params": {"p": 0.25, "q": 4},
        "evaluate": {"holdout": 0.05},
        "resources": {"memory_limit": "8GiB"},
    },
    "A search for the settings that best predict labels": {
        "dataset": "ds_GRAPH",
        "model": "deepwalk",
        "evaluate": {"labels": "ds_LABELS"},
        "tune": {"trials": 10},
    },
    "New nodes join an earlier job's vectors, which stay as they are": {
        "dataset": "ds_GRAPH",
        "model": "deepwalk",
        "init_from": {"job": "job_DEEPWALK", "freeze": True},
    },
    "Features smoothed over the graph, here an earlier job's vectors": {
        "dataset": "ds_GRAPH",
        "model": "sgc",
        "features": "job_DEEPWALK",
    },
    "A knowledge graph": {"dataset": "ds_TRIPLES", "model": "complex"},
    "Recommendations, scored on a share of each user's items": {
        "dataset": "ds_INTERACTIONS",
        "model": "als",
        "evaluate": {"holdout": 0.1},
    },
    "Recommendations that must beat the most popular items": {
        "dataset": "ds_INTERACTIONS",
        "model": "als",
        "evaluate": {"holdout": 0.1},
        "require": ["recall_at_20>baseline"],
    },
    "With an approximate index, for quick queries among many items": {
        "dataset": "ds_INTERACTIONS",
        "model": "als",
        "index": True,
        "require": ["index_recall_at_10>=0.95"],
    },
    "Everyone's top ten, from an earlier job": {
        "dataset": "job_ALS",
        "model": "topk",
        "params": {"k": 10},
    },
    "A picture of an earlier job's vectors": {
        "dataset": "job_DEEPWALK",
        "model": "largevis",
        "evaluate": {"labels": "ds_LABELS"},
    },
}

BODIES: dict[str, dict[str, Any]] = {
    "submit_job": _JOBS,
    "estimate_job": {
        "A graph that has not been uploaded": {
            "counts": {"nodes": 50_000_000, "edges": 250_000_000},
            "model": "deepwalk",
            "resources": {"memory_limit": "8GiB"},
        },
        **_JOBS,
    },
    "promote_job": {"With six earlier jobs to roll back to": {"job": "job_ALS", "keep": 7}},
    "list_neighbors": {"Of two nodes": {"ids": ["alice", "bob"], "k": 5}},
    "predict_links": {
        "The likeliest new links from a node": {"queries": [{"head": "alice"}], "k": 5},
        "A knowledge graph's tails and heads, with the known ones": {
            "queries": [
                {"head": "alice", "relation": "knows"},
                {"relation": "knows", "tail": "bob"},
            ],
            "filter_known": False,
        },
    },
    "recommend_items": {
        "For a known user, and for a new one's history": {
            "queries": [{"user": "alice"}, {"items": ["tea"]}],
            "k": 5,
        },
        "For a known user after their latest items, among today's stock": {
            "queries": [{"user": "alice", "items": ["tea"]}],
            "candidates": {"dataset": "ds_STOCK", "labels": ["in stock"]},
        },
    },
    "score_links": {
        "An edge": {"links": [{"head": "alice", "tail": "bob"}]},
        "A knowledge graph's triple": {
            "links": [{"head": "alice", "relation": "knows", "tail": "bob"}]
        },
    },
    "embed_nodes": {
        "From its neighbours": {"nodes": [{"id": "zoe", "neighbors": ["alice", "bob"]}]},
        "With the nodes that are nearest to it": {
            "nodes": [{"id": "zoe", "neighbors": ["alice"]}],
            "k": 5,
        },
    },
    "read_map": {
        "A sample of the whole map": {"limit": 1000},
        "Some nodes, with their labels": {"ids": ["alice", "bob"], "labels": "ds_LABELS"},
    },
}


def completed(document: dict[str, Any]) -> dict[str, Any]:
    document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
    document["components"]["securitySchemes"] = {"HTTPBearer": {"type": "http", "scheme": "bearer"}}
    for path in (each for name, each in document["paths"].items() if name.startswith("/v1")):
        for operation in path.values():
            operation["security"] = [{"HTTPBearer": []}]
    operations = {
        operation["operationId"]: operation
        for path in document["paths"].values()
        for operation in path.values()
    }
    for name, bodies in BODIES.items():
        examples = {title: {"summary": title, "value": body} for title, body in bodies.items()}
        operations[name]["requestBody"]["content"]["application/json"]["examples"] = examples
    for parameter in operations["upload_dataset"]["parameters"]:
        if parameter["name"] in ReadOptions.model_fields:
            kinds = [kind for kind in get_args(Kind) if is_useful(parameter["name"], kind)]
            parameter["schema"]["x-kinds"] = kinds
    return document
