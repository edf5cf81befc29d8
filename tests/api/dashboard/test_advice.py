"""Whatever a message advises can be done on its screen, and leads to a job that has learned."""

import os
import re

from playwright.sync_api import expect

from tests.api.dashboard.support import (
    card,
    choose_file,
    picker,
    press,
    renamed,
    setting,
    shows,
    submit,
)
from tests.service.support import EDGES, LABELS


def go_to_advised(place, title):
    """The field that a message links to."""
    place.locator(".notice").get_by_text(title, exact=True).first.press("Enter")
    expect(field := setting(place, title)).to_be_focused()
    return field


def test_each_kind_of_advice_leads_on_to_a_job_that_has_learned(service, visit, tmp_path):
    page = visit(service, "/#/new", refusals=[422])
    data, labels = picker(page, "Data"), picker(page, "Labels")
    edges = f"source,target\n{renamed(EDGES, 'Köln')}"

    choose_file(data, "empty.csv", b"")
    shows(page, "empty.csv is empty. Choose a file that has rows.")

    # An option for one file does not carry over to the next.
    choose_file(data, "old.csv", edges.encode("cp1252"))
    expect(data.locator(".error")).to_contain_text("Set the Encoding option")
    shows(page, "Encoding", "unreadable")
    go_to_advised(data, "Encoding").fill("cp1252")
    page.keyboard.press("Enter")
    shows(page, "It will train")
    (path := tmp_path / "edges.csv").write_bytes(f"{edges}Köln1\n".encode())
    data.get_by_label("Drop a file here").set_input_files(path)
    expect(data.locator(".error")).to_contain_text("the target is missing")
    expect(setting(data, "Encoding")).to_have_value("")
    shows(page, "It was read without the options of the file before (Encoding: cp1252).")

    # A file that is corrected on disk is asked for again.
    path.write_bytes(edges.encode())
    os.utime(path, (1e9, 1e9))  # a browser tells a change by the time
    press(data, "Read again")
    shows(page, "edges.csv has changed or moved. Choose it again")
    data.get_by_label("Drop a file here").set_input_files(path)
    shows(page, "It will train")

    # Labels have the same options, and can be removed.
    labelled = f"node,label\n{renamed(LABELS, 'Köln')}"
    choose_file(labels, "labels.csv", labelled.encode("cp1252"))
    expect(labels.locator(".error")).to_be_visible()
    press(labels, "Clear")
    expect(labels.locator(".error")).to_have_count(0)
    choose_file(labels, "labels.csv", labelled.encode("cp1252"))
    go_to_advised(labels, "Encoding").fill("cp1252")
    for option in ("Node", "Label", "Format"):
        expect(setting(labels, option)).to_be_visible()
    for option in ("Relation", "Source"):
        expect(setting(labels, option)).to_have_count(0)
    press(labels, "Read again")
    expect(labels).to_contain_text("node: node, label: label")

    # A plan is never stale, and a refusal leads with what is short.
    memory, held = card(page, "Memory"), []
    setting(page, "Dimensions").fill("16")
    shows(page, "vectors of 16 numbers")
    page.route("**/estimate", held.append)
    setting(page, "Memory limit").fill("8")
    shows(page, "Read as 8 bytes")
    expect(memory.locator(".plan")).to_have_text(" Planning…")
    page.unroute("**/estimate")
    setting(page, "Memory limit").fill("1 KiB")
    expect(memory.locator(".plan")).to_have_text(re.compile(r"^It does not fit: [\d.]+ KiB short"))
    shows(page, re.compile(r"with Memory limit [\d.]+ [KM]iB"), "does-not-fit")
    remedy = memory.get_by_role("button", name="Memory limit: ")
    practical = remedy.inner_text().partition(": ")[2]
    remedy.press("Enter")
    shows(page, "vectors of 16 numbers")

    # A plan that merely fits says so, and a size is never read in part.
    setting(page, "Memory limit").fill("40 KiB")
    shows(page, re.compile(r"split into \d+ partitions, which is slow"), "impractical")
    go_to_advised(memory, "Memory limit").fill("1,5 MB")
    expect(memory.locator(".error")).to_contain_text("Give one number")
    go_to_advised(memory, "Memory limit").fill(practical)
    shows(page, "vectors of 16 numbers")
    expect(memory.locator(".notice")).to_have_count(0)

    page.get_by_text("More settings").press("Enter")
    setting(page, "Learning rate").fill("0")
    go_to_advised(page, "Learning rate").fill("1e9")
    shows(page, "It will train", "all-settings")
    assert submit(service, page)["error"]["code"] == "diverged"

    shows(page, "Training diverged", "failed")
    go_to_advised(page, "Learning rate").fill("")
    expect(setting(page, "Dimensions")).to_have_value("16")
    expect(setting(page, "Epochs")).to_have_value("")  # it was a default, and stays one
    setting(page, "Time limit in seconds").fill("0.001")
    assert submit(service, page)["error"]["code"] == "timed_out"

    go_to_advised(page, "Time limit in seconds").fill("")
    shows(page, "It will train", "run-again")
    job = submit(service, page)
    assert job["metrics"]["micro_f1"] > 0.8
    assert "Köln7" in service.read(f"/v1/jobs/{job['id']}/ids", like="Köln7")["items"]
