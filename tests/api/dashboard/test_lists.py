"""Finding, comparing and deleting jobs and datasets."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.dashboard.support import (
    LONG,
    PHONE,
    answer_dialog,
    card,
    choose_file,
    follow,
    picker,
    press,
    setting,
    shows,
)
from tests.service.support import EDGES


def test_many_jobs_are_searched_filtered_and_deleted(start_api, visit):
    calls = start_api()  # without a worker, jobs stay queued
    dataset = calls.upload(EDGES, wait=0)
    names = ["older"] * 110 + [f"run {number:03}" for number in range(89)] + [LONG]
    jobs = [
        calls.submit(dataset, name=name, model="line" if "7" in name else "deepwalk")
        for name in names
    ]
    for job in [*jobs[:170], jobs[-1]]:
        calls.post(f"/v1/jobs/{job}/cancel").raise_for_status()

    page = visit(calls, viewport=PHONE)
    finished = card(page, "Finished")
    rows = finished.locator("tbody tr")
    expect(card(page, "Running and queued").locator("tbody tr")).to_have_count(29)
    expect(rows).to_have_count(25)
    shows(page, "0 running, 29 queued", "many-jobs")
    shows(page, "No worker is running")
    assert rows.first.locator(".badge").evaluate("(it) => it.getBoundingClientRect().right") < 390
    press(page, "Show older")
    expect(rows).to_have_count(50)

    # Coming back from an old job finds the same place.
    follow(finished, "run 020")
    answer_dialog(page, "Delete job", accept=True)
    expect(rows).to_have_count(50)
    expect(finished.get_by_role("link", name="run 021")).to_be_in_viewport()
    expect(finished).not_to_contain_text("run 020")

    # A search matches what is shown or a whole id, and starts without ticks.
    setting(page, "Search").fill(jobs[0][4:8])
    expect(finished).to_contain_text("None matches.")
    setting(page, "Search").fill(jobs[121].upper())
    expect(rows).to_have_text([re.compile("run 011")])
    setting(page, "Select all").check()
    setting(page, "Search").fill("RUN 01")
    expect(rows).to_have_count(10)
    expect(setting(page, "Select run 011")).not_to_be_checked()
    setting(page, "Model").select_option("deepwalk")
    expect(rows).to_have_count(9)
    setting(page, "Select all").check()
    setting(page, "Select run 010").uncheck()
    question = answer_dialog(page, "Delete selected", accept=True)
    assert re.findall(r"run 01(\d)", question) == list("98654321")
    expect(rows).to_have_text([re.compile("run 010")])
    left = calls.read("/v1/jobs", search="run 01")["items"]
    assert [job["name"] for job in left] == ["run 017", "run 010"]
    setting(page, "Status").select_option("failed")
    expect(finished).to_contain_text("None matches.")


def test_datasets_are_told_apart_and_their_jobs_compared(service, visit, stack):
    first, second = (service.upload(edges, name="twin.csv") for edges in (EDGES, b"a,b\nb,c\n"))
    jobs = [
        service.submit(first, name=f"twin {dim}", dim=dim, epochs=5, evaluate={"holdout": 0.1})
        for dim in (8, 12)
    ]
    metrics = [service.finished(job)["metrics"] for job in jobs]

    page = visit(service, "/#/new", refusals=[404])
    twins = setting(picker(page, "Data"), "Earlier").locator("option", has_text="twin.csv")
    expect(twins).to_contain_text(["3 nodes, 2 edges", "200 nodes"])

    follow(page, "Datasets")
    shows(page, "twin.csv", "datasets")
    page.locator(f"a[href$={first}]").press("Enter")
    users = card(page, "Jobs that use it")
    expect(users.get_by_role("link")).to_have_text(["twin 12", "twin 8"])
    expect(page.locator(".first-rows th")).to_have_text(["Source", "Target"])
    expect(page.locator(".first-rows td").first).to_have_text("0")
    shows(page, "comma", "dataset")
    follow(users, "twin 8")
    leading = ["Mean reciprocal rank", "Mean reciprocal rank of the baseline"]
    expect(page.locator(".figures.main dt")).to_have_text(leading)

    follow(page, "Jobs")
    for name in ("twin 8", "twin 12"):
        setting(page, f"Select {name}").check()
    shows(page, "twin 8", "jobs")
    press(page, "Compare selected")
    differences = card(page, "Settings that differ")
    expect(differences.get_by_role("row", name="Dimensions")).to_have_text("Dimensions128")
    expect(card(page, "Results").get_by_role("link")).to_have_text(["twin 12", "twin 8"])
    expect(differences).not_to_contain_text("Epochs")
    shown = card(page, "Results").get_by_role("row", name="AUC").locator("td").all_inner_texts()
    assert list(map(float, shown[:0:-1])) == pytest.approx([m["auc"] for m in metrics], abs=1e-4)
    shows(page, "AUC", "compare")
    service.delete(f"/v1/jobs/{jobs[1]}").raise_for_status()
    follow(page, "Jobs")
    page.go_back()
    shows(page, f"{jobs[1]} was deleted.")
    expect(card(page, "Results").get_by_role("link")).to_have_text(["twin 8"])

    follow(page, "Datasets")
    page.locator(f"a[href$={second}]").press("Enter")
    shows(page, "No job uses it.")
    choose_file(picker(page, "Append"), "more.csv", b"c,d\n")
    follow(picker(page, "Append").locator(".."), "more.csv")
    # Other tests' lists would look for its deleted base.
    stack.callback(service.delete, f"/v1/datasets/{page.url.rpartition('/')[2]}")
    expect(card(page, "Contents")).to_contain_text("Nodes4Edges3")
    follow(card(page, "Contents"), "twin.csv")
    expect(card(page, "Contents")).to_contain_text("Nodes3Edges2")
    answer_dialog(page, "Delete dataset", accept=True)
    expect(page.get_by_role("row", name="more.csv")).to_contain_text("appended to deleted")
    expect(page.get_by_role("link", name="twin.csv")).to_have_count(1)
    page.go_back()
    shows(page, f"{second} was deleted")
