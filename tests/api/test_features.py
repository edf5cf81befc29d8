import json

import numpy as np
import pandas as pd
import pytest

from graphkiln import Client, ServiceError
from graphkiln.cli import main
from tests.service.support import problem

WIDTH = 700
VALUES = np.random.default_rng(0).normal(size=(203, WIDTH)).astype(np.float32)
"""Three rows more than the graph has nodes."""


@pytest.fixture(scope="module")
def client(service):
    with Client(str(service.base_url)) as client:
        yield client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


@pytest.fixture(scope="module")
def vectors(client, graph, folder):
    features = pd.DataFrame({"key": range(203), "text": list(VALUES)})[::-1]
    given = {"features": features, "feature_options": {"id": "key"}}
    return client.embed(graph, dim=8, out=folder, progress=False, **given)


def test_a_node_without_edges_is_in_the_results_and_in_jobs_that_use_them(client, graph, vectors):
    job = vectors.job
    assert (job.spec["model"], len(vectors), job.metrics["nodes_without_edges"]) == ("sgc", 203, 3)
    nearest = client.neighbors(job.id, "202", exclude_linked=True)
    assert [each.id for each in nearest] == [each.id for each in vectors.neighbors(202)]
    again = client.embed(graph, "fastrp", features=job.id, dim=4, progress=False)
    assert again.ids == vectors.ids
    with pytest.raises(ServiceError, match="Give them"):
        client.submit({"dataset": graph, "model": "sgc", "init_from": {"job": job.id}})


def test_a_batch_of_wide_nodes_is_embedded_and_an_unknown_name_fails_alone(
    service, client, vectors
):
    nodes = [{"id": f"twin {row}", "features": VALUES[row]} for row in [200, 201, 202] * 30]
    *twins, failed = client.embed_nodes(vectors.job.id, [*nodes, {"id": "x", "neighbors": ["?"]}])
    found = [each.vector for each in twins]
    np.testing.assert_allclose(found, vectors[[200, 201, 202] * 30], atol=1e-4)
    assert (failed.id, failed.error.code) == ("x", "unknown_name")

    route, limit = f"/v1/jobs/{vectors.job.id}/embed", service.settings.max_embed_bytes
    refusal = problem(service.post(route, content=b" " * (limit + 1)), 413, "too_large")
    assert "GRAPHKILN_MAX_EMBED_BYTES" in refusal["detail"]
    for field, value in {"weights": [], "features": [[1]]}.items():
        body = {"nodes": [{"id": "x", "neighbors": ["1"], field: value}]}
        assert ": Give " in problem(service.post(route, json=body), 422, "invalid_spec")["detail"]


def test_the_command_line_embeds_on_a_folder_as_on_the_job(client, vectors, folder, capsys):
    node = {"id": "new", "neighbors": ["1", "2"], "features": {"3": 0.5}}
    (expected,) = client.embed_nodes(vectors.job.id, [node])
    (file := folder / "nodes.jsonl").write_text(f"{json.dumps(node)}\n\n")
    flags = ["--neighbor", "1", "--neighbor", "2", "--feature", "3=0.5", "--url", client.url]
    for arguments in ([folder, file], [vectors.job.id, *flags]):
        with pytest.raises(SystemExit, match="0"):
            main(["embed", *map(str, arguments)])
        assert json.loads(capsys.readouterr().out) == {"id": "new", "vector": expected.vector}


def test_an_estimate_counts_the_features(client, capsys):
    def host_bytes(features):
        counts = ["--nodes", "1000000", "--edges", "5000000", "--features", features]
        with pytest.raises(SystemExit, match="0"):
            main(["estimate", "-m", "sgc", *counts, "--json", "--url", client.url])
        return json.loads(capsys.readouterr().out)["host_bytes"]

    assert host_bytes("2000") - host_bytes("1000") > 4 * 10**9
