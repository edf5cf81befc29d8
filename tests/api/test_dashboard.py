"""The pages in headless Chromium. With SCREENSHOTS=folder, each view is also saved there."""

import hashlib
import io
import math
import os
import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.harness.browser import chromium
from benchmarks.harness.calls import Calls, community_graph
from jobstore.access.keys import create_key
from tests.service.support import CLUSTERS, EDGES, ENDLESS, LABELS, QUICK, required, vectors_of

MARKUP = "<img src=x id=injected>"

PATIENCE_MS = 120_000  # on a fresh checkout, a job first compiles its kernels

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with required(), chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, stack):
    """Opens a page, and afterwards checks that it had no error and asked no other host."""
    errors, foreign = [], []

    def open_page(calls, path="/", refusals=(), **options):
        def on_console(message):
            is_expected = any(f"status of {status}" in message.text for status in refusals)
            if message.type == "error" and not is_expected:
                errors.append(message.text)

        home = str(calls.base_url).rstrip("/")
        own = (f"{home}/", "data:", f"blob:{home}/")
        page = stack.enter_context(browser.new_context(**options)).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", on_console)
        page.on("pageerror", errors.append)
        page.on("request", lambda it: it.url.startswith(own) or foreign.append(it.url))
        page.goto(home + path)
        return page

    yield open_page
    assert (errors, foreign) == ([], [])


def shows(page, text, view=None):
    expect(page.get_by_text(text).first).to_be_visible()
    assert page.locator("#injected").count() == 0
    if view and (folder := os.environ.get("SCREENSHOTS")):
        page.screenshot(path=Path(folder) / f"{view}.png", full_page=True)


def with_markup(table):
    return re.sub(r"\d+", rf"{MARKUP}\g<0>", table.decode())


def file(name, content):
    return {"name": name, "mimeType": "text/csv", "buffer": content}


def downloaded_checksum(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).press("Enter")
    assert download.value.suggested_filename == name
    return hashlib.sha256(download.value.path().read_bytes()).hexdigest()


def loneliest_point(page):
    """Its id and its place on the screen. A pointer there cannot mean another."""
    plot = page.get_by_role("application")
    plot.scroll_into_view_if_needed()
    points = plot.evaluate(
        """(plot) => {
          const share = (value, { range: [low, high] }) => (value - low) / (high - low);
          const { left, bottom, width, height } = plot.getBoundingClientRect();
          return plot.data.flatMap(({ x, y, customdata }) => customdata.map((id, index) => [
            id,
            left + width * share(x[index], plot.layout.xaxis),
            bottom - height * share(y[index], plot.layout.yaxis),
          ]));
        }"""
    )
    return max(points, key=lambda it: sorted(math.dist(it[1:], each[1:]) for each in points)[1])


def test_from_a_dropped_file_to_the_map_and_a_download(service, visit):
    page = visit(service)
    page.get_by_role("link", name="Embed a graph").press("Enter")
    edges = with_markup(EDGES)
    dropped = page.evaluate_handle(
        """([name, text]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([text], name));
          return transfer;
        }""",
        [f"{MARKUP}.csv", f"source,target\n{edges}"],
    )
    page.get_by_text("Drop a file here").dispatch_event("drop", {"dataTransfer": dropped})
    shows(page, f"{MARKUP}.csv")
    shows(page, "comma")
    labels = f"node,label\n{with_markup(LABELS)}".encode()
    page.get_by_label("Labels (").set_input_files(file("labels.csv", labels))
    shows(page, "node: node, label: label")
    page.get_by_label("Model").select_option("line")
    page.get_by_label("Dimensions").fill("16")
    page.get_by_text("More settings").press("Enter")
    page.get_by_label("Epochs").fill("2000")
    page.keyboard.press("Tab")
    shows(page, "vectors of 16 numbers for 2,000 epochs", "new-job")
    page.get_by_role("button", name="Submit").press("Enter")

    shows(page, "All 200 nodes. This is a PCA")
    shows(page, "Micro-F1")
    expect(page.locator(".legend li")).to_contain_text([MARKUP])
    job = page.url.rpartition("/")[2]
    assert service.job(job)["spec"]["model"] == "line"

    node, *place = loneliest_point(page)
    page.mouse.move(*place)
    expect(page.locator(".tip")).to_have_text(node)
    page.mouse.click(*place, delay=100)
    shows(page, f"Nearest to {node}", "finished")

    page.get_by_label("Node", exact=True).fill("INJECTED>177")
    page.keyboard.press("Enter")
    shows(page, "Close matches")
    page.get_by_role("button", name=(node := f"{MARKUP}177")).press("Enter")
    nearest = [each["id"] for each in service.read(f"/v1/jobs/{job}/neighbors", id=node)["items"]]
    expect(page.locator(".side td button")).to_have_text(nearest)
    shows(page, f"Nearest to {node}")

    listed = service.read(f"/v1/jobs/{job}/artifacts")["items"][0]
    assert downloaded_checksum(page, listed["name"]) == listed["sha256"]
    page.get_by_role("link", name="Jobs").press("Enter")
    expect(page.get_by_role("link", name=f"{MARKUP}.csv")).to_be_visible()


def test_with_a_key_from_an_empty_service_to_a_sampled_map(
    start_api, start_worker, settings, stack, visit
):
    url = str(start_api().base_url)
    calls = stack.enter_context(Calls(url, secret := create_key(settings, "ada")))
    page = visit(calls, refusals=[401], color_scheme="dark")
    for typed, answer in (("wrong", "That key is wrong"), (secret, "No worker is running")):
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(f"{typed}\n")
        shows(page, answer, "wrong-key" if typed == "wrong" else "empty")

    job = calls.submit(calls.upload(community_graph(25_000, degree=4)[0], wait=0), **QUICK)
    page.get_by_role("link", name=job).press("Enter")
    shows(page, "which has not been parsed yet", "queued")
    start_worker()
    shows(page, "A random sample of 20,000 of the 25,000 nodes", "sample")
    for _ in range(3):
        page.get_by_role("application").press("+")
    shows(page, re.compile(r"All [\d,]+ nodes in view, of 25,000"))
    text = calls.get(f"/v1/jobs/{job}/artifacts/embeddings.txt").content
    assert downloaded_checksum(page, "embeddings.txt") == hashlib.sha256(text).hexdigest()


def test_watching_cancelling_and_failing(service, graph, visit):
    job = service.submit(graph, name="endless", **ENDLESS)
    page = visit(service, refusals=[404])
    shows(page, re.compile(r"MiB of .* reserved, 1 running"), "queue")
    page.get_by_role("link", name="endless").press("Enter")
    expect(page.locator(".loss .point").first).to_be_visible()
    shows(page, "Time left", "running")
    page.get_by_role("button", name="Cancel job").press("Enter")
    shows(page, "cancelled", "cancelled")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete job").press("Enter")
    shows(page, "Nothing is running")
    page.go_back()
    shows(page, f"{job} was deleted", "missing")

    failed = service.finished(service.submit(graph, optimizer={"lr": 1e9}, **QUICK))
    page.goto(page.url.replace(job, failed["id"]))
    shows(page, failed["error"]["detail"], "failed")


def test_a_misread_file_is_read_again_and_triples_are_completed(service, visit):
    page = visit(service, "/#/new", viewport={"width": 420, "height": 800})
    page.get_by_label("The file holds").select_option("triples")
    triples = "".join(f"n{n};näher;n{n + 1}\n" for n in range(30)).encode("cp1252")
    page.get_by_label("Drop a file here").set_input_files(file(f"{MARKUP}.csv", triples))
    expect(page.locator(".notice.error")).to_contain_text(f"{MARKUP}.csv: ")
    shows(page, "`encoding`", "unreadable")
    page.get_by_label("Encoding").fill("cp1252")
    page.keyboard.press("Enter")
    shows(page, "It will train")
    for number, split in enumerate(("Validation", "Test")):
        page.get_by_label(f"{split} triples").set_input_files(file(f"{number}.csv", triples))
        shows(page, f"{number}.csv", "splits")
    page.get_by_text("More settings").click()
    page.get_by_label("Epochs").fill("2")
    page.keyboard.press("Enter")
    shows(page, "Hits@10")

    page.get_by_label("Node", exact=True).fill("n3")
    page.get_by_label("Relation").fill("näher")
    page.keyboard.press("Enter")
    shows(page, "n3, näher, ?", "triples")
    asked = {"queries": [{"head": "n3", "relation": "näher"}]}
    answer = service.post(f"/v1/jobs/{page.url.rpartition('/')[2]}/predict", json=asked).json()
    expected = [each["id"] for each in answer["items"][0]["items"]]
    expect(page.locator(".side td button")).to_have_text(expected)


def submitted_job(service, page):
    page.get_by_role("button", name="Submit").press("Enter")
    page.wait_for_url("**/jobs/job_*")
    return service.finished(page.url.rpartition("/")[2])


@pytest.mark.slow
def test_an_array_is_laid_out_at_its_own_coordinates(service, visit):
    page = visit(service, "/#/new")
    np.save(array := io.BytesIO(), CLUSTERS)
    page.get_by_label("Drop a file here").set_input_files(file("images.npy", array.getvalue()))
    shows(page, "200 x 2 x 3")
    page.get_by_label("Labels (").set_input_files(file("labels.csv", LABELS))
    shows(page, "node: 1, label: 2")
    shows(page, "vectors of 2 numbers", "new-layout")
    job = submitted_job(service, page)
    shows(page, "All 200 nodes. The places are the job's layout.")
    node, *place = loneliest_point(page)
    page.mouse.move(*place)
    expect(page.locator(".tip")).to_have_text(node)
    page.mouse.click(*place, delay=100)
    shows(page, "Distance", "layout")
    drawn = page.get_by_role("application").evaluate("({ data: [it] }) => [it.customdata, it.x]")
    places = vectors_of(service, job["id"])
    assert drawn[1] == pytest.approx([places[id_][0] for id_ in drawn[0]], abs=1e-5)


@pytest.mark.slow
def test_text_starts_from_an_earlier_job_and_is_then_laid_out(service, job, visit):
    page = visit(service, "/#/new")
    page.get_by_label("The file holds").select_option("text")
    page.get_by_label("Drop a file here").set_input_files(file("words.txt", b"1 2 new 3\n" * 5))
    page.get_by_label("Start from").select_option(job["id"])
    page.get_by_label("Keep its vectors").check()
    page.get_by_text("More settings").click()
    page.get_by_label("Repeat exactly").check()
    shows(page, "vectors of 16 numbers", "warm-start")
    warm = submitted_job(service, page)
    assert warm["spec"]["init_from"] == {"job": job["id"], "freeze": True}
    assert warm["spec"]["deterministic"]
    shows(page, "New nodes", "warm-started")
    page.get_by_role("link", name="Lay out").press("Enter")
    shows(page, "vectors of 2 numbers", "lay-out")
    layout = submitted_job(service, page)
    assert (layout["status"], layout["spec"]["dataset"]) == ("succeeded", warm["id"])


def test_the_api_page_lists_the_routes(service, visit):
    shows(visit(service, "/docs"), "Find Neighbors", "api")
