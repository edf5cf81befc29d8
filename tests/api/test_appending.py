"""Uploads with a `base`, and uploads that are sent again."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphkiln import Client
from tests.service.support import EDGES, problem, stored_files

COUNTS = ("kind", "num_nodes", "num_edges", "directed", "total_weight")


def facts(calls, dataset):
    answer = calls.read(f"/v1/datasets/{dataset}", wait=200)
    return tuple(answer[name] for name in COUNTS)


def send(calls, content, key=None, **query):
    headers = {"Idempotency-Key": key} if key else {}
    return calls.post("/v1/datasets", params=query, content=content, headers=headers)


def test_an_appended_file_is_read_as_its_base_was(service):
    options = {"directed": True, "bipartite": True, "source": 2, "target": 1, "header": False}
    base = service.upload(b"1,2\n1,3\n", **options)
    later = service.upload(b"1,2\n4,1\n", base=base)
    last = service.upload(b"1,2\n", base=later)
    assert facts(service, last) == ("graph", 5, 3, True, 5)
    assert facts(service, base) == ("graph", 3, 2, True, 2)
    assert service.read(f"/v1/datasets/{last}")["base"] == later
    refused = problem(send(service, EDGES, base=base, directed=False), 422, "invalid_spec")
    assert refused["field"] == "directed"


def test_bytes_that_a_base_has_are_appended_only_on_request(service, tmp_path):
    days = [b"a,r,b\n", b"b,r,c\n", b"c,r,d\n"]
    line = [service.upload(days[0], kind="triples")]
    for day in days[1:]:
        line.append(service.upload(day, base=line[-1]))
    service.delete(f"/v1/datasets/{line[0]}").raise_for_status()
    for day, dataset in zip(days, line, strict=True):
        refused = problem(send(service, day, base=line[-1]), 409, "already_appended")
        assert dataset in refused["detail"] and "allow_repeat" in refused["detail"]
    assert send(service, days[2], base=line[1]).is_success
    assert send(service, days[2], base=line[2], member="other.csv").is_success
    with Client(str(service.base_url)) as client:
        (path := tmp_path / "day.csv").write_bytes(days[0])
        again = client.upload(path, base=line[-1], allow_repeat=True)
    assert facts(service, again.id) == ("triples", 4, 3, True, 4)


def test_weights_on_one_side_only_give_a_warning(service, graph):
    dataset = service.upload(b"source,target,weight\nx,y,2\n", base=graph)
    assert "each row of the base weighs 1" in service.read(f"/v1/datasets/{dataset}")["warnings"][0]


@pytest.mark.parametrize(
    ("content", "options", "query", "words"),
    [
        (b"a,b\n", {}, {"kind": "triples"}, "of kind graph"),
        (b"a b\n" * 5, {"kind": "text"}, {}, "min_count=1"),
        (b"id,x,y\na,1,2\n", {"kind": "vectors"}, {}, "Vectors"),
    ],
)
def test_a_base_that_will_not_do_is_refused(service, content, options, query, words):
    answer = send(service, content, base=service.upload(content, **options), **query)
    assert words in problem(answer, 422, "invalid_spec")["detail"]
    assert problem(send(service, content, base="ds_0"), 422, "invalid_spec")["field"] == "base"


def test_an_upload_waits_for_its_base_and_fails_with_it(start_api, start_worker):
    calls = start_api()
    good, bad = (calls.upload(each, kind="triples", wait=0) for each in (b"a,r,b\n", b"\xff\xfe\0"))
    after_good, after_bad = (calls.upload(b"b,r,c\n", base=each, wait=0) for each in (good, bad))
    assert good in calls.read(f"/v1/datasets/{after_good}")["waiting_for"]
    problem(calls.delete(f"/v1/datasets/{good}"), 409, "dataset_in_use")
    start_worker()
    assert facts(calls, after_good) == ("triples", 3, 2, True, 2)
    assert bad in calls.read(f"/v1/datasets/{after_bad}", wait=200)["error"]["detail"]
    calls.delete(f"/v1/datasets/{good}").raise_for_status()
    assert facts(calls, calls.upload(b"c,s,d\n", base=after_good))[1:3] == (4, 3)


def test_one_key_makes_one_dataset_until_that_is_deleted(start_api, settings):
    calls = start_api()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: send(calls, EDGES, "once").json(), range(8)))
    (dataset,) = calls.read("/v1/datasets")["items"]
    assert {answer["id"] for answer in answers} == {dataset["id"]}
    assert dataset["sha256"] == hashlib.sha256(EDGES).hexdigest()
    assert len(stored_files(settings)) == 1
    problem(send(calls, EDGES + b"a,b\n", "once"), 422, "idempotency_key_reused")
    problem(send(calls, EDGES, "once", directed=True), 422, "idempotency_key_reused")
    problem(send(calls, EDGES, "once", name="edges.adjlist"), 422, "idempotency_key_reused")
    calls.delete(f"/v1/datasets/{dataset['id']}")
    assert send(calls, b"a,b\n", "once").json()["id"] != dataset["id"]


def test_a_key_outlives_the_base_but_not_a_failure(service):
    base = service.upload(b"a,r,b\n", kind="triples")
    problem(send(service, b"\xff\xfe\0", "day", base=base, wait=200), 422, "unreadable_input")
    first = send(service, b"b,r,c\n", "day", base=base, wait=200).json()
    service.delete(f"/v1/datasets/{base}").raise_for_status()
    assert send(service, b"b,r,c\n", "day", base=base).json() == first


def test_a_script_that_uploads_its_files_again_gets_its_first_job(start_api):
    def script(edges):
        evaluate = {"labels": calls.upload(b"1,a\n", kind="labels", wait=0)}
        spec = {"dataset": calls.upload(edges, wait=0), "model": "line", "evaluate": evaluate}
        return calls.post("/v1/jobs", json=spec, headers={"Idempotency-Key": "tonight"})

    calls = start_api()
    assert script(EDGES).json()["id"] == script(EDGES).json()["id"]
    problem(script(EDGES + b"a,b\n"), 422, "idempotency_key_reused")


def test_such_a_script_may_have_a_list_of_features(start_api):
    def script(key, *files):
        features = [calls.upload(file, kind="vectors", wait=0) for file in files]
        spec = {"dataset": calls.upload(EDGES, wait=0), "model": "sgc", "features": features}
        return calls.post("/v1/jobs", json=spec, headers={"Idempotency-Key": key})

    calls, ages, prices = start_api(), b"id,age\n1,30\n", b"id,price\n2,5\n"
    assert script("one", ages).json()["id"] == script("one", ages).json()["id"]
    assert script("two", ages, prices).json()["id"] == script("two", ages, prices).json()["id"]
    problem(script("two", ages, ages), 422, "idempotency_key_reused")
    problem(script("one", ages, prices), 422, "idempotency_key_reused")
