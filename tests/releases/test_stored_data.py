"""What users stored with a release opens whole in every later one."""

import json
from copy import deepcopy

import pytest

import graphkiln
from graphkiln.cli import main
from tests.releases.compatibility import changed, missing
from tests.releases.observations import ask, first_vectors, quality, result_names, tables_of
from tests.releases.release import KEY

COMPUTED_ANEW = {
    "relation_metrics.parquet",
    "messages.parquet",
    "classifier.parquet",
    "predictions.parquet",
}
"""Also by a job that is frozen."""

LEAST_QUALITY = {
    "largevis": 0.9,
    "distmult": 0.8,
    "deepwalk": 0.9,
    "node2vec": 0.9,
    "line": 0.9,
    "als": 0.75,
    "mf": 0.6,
    "two_tower": 0.6,
}
"""A little below what the releases reached. Random vectors give 0.5, or in a layout less."""

BEST_VALID_MRR = 0.321
"""The score of the best vectors in the knowledge graph's checkpoint, where a record omits it."""


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    assert not ending.value.code
    return capsys.readouterr().out


@pytest.mark.parametrize("noun", ["datasets", "jobs"])
def test_lists_are_the_same(release, upgraded, noun):
    old = {each["id"]: each for each in release.answers[noun]}
    new = {each["id"]: each for each in upgraded.read(f"/v1/{noun}")["items"]}
    assert [id_ for id_ in new if id_ in old] == list(old)
    for id_, each in old.items():
        if each["status"] in ("queued", "parsing"):
            each = {name: each[name] for name in ("name", "spec", "created_at") if name in each}
        elif noun == "jobs":
            new[id_]["events"] = [[event["id"], event["type"]] for event in upgraded.events(id_)]
        assert changed(each, new[id_], each["name"]) == []


def test_the_key_is_listed_with_its_limit(upgraded, capsys):
    row = run(capsys, "keys", "list", "--data-dir", upgraded.data).splitlines()[-1]
    assert row.split()[1:4] == ["tester", "active", "50"]


def test_artifacts_download_with_their_checksums(release, upgraded):
    jobs = [job["id"] for job in release.answers["jobs"] if job["status"] == "succeeded"]
    assert {match for job in jobs for match in upgraded.checksums_match(job)} == {True}


def expected_today(release, calls, request, answer):
    """A recorded answer, with what has been changed on purpose since."""
    answer, (job, _, route) = deepcopy(answer), request["url"].rpartition("/")
    is_old = release.folder.name in ("0.1.0", "0.2.0")
    if not is_old or answer["status"] != 200 or route not in ("predict", "score"):
        return answer
    model = calls.read(job)["spec"]["model"]
    for item in answer["body"]["items"]:
        if route == "predict":  # a node model's query was echoed with an empty relation
            item["query"]["relation"] = item["query"]["relation"] or None
        elif model in ("deepwalk", "line", "node2vec"):  # the score was not that of `predict`
            head, tail = item["link"]["head"], item["link"]["tail"]
            body = {"queries": [{"head": head}], "candidates": [tail], "filter_known": False}
            (predicted,) = calls.post(f"{job}/predict", json=body).json()["items"]
            item["score"] = predicted["items"][0]["score"]
    return answer


@pytest.mark.parametrize("kind", ["queries", "refusals"])
def test_answers_are_the_same(release, upgraded, kind):
    changes = [
        changed(expected_today(release, upgraded, **each), ask(upgraded, request), request["url"])
        for each in release.answers[kind]
        for request in [each["request"]]
    ]
    assert list(filter(None, changes)) == []


def test_downloaded_folders_answer_as_their_jobs_do(release, upgraded, tmp_path, capsys):
    asked = [each for each in release.answers["queries"] if each["request"]["url"].endswith("k=3")]
    assert asked
    with graphkiln.Client(upgraded.program.url, KEY) as client:
        for each in asked:
            job, query = each["request"]["url"].split("/")[-2:]
            client.download(job, tmp_path / job)
            node = query.removeprefix("neighbors?id=").removesuffix("&k=3")
            found = json.loads(run(capsys, "neighbors", tmp_path / job, node, "-k", 3, "--json"))
            assert changed(each["answer"]["body"]["items"], found, job) == []


def test_old_recommenders_have_times_and_serve_unknown_users(release, upgraded):
    asked = (each["request"]["url"] for each in release.answers["queries"])
    for url in (url for url in asked if "/history?" in url):
        times = [each["time"] for each in upgraded.get(url).json()["items"]]
        assert times == sorted(times, reverse=True) and times[0] > times[-1]
        body = {"queries": [{"user": "nobody"}], "candidates": ["1", "6", "nothing"]}
        (answer,) = upgraded.post(f"{url.rpartition('/')[0]}/recommend", json=body).json()["items"]
        assert answer["fallback"] == "popular"
        assert {each["id"] for each in answer["items"]} == {"1", "6"}


def test_an_alias_rolls_back_to_its_earlier_job(release, upgraded):
    jobs = {job["name"]: job["id"] for job in release.answers["jobs"]}
    if "nightly" not in jobs:
        pytest.skip("this release had no aliases")
    assert upgraded.job("@graph")["id"] == jobs["cleora"]
    upgraded.post("/v1/aliases/graph/rollback").raise_for_status()
    assert upgraded.job("@graph")["id"] == jobs["deepwalk"]


def test_a_repeated_submission_is_the_same_job(release, upgraded):
    for each in release.answers["idempotent"]:
        answer = upgraded.request(**each["request"]).json()
        assert answer.get("id") == each["job"], answer


@pytest.mark.parametrize("change", [{"seed": 7}, {"name": None}, {"params": {"negatives": 9}}])
def test_a_stored_key_is_refused_with_another_spec(release, upgraded, change):
    request = release.answers["idempotent"][0]["request"]
    answer = upgraded.request(**request | {"json": request["json"] | change})
    assert (answer.status_code, answer.json()["code"]) == (422, "idempotency_key_reused")


def test_an_upload_that_was_waiting_is_parsed_with_its_options(release, upgraded):
    old = release.answers["parsed"]
    new = upgraded.read(f"/v1/datasets/{old['id']}", wait=60)
    assert changed(old | {"stored_bytes": new["stored_bytes"]}, new) == []


def test_unfinished_jobs_go_on_from_their_checkpoints(release, upgraded):
    """A job whose checkpoint is skipped succeeds too, but trains over three times as much."""
    for job in release.answers["resumed"]:
        assert missing(job["names"], result_names(upgraded, job["id"]), job["model"]) == []
        earlier = release.answers["samples_trained"].get(job["model"], 0)
        trained = upgraded.samples_after_resuming[job["model"]] - earlier
        spec, again = upgraded.job(job["id"])["spec"], 0
        if spec.get("tune") and release.folder.name == "0.2.0":
            # It did not store the checks of the trial under way, so that trial starts anew.
            again = spec["epochs"] * upgraded.read(f"/v1/datasets/{spec['dataset']}")["num_edges"]
        assert 0.75 * job["samples"] <= trained <= 1.25 * job["samples"] + again, job["model"]


def test_the_best_validation_before_the_checkpoint_is_not_lost(release, upgraded):
    """Another way to draw samples may find better vectors later, but never ends with worse."""
    (job,) = [job for job in release.answers["resumed"] if job["best_epoch"]]
    metrics = upgraded.job(job["id"])["metrics"]
    if metrics["best_epoch"] == pytest.approx(job["best_epoch"]):
        assert first_vectors(upgraded, job["id"]) == job["vectors"]
    else:
        assert metrics["valid_mrr"] > job.get("valid_mrr", BEST_VALID_MRR)


def test_resumed_jobs_end_at_a_good_quality(release, upgraded):
    found = {job["model"]: quality(upgraded, job["id"]) for job in release.answers["resumed"]}
    assert {model: it for model, it in found.items() if it < LEAST_QUALITY[model]} == {}


def test_new_jobs_use_old_datasets_and_old_jobs(release, upgraded):
    recorded = release.answers["new_jobs"]
    jobs = [upgraded.submit(**each["spec"]) for each in recorded]
    for each, job in zip(recorded, jobs, strict=True):
        spec, names = each["spec"], each["names"]
        if spec["model"] == "mf" and spec.get("evaluate", {}).get("holdout"):
            # The earlier job has trained on every pair, so none is left to measure on.
            error = upgraded.finished(job)["error"]
            assert (error["code"], error["field"]) == ("invalid_spec", "evaluate.holdout")
            job, names = upgraded.submit(**spec | {"evaluate": {}}), names | {"metrics": []}
        assert missing(names, result_names(upgraded, job), spec["model"]) == []
        if "init_from" in spec:  # frozen, so every old row comes through unchanged
            old, new = (tables_of(upgraded, each) for each in (spec["init_from"]["job"], job))
            for name in old.keys() - COMPUTED_ANEW:
                rows = new[name].select(old[name].column_names).to_pylist()
                assert [row for row in old[name].to_pylist() if row not in rows] == [], name


def test_stored_interactions_are_cut_in_time_within_their_plan(release, upgraded):
    for dataset in release.answers["datasets"]:
        if dataset["name"] == "interactions":
            assert upgraded.read(f"/v1/datasets/{dataset['id']}")["num_events"] == 240
            spec = {"model": "als", "epochs": 1, "evaluate": {"after": "1982-01-01"}}
            job = upgraded.finished(upgraded.submit(dataset["id"], **spec))
            assert "recall_at_20" in job["metrics"], job["error"]
