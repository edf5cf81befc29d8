"""What users stored with a release opens whole in every later one."""

import json

import numpy as np
import pytest

import graphkiln
from graphkiln.cli import main
from tests.releases.compatibility import broken, changed
from tests.releases.observations import ask, first_vectors, result_names, tables_of
from tests.releases.release import KEY

COMPUTED_ANEW = {"relation_metrics.parquet", "messages.parquet"}
"""Also by a job that is frozen."""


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


@pytest.mark.parametrize("kind", ["queries", "refusals"])
def test_answers_are_the_same(release, upgraded, kind):
    for each in release.answers[kind]:
        assert changed(each["answer"], ask(upgraded, each["request"]), each["request"]["url"]) == []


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


def test_a_repeated_submission_is_the_same_job(release, upgraded):
    for each in release.answers["idempotent"]:
        answer = upgraded.request(**each["request"]).json()
        assert answer.get("id") == each["job"], answer


def test_an_upload_that_was_waiting_is_parsed_with_its_options(release, upgraded):
    old = release.answers["parsed"]
    new = upgraded.read(f"/v1/datasets/{old['id']}", wait=60)
    assert changed(old | {"stored_bytes": new["stored_bytes"]}, new) == []


def test_unfinished_jobs_go_on_from_their_checkpoints(release, upgraded):
    """A job whose checkpoint is skipped succeeds too, but trains over three times as much."""
    for job in release.answers["resumed"]:
        assert broken(job["names"], result_names(upgraded, job["id"]), job["model"]) == []
        earlier = release.answers["samples_trained"].get(job["model"], 0)
        trained = upgraded.samples_after_resuming[job["model"]] - earlier
        assert trained == pytest.approx(job["samples"], rel=0.25), job["model"]


def test_the_best_validation_before_the_checkpoint_still_wins(release, upgraded):
    (job,) = [job for job in release.answers["resumed"] if job["best_epoch"]]
    assert upgraded.job(job["id"])["metrics"]["best_epoch"] == pytest.approx(job["best_epoch"])
    assert first_vectors(upgraded, job["id"]) == job["vectors"]


def test_resumed_jobs_end_where_the_release_took_them(release, upgraded):
    """Shows a column that is restored wrongly. A new way to draw samples would show here too."""
    for job in release.answers["resumed"]:
        vectors = first_vectors(upgraded, job["id"])
        for name, old in job["vectors"].items():
            error = np.linalg.norm(np.subtract(vectors[name], old)) / np.linalg.norm(old)
            assert error < 1e-3, (job["model"], name)


def test_new_jobs_use_old_datasets_and_old_jobs(release, upgraded):
    recorded = release.answers["new_jobs"]
    jobs = [upgraded.submit(**each["spec"]) for each in recorded]
    for each, job in zip(recorded, jobs, strict=True):
        spec = each["spec"]
        assert broken(each["names"], result_names(upgraded, job), spec["model"]) == []
        if "init_from" in spec:  # frozen, so every old row comes through unchanged
            old, new = (tables_of(upgraded, each) for each in (spec["init_from"]["job"], job))
            for name in old.keys() - COMPUTED_ANEW:
                rows = new[name].select(old[name].column_names).to_pylist()
                assert [row for row in old[name].to_pylist() if row not in rows] == [], name
