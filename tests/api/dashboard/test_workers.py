"""A job on several workers, from the form to its results."""

import re
from ipaddress import ip_address

import pytest
from playwright.sync_api import expect

from benchmarks.harness.calls import community_graph
from tests.api.dashboard.support import (
    answer_dialog,
    card,
    choose_file,
    follow,
    picker,
    press,
    setting,
    shows,
    submit,
)
from tests.service.support import require_pytorch


def test_a_service_without_a_cluster_says_what_several_workers_take(service, graph, visit):
    page = visit(service, f"/#/datasets/{graph}", refusals=[422])
    follow(page.locator("main"), "New job")
    page.get_by_text("More settings").press("Enter")
    setting(card(page, "Model"), "Number of workers").fill("2")
    expect(card(page, "Memory").locator(".error")).to_contain_text("GRAPHKILN_CLUSTER_ADDRESS")
    setting(page, "Model").select_option("fastrp")
    expect(setting(page, "Number of workers")).to_have_count(0)
    shows(page, "It will train")


@pytest.mark.slow
def test_a_job_on_two_workers_is_planned_watched_and_measured(
    start_api, start_worker, visit, tmp_path
):
    require_pytorch()
    calls = start_api()
    for address in ("127.0.0.2", "127.0.0.3"):
        start_worker(cluster_address=ip_address(address), scratch_dir=str(tmp_path / address))
    page = visit(calls)
    expect(page.get_by_text("It can share a job with other workers.")).to_have_count(2)
    follow(page, "New job")
    choose_file(picker(page, "Data"), "edges.csv", community_graph(1000)[0])
    setting(card(page, "Memory"), "Number of workers").fill("2")
    setting(page, "Dimensions").fill("16")
    page.get_by_text("More settings").press("Enter")
    setting(page, "Epochs").fill("1e8")
    shows(page, "These figures are for each of the 2 workers.", "new-on-workers")
    press(page, "Submit")
    shows(page, re.compile(r"Its workers use cpu on \S+, cpu on "), "on-workers")
    follow(page, "Jobs")
    expect(queue := card(page, "Running and queued")).to_contain_text("2 workers (cpu)")
    shows(page, "1 running", "cluster")
    follow(queue, "edges.csv")
    answer_dialog(page, "Cancel job", accept=True)
    shows(page, "cancelled")

    follow(page, "Run again")
    expect(setting(page, "Number of workers")).to_have_value("2")
    page.get_by_text("More settings").press("Enter")
    setting(page, "Epochs").fill("100")
    job = submit(calls, page)
    sent = job["metrics"]["sent_bytes"]
    shown = page.locator("dl > div", has_text="Sent between workers").locator("dd")
    expect(shown).to_have_text(re.compile("[KM]iB"))
    number, unit = shown.inner_text().split()
    assert float(number) == round(sent / {"KiB": 2**10, "MiB": 2**20}[unit], 1)
    expect(card(page, "Quality")).not_to_contain_text("Sent")
    shows(page, "All 1,000 nodes", "finished-on-workers")

    job["plan"]["workers"] = 1  # as after the loss of a worker
    page.route(f"**/v1/jobs/{job['id']}", lambda route: route.fulfill(json=job))
    page.reload()
    shows(page, "1 of 2 workers (cpu)")
