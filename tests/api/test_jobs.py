import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.support import EDGES, QUICK, problem


def test_a_finished_job_says_what_it_did(service, job):
    assert (job["status"], job["device"], job["attempt"]) == ("succeeded", "cpu", 1)
    assert job["progress"]["fraction"] == 1
    assert set(job["timings"]) == {"queue", "load", "train", "evaluate", "export"}
    assert 0 < job["peak_device_bytes"] <= job["plan"]["device_bytes"]
    assert job["spec"]["optimizer"]["lr"] > 0
    assert service.reserved_bytes() == 0


def test_a_resolved_spec_can_be_submitted_again_as_curl_sends_it(service, job):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    answer = service.post("/v1/jobs", content=json.dumps(job["spec"]), headers=headers)
    assert answer.status_code == 202
    assert service.read(answer.headers["Location"])["spec"] == job["spec"]
    service.post(f"{answer.headers['Location']}/cancel")
    service.finished(answer.json()["id"])


def test_events_tell_the_whole_story_and_resume(service, job):
    events = service.events(job["id"])
    statuses = [event["status"] for event in events if event["type"] == "status"]
    assert statuses == ["queued", "running", "succeeded"]
    assert {"train", "export"} <= {event["stage"] for event in events}
    assert service.events(job["id"], {"Last-Event-ID": events[1]["id"]}) == events[2:]
    problem(service.get("/v1/jobs/job_0/events"), 404, "not_found")


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"dim": 1}, "dim"),
        ({"dims": 8}, "dims"),
        ({"model": "word2vec"}, "model"),
        ({"params": {"p": 2}}, "params.p"),
        ({"optimizer": {"lr": -1}}, "optimizer.lr"),
        ({"resources": {"memory_limit": "lots"}}, "resources.memory_limit"),
        ({"resources": {"memory_limit": "1,5 MB"}}, "resources.memory_limit"),
        ({"resources": {"partitions": 500}}, "resources.partitions"),
        ({"dataset": "ds_0"}, "dataset"),
        ({"name": "a\0b"}, "name"),
    ],
)
def test_a_bad_spec_is_refused_by_field(service, graph, change, field):
    answer = service.post("/v1/jobs", json={"dataset": graph, "model": "DeepWalk"} | change)
    body = problem(answer, 422, "invalid_spec")
    assert body["field"] == field
    assert field in body["detail"]


def test_a_dataset_of_the_wrong_kind_is_refused(service, graph):
    spec = {"dataset": graph, "model": "line", "evaluate": {"labels": graph}}
    body = problem(service.post("/v1/jobs", json=spec), 422, "invalid_spec")
    assert (body["field"], "kind=labels" in body["detail"]) == ("evaluate.labels", True)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 422, "not valid JSON"),
        (b'{"dim": NaN}', 422, "not valid JSON"),
        (b'{"name": "\\ud800"}', 422, "not valid JSON"),
        (b"[" * 30 + b"]" * 30, 422, "nested more than 16"),
        (b"[" * 30_000, 422, "recursion limit"),
        (b" " * 70_000, 413, "GRAPHKILN_MAX_SPEC_BYTES"),
    ],
    ids=range(6),
)
def test_limits_on_specs(service, body, status, words):
    answer = service.post("/v1/jobs", content=iter([body]))
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True)


def test_what_can_never_run_is_refused_at_once(service, graph):
    def submit(**resources):
        spec = {"dataset": graph, "model": "deepwalk", "resources": resources}
        return service.post("/v1/jobs", json=spec)

    problem(submit(device="cuda"), 422, "device_unavailable")
    problem(submit(devices=2), 422, "device_unavailable")
    body = problem(submit(memory_limit="1KiB", partitions=1), 422, "does_not_fit")
    limit = body["would_fit"][0]["resources.memory_limit"]
    assert body["available_bytes"] == 1024 < body["needed_bytes"] <= limit
    job = submit(memory_limit=limit, partitions=1).json()
    assert job["plan"]["device_bytes"] <= limit
    service.post(f"/v1/jobs/{job['id']}/cancel")
    service.finished(job["id"])


def test_an_estimate_is_the_plan_that_the_job_gets(service, job):
    estimate = service.post("/v1/jobs/estimate", json=job["spec"]).json()
    assert {name: estimate[name] for name in job["plan"]} == job["plan"]
    assert estimate["warnings"] == []


def test_an_estimate_warns_of_a_plan_that_merely_fits(service):
    body = {"model": "deepwalk", "counts": {"nodes": 5000, "edges": 20_000}}
    body["resources"] = {"memory_limit": "200 KiB"}
    estimate = service.post("/v1/jobs/estimate", json=body).json()
    assert estimate["refusal"] is None
    assert f"split into {estimate['partitions']} partitions" in estimate["warnings"][0]


def test_an_estimate_needs_neither_the_graph_nor_the_card(service):
    resources = {"device": "cuda", "memory_limit": "8GiB"}
    body = {"model": "deepwalk", "dim": 128, "resources": resources}
    problem(service.post("/v1/jobs/estimate", json=body), 422, "invalid_spec")
    body["counts"] = {"nodes": 50_000_000, "edges": 250_000_000}
    estimate = service.post("/v1/jobs/estimate", json=body).json()
    assert (estimate["fits"], estimate["refusal"]["code"]) == (True, "device_unavailable")
    assert estimate["partitions"] > 1
    assert estimate["device_bytes"] == sum(estimate["buffers"].values()) <= 8 * 2**30


def test_metrics_cover_queue_ledger_and_throughput(service, job):
    families = text_string_to_metric_families(service.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert values["graphkiln_jobs", "succeeded"] >= 1
    assert values["graphkiln_jobs_finished_total", "succeeded"] >= 1
    assert values["graphkiln_samples_trained_total", "deepwalk"] > 0
    assert values["graphkiln_workers",] == 1
    assert {"graphkiln_capacity_bytes", "graphkiln_reserved_bytes"} <= {key[0] for key in values}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_lists_filter_and_page(start_api, request, database):
    if database == "sqlite":
        calls = start_api()
    else:
        calls = start_api(database_url=request.getfixturevalue("postgres").create_database())
    one, two = calls.upload(EDGES, wait=0), calls.upload(EDGES, wait=0)
    jobs = [calls.submit(one), calls.submit(two, name="x' OR '1'='1")]
    jobs.append(calls.submit(one, model="line", name="köln (100%)"))
    assert calls.post(f"/v1/jobs/{jobs[0]}/cancel").json()["status"] == "cancelled"

    def listed(**params):
        return [job["id"] for job in calls.read("/v1/jobs", **params)["items"]]

    assert listed(status="queued") == [jobs[2], jobs[1]]
    assert listed(dataset=one) == [jobs[2], jobs[0]]
    assert listed(name="x' OR '1'='1") == [jobs[1]]
    assert listed(search="' or '") == listed(search=jobs[1].upper()) == [jobs[1]]
    assert listed(search="job_") == [jobs[0]]  # only a job without a name shows its id
    assert (listed(search="KÖLN (1"), listed(search=".")) == ([jobs[2]], [])
    assert listed(search="%") == listed(model="LINE") == [jobs[2]]
    assert (listed(finished=True), listed(finished=False)) == ([jobs[0]], [jobs[2], jobs[1]])
    assert listed(cursor=calls.read("/v1/jobs", limit=2)["next"]) == [jobs[0]]
    assert calls.read("/v1/jobs", limit=3)["next"] is None
    assert calls.read(f"/v1/jobs/{jobs[1]}", wait=0.05)["status"] == "queued"
    assert calls.delete(f"/v1/jobs/{jobs[0]}").status_code == 204
    assert listed() == [jobs[2], jobs[1]]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_fifty_submissions_with_one_key_make_one_job(database, request, start_api):
    changes = {}
    if database == "postgresql":
        changes["database_url"] = request.getfixturevalue("postgres").create_database()
    apis = [start_api(**changes), start_api(**changes)]
    spec = {"dataset": apis[0].upload(EDGES, wait=0), "model": "line", **QUICK}

    def submit(calls, spec=spec):
        return calls.post("/v1/jobs", json=spec, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(submit, apis * 25))
    (job,) = apis[0].read("/v1/jobs")["items"]
    assert {(answer.status_code, answer.json()["id"]) for answer in answers} == {(202, job["id"])}
    problem(submit(apis[0], spec | {"dim": 8}), 422, "idempotency_key_reused")


def test_a_default_that_is_written_out_makes_another_request_only_in_a_search(start_api):
    calls = start_api()
    spec = {"dataset": calls.upload(EDGES, wait=0), "model": "line"}
    written_out = {"seed": 1, "evaluate": {"refit": True}, "params": {"negative_power": 0.75}}

    def submit(key, **fields):
        return calls.post("/v1/jobs", json=spec | fields, headers={"Idempotency-Key": key})

    assert submit("plain").json()["id"] == submit("plain", **written_out).json()["id"]
    assert submit("search", tune={}).json()["id"] == submit("search", tune={}).json()["id"]
    problem(submit("search", tune={}, **written_out), 422, "idempotency_key_reused")
