"""Layouts and warm starts, whose input may be a job."""

import io

import numpy as np
import pytest

from tests.service.support import CLUSTERS, EDGES, ENDLESS, LABELS, QUICK, problem, vectors_of

LAYOUT = {"model": "largevis", "epochs": 50}


def upload_source(service, kind):
    if kind == "vectors":
        np.save(file := io.BytesIO(), CLUSTERS)
        dataset = service.upload(file.getvalue(), kind="vectors")
        assert service.read(f"/v1/datasets/{dataset}")["num_features"] == 6
        return dataset
    graph = service.upload(EDGES)
    return graph if kind == "graph" else service.finished(service.submit(graph, dim=16))["id"]


@pytest.mark.parametrize("kind", ["vectors", "graph", "job"])
def test_a_layout_answers_after_its_source_is_deleted(service, kind):
    source, labels = upload_source(service, kind), service.upload(LABELS, kind="labels")
    job = service.finished(service.submit(source, evaluate={"labels": labels}, **LAYOUT))
    assert job["metrics"]["knn_accuracy"] > 0.6, job
    assert [each["id"] for each in service.read("/v1/jobs", dataset=source)["items"]] == [job["id"]]
    service.delete(f"/v1/{'jobs' if kind == 'job' else 'datasets'}/{source}").raise_for_status()

    path, places = f"/v1/jobs/{job['id']}", vectors_of(service, job["id"])
    nearest = sorted(places, key=lambda id_: np.linalg.norm(places[id_] - places["7"]))[1:]
    edges = [line.split(",") for line in EDGES.decode().split()] if kind == "graph" else []
    linked = {end for edge in edges if "7" in edge for end in edge}
    for exclude, left_out in ((False, set()), (True, linked)):
        found = service.read(f"{path}/neighbors", id="7", k=50, exclude_linked=exclude)["items"]
        assert [each["id"] for each in found] == [it for it in nearest if it not in left_out][:50]

    drawn = service.post(f"{path}/map", json={"labels": labels}).json()
    own = [places[id_] for id_ in drawn["ids"]]
    np.testing.assert_allclose(np.transpose([drawn["x"], drawn["y"]]), own, atol=1e-5)
    assert service.get(f"{path}/artifacts/embeddings.txt").text.startswith("200 2\n")
    picture = service.get(f"{path}/artifacts/layout.png")
    assert (picture.headers["content-type"], picture.content[1:4]) == ("image/png", b"PNG")
    edge = {"links": [{"head": "7", "tail": "8"}]}
    problem(service.post(f"{path}/score", json=edge), 422, "unsuitable_query")


def test_a_job_in_use_cannot_be_deleted(service, job, graph):
    user = service.submit(graph, init_from={"job": job["id"]}, **ENDLESS)
    assert user in problem(service.delete(f"/v1/jobs/{job['id']}"), 409, "job_in_use")["detail"]
    unfinished = service.post("/v1/jobs", json={"dataset": user, **LAYOUT})
    assert problem(unfinished, 422, "invalid_spec")["field"] == "dataset"
    service.post(f"/v1/jobs/{user}/cancel")
    service.finished(user)


def test_estimates_take_features_and_earlier_jobs(service, job, graph):
    def estimate(**body):
        return service.post("/v1/jobs/estimate", json=body)

    of_job = estimate(model="largevis", dataset=job["id"]).json()
    of_counts = estimate(model="largevis", counts={"nodes": 200, "features": 16}).json()
    assert of_job["buffers"] == of_counts["buffers"]
    vectors = estimate(model="line", counts={"nodes": 200, "features": 16})
    assert problem(vectors, 422, "invalid_spec")["field"] == "counts.edges"
    for data in ({"dataset": graph}, {"counts": {"nodes": 9, "edges": 9}}):
        warm = {"model": "deepwalk", "init_from": {"job": job["id"]}, **data}
        assert estimate(**warm).json()["spec"]["dim"] == QUICK["dim"]
        assert problem(estimate(**warm, dim=32), 422, "invalid_spec")["field"] == "dim"
