"""Keys, an empty service, running jobs, outages and the API's page."""

import hashlib
import re

import pytest
from playwright.sync_api import expect

from api.server import Server
from benchmarks.harness.calls import Calls
from benchmarks.harness.programs import free_port
from jobstore.access import create_key
from tests.api.dashboard.support import (
    answer_dialog,
    card,
    downloaded_checksum,
    follow,
    press,
    shows,
)
from tests.releases.release import KEY, releases, serving
from worker.service import Worker


@pytest.mark.parametrize("servers", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.usefixtures("compiled_kernels")
def test_with_a_key_from_an_empty_service_to_the_demo(servers, settings, request, stack, visit):
    """With `servers`, on PostgreSQL, Redis and S3."""
    if servers:
        settings = request.getfixturevalue("settings_on_servers")
    url = stack.enter_context(Server(settings, port=0)).url
    calls = stack.enter_context(Calls(url, secret := create_key(settings, "ada")))
    page = visit(calls, refusals=[401])
    for typed, answer in (("wrong", "That key is wrong"), (secret, "No worker is running")):
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(f"{typed}\n")
        shows(page, answer, "wrong-key" if typed == "wrong" else None)
    follow(page, "Datasets")
    shows(page, "Nothing has been uploaded yet.", "no-datasets")
    follow(page, "Aliases")
    shows(page, "No aliases yet", "no-aliases")
    follow(page, "New job")
    shows(page, "Drop a file here", "no-data")
    follow(page, "Jobs")
    shows(page, "No jobs yet", "empty")

    press(page, "Run the demo")
    shows(page, "Waiting for a worker")
    stack.enter_context(Worker(settings))
    shows(page, "All 320 nodes", "demo")
    expect(page.locator(".legend li")).to_have_count(8)
    job = calls.job(page.url.rpartition("/")[2])
    assert job["metrics"]["micro_f1"] > 0.9
    text = calls.get(f"/v1/jobs/{job['id']}/artifacts/embeddings.txt").content
    assert downloaded_checksum(page, "embeddings.txt") == hashlib.sha256(text).hexdigest()


def test_a_search_is_watched_through_a_restart_and_cancelled(service, graph, visit, stack):
    # The first trial ends and the second never does, so the page has a state that holds still.
    tune = {"trials": 2, "space": {"epochs": [1e8]}}
    job = service.submit(graph, name="endless", dim=16, preset="fast", tune=tune)
    stack.callback(service.post, f"/v1/jobs/{job}/cancel")
    port = free_port()
    with Server(service.settings, port=port) as server, Calls(server.url) as calls:
        page = visit(calls, refusals=["net::ERR_", 404])
        follow(card(page, "Running and queued"), "endless")
        expect(card(page, "Tuning").locator("tbody tr")).to_have_text([re.compile("defaults")])
        expect(page.locator(".loss .js-line")).to_be_attached()
    expect(page.locator(".error")).to_contain_text(["does not answer"])
    answer_dialog(page, "Cancel job", accept=True)
    expect(page.locator(".error")).to_contain_text(["does not answer"] * 2)

    with Server(service.settings, port=port):
        expect(page.locator(".error")).to_have_count(0)
        shows(page, "Best score", "running")
        answer_dialog(page, "Cancel job", accept=False)
        assert service.read(f"/v1/jobs/{job}", wait=0.5)["status"] == "running"
        answer_dialog(page, "Cancel job", accept=True)
        shows(page, "cancelled", "cancelled")
        answer_dialog(page, "Delete job", accept=True)
        shows(page, "Devices")
        page.go_back()
        shows(page, f"{job} was deleted", "missing")


def test_a_hung_service_is_reported_and_a_slow_answer_is_waited_for(service, visit):
    page, held = visit(service, "/#/new"), []
    page.route("**/v1/aliases?*", held.append)
    with page.expect_response("**/healthz"):
        follow(page, "Aliases")
    expect(page.locator(".error")).to_have_count(0)
    page.route("**/healthz", held.append)
    shows(page, "The service does not answer", "hung")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator(".error")).to_have_count(0)


@pytest.mark.slow
@pytest.mark.parametrize("release", releases(), ids=lambda release: release.folder.name)
def test_what_a_release_stored_is_shown_and_can_be_run_again(release, tmp_path, stack, visit):
    calls = stack.enter_context(serving(release.unpack(tmp_path / "data"), "api"))
    page = visit(calls, refusals=[401, 404, 422])  # one job's dataset has been deleted
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    shows(page, "Finished")
    for dataset in calls.read("/v1/datasets", status="ready")["items"]:
        page.goto(f"{calls.base_url}#/datasets/{dataset['id']}")
        shows(page, dataset["id"])
        shows(page, "Jobs that use it")
    for job in calls.read("/v1/jobs", status="succeeded")["items"]:
        page.goto(f"{calls.base_url}#/jobs/{job['id']}")
        shows(page, job["id"])
        has_vectors = job["spec"]["model"] != "topk" and job["spec"].get("outputs") != []
        shows(page, re.compile(r"All \d+ ") if has_vectors else "manifest.json")
        expect(page.locator("[role=alert] .error")).to_have_count(0)
        follow(page, "Run again")
        shows(page, re.compile("Needed on|The earlier choice is deleted"))


def test_the_api_page_lists_the_routes_and_leads_back(service, visit):
    page = visit(service, "/docs")
    shows(page, "Find Neighbors", "api")
    follow(page, "Datasets")
    expect(page.get_by_role("heading", name="Datasets")).to_be_visible()
