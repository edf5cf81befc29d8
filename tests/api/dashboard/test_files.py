"""A job trains on the file as the screen shows it, and no reading is lost or made twice."""

import gzip
import re

import pandas as pd
from playwright.sync_api import expect

from tests.api.dashboard.support import (
    card,
    choose_file,
    chosen_in,
    follow,
    lose_answer,
    picker,
    press,
    setting,
    shows,
    submit,
)
from tests.service.support import EDGES, QUICK


def datasets_named(service, name):
    return [it for it in service.read("/v1/datasets", limit=1000)["items"] if it["name"] == name]


def test_a_file_is_read_as_shown_and_once_whatever_is_lost(service, visit):
    page = visit(service, "/#/new", refusals=["net::ERR_", 404])
    data = picker(page, "Data")
    rows = (f"{line},hub {n % 3}\n" for n, line in enumerate(EDGES.decode().splitlines()))
    lose_answer(page, "**/v1/datasets?*name=trips.csv")
    choose_file(data, "trips.csv", f"source,target,hub\n{''.join(rows)}".encode())
    shows(page, "trips.csv has not been read.")
    press(data, "Read it now")
    good = chosen_in(data)
    assert len(datasets_named(service, "trips.csv")) == 1

    # A reading that fails leaves the good one.
    data.get_by_text("How to read it").press("Enter")
    columns = ["automatic", "source", "target", "hub"]
    expect(setting(data, "Target").locator("option")).to_have_text(columns)
    setting(data, "Target").select_option("source")
    setting(data, "Source").select_option("source")
    press(data, "Read again")
    shows(page, "The last good reading is still stored.", "read-again-failed")
    press(data, "Go back to it")
    assert chosen_in(data) == good
    expect(setting(data, "Target")).to_have_value("")

    # Submit first reads the file with an option that has changed.
    setting(data, "Target").select_option("hub")
    shows(page, "The file has not been read with these options.", "stale")
    setting(page, "Model").select_option("fastrp")
    setting(page, "Name").fill("sent twice")
    lose_answer(page, "**/v1/jobs")
    press(page, "Submit")
    shows(page, "The service does not answer")
    job = submit(service, page)
    assert service.read("/v1/jobs", name="sent twice")["items"] == [job]
    (dataset,) = datasets_named(service, "trips.csv")
    assert job["spec"]["dataset"] == dataset["id"]
    assert dataset["read_as"]["columns"]["target"] == "hub"

    # Back finds the form as it was. The file is gone, so a changed option stops the job.
    page.go_back()
    expect(setting(page, "Name")).to_have_value("sent twice")
    expect(setting(page, "Model")).to_have_value("fastrp")
    data.get_by_text("How to read it").press("Enter")
    expect(setting(data, "Target")).to_have_value("hub")
    setting(data, "Source").select_option("target")
    press(page, "Submit")
    shows(page, "Data: the file has not been read as shown.")
    choose_file(data, "trips again.csv", b"source,target,hub\na,b,c\n")
    expect(data).to_contain_text("source: target, target: hub")


def test_choices_come_back_after_an_earlier_job_was_tried(service, graph, job, visit):
    test = service.upload(EDGES[:40], name="test.csv")
    page = visit(service, f"/#/datasets/{graph}")
    follow(page.locator("main"), "New job")
    data = picker(page, "Data")
    setting(page, "Model").select_option("node2vec")
    setting(picker(page, "Test links"), "Earlier").select_option(test)
    setting(data, "Earlier").select_option(job["id"])
    expect(setting(page, "Model")).to_have_value("largevis")
    setting(page, "Model").select_option("topk")
    choose_file(data, "other.csv.gz", gzip.compress(EDGES))
    expect(setting(page, "Model")).to_have_value("node2vec")
    expect(setting(data, "The file holds")).to_have_value("graph")
    assert chosen_in(picker(page, "Test links")) == test


def test_running_a_search_again_leaves_its_defaults_open(start_api, start_worker, visit):
    calls = start_api()
    with start_worker():
        dataset = calls.upload(EDGES)
    job = calls.submit(dataset, **QUICK, tune={"seconds": 50})
    assert calls.job(job)["spec"]["tune"]["space"]
    page = visit(calls, f"/#/new?again={job}")
    expect(setting(page, "Seconds to search")).to_have_value("50")
    for name in ("Search space", "Trials", "Metric to maximise"):
        expect(setting(page, name)).to_have_value("")


def test_an_appended_file_is_corrected_on_its_base_and_rows_are_removed(service, visit):
    base = service.upload(
        b"user,item,time\nann,mug,2024-01-01\nbob,mug,2024-02-01\n", kind="interactions", name="jan"
    )
    day = (
        b"who,order,what,shop,time\n"
        b"cy,1,pot,n,2024-03-01\ncy,2,pan,s,2024-03-02\ndi,3,pot,n,2024-03-02\n"
    )
    failed = service.post(
        "/v1/datasets", params={"base": base, "name": "day", "wait": 60}, content=day
    )
    page = visit(service, f"/#/datasets/{failed.json()['dataset']}")
    again = picker(page, "Read it differently")
    shows(page, "the file does not settle which column", "dataset-failed")
    card(page, "Contents").get_by_role("button", name="User: ").first.press("Enter")
    shows(page, "Choose it again, and it is read with these options.")
    again.get_by_text("How to read it").press("Enter")
    setting(again, "User").select_option("who")
    setting(again, "Item").select_option("what")
    choose_file(again, "day, mended", day)
    follow(again.locator(".."), "day, mended")
    contents = card(page, "Contents")
    expect(contents).to_contain_text("Appended tojan")
    expect(contents).to_contain_text("Users4Items3Pairs5Events5")
    expect(contents.locator("td").nth(2)).to_have_text("2024-03-01 00:00:00 UTC")

    removal = picker(page, "Remove rows")
    setting(page, "Keep events from").fill("2024-01-15")
    press(page, "Drop the rest")
    expect(removal.locator("..")).to_contain_text("Users3Items3Pairs4Events4")
    choose_file(removal, "people.csv", b"user\ncy\n")
    expect(removal).to_contain_text("Users3Items2Pairs3Events3")
    shows(page, "users: 1, items: 1", "removed")
    follow(page, "Datasets")
    expect(page.get_by_role("row", name="people.csv")).to_contain_text("removed from day, mended")
    expect(page.get_by_role("row", name=re.compile("^Select day, mended day"))).to_contain_text(
        "appended to jan"
    )
    shows(page, "2 users, 1 item, 2 pairs", "datasets-with-bases")

    # A format with types shows its headings only to the reader.
    plays = pd.DataFrame({"user_id": [1, 1, 2], "song": ["a", "b", "a"]}).to_parquet()
    choose_file(picker(page, "Upload"), "plays.parquet", plays)
    expect(upload := picker(page, "Upload")).to_contain_text("Users2Items2")

    # A kind that the reader advises is one press away.
    numbered = "".join(f"{n},{n * n % 7}\n" for n in range(200))
    choose_file(upload, "pairs.csv", numbered.encode())
    press(upload.locator(".notice"), "Interactions: user, item")
    expect(upload).to_contain_text("Users200Items4")


def test_typed_tables_and_their_features_become_one_job(service, visit):
    page = visit(service, "/#/new")
    data, more = picker(page, "Data"), picker(page, "Another table")
    setting(data, "The file holds").select_option("typed")
    pairs = "".join(f"{n},{n % 12}\n{n},{(n + 4) % 12}\n" for n in range(40))
    choose_file(data, "writes.csv", f"paper,author\n{pairs}".encode())
    expect(setting(data, "Relation name")).to_have_value("paper-author")
    choose_file(more, "venues.csv", "".join(f"{n},{n % 4}\n" for n in range(40)).encode())
    shows(page, "Give the types of the two columns of venues.csv.", "typed-asked")
    for name, text in {
        "Source type": "paper",
        "Target type": "venue",
        "Relation name": "in",
    }.items():
        setting(more, name).fill(text)
    page.keyboard.press("Enter")
    tables = ["paper-authorpaperauthor", "inpapervenue"]
    expect(data.locator(".tables tbody tr")).to_have_text(tables)
    expect(setting(page, "Model")).to_have_value("deepwalk")
    expect(setting(picker(page, "Test links"), "The file holds")).to_have_value("typed")
    expect(setting(picker(page, "Test links"), "Source type")).to_have_count(0)

    ids = []
    for title, type_, count in (("Features", "author", 12), ("Features 2", "paper", 40)):
        if ids:
            press(page, "Add the features of another type")
        setting(picker(page, title), "Type of its ids").select_option(type_)
        rows = "".join(f"{n},{n % 4},{n % 5}\n" for n in range(count))
        choose_file(picker(page, title), f"{type_}s.csv", f"id,{type_} a,b\n{rows}".encode())
        ids.append(chosen_in(picker(page, title)))
    shows(page, "It will train", "typed")
    job = submit(service, page)
    assert (job["status"], job["spec"]["model"]) == ("succeeded", "sgc")
    assert job["spec"]["features"] == ids

    side = page.locator(".side")
    setting(side, "Show").select_option("Likely links")
    setting(side, "Relation").select_option("in")
    setting(side, "Node").fill("paper:1")
    page.keyboard.press("Enter")
    expect(side.locator("td .name")).to_have_text([re.compile("^venue:")] * 4)
    panel = card(page, "Next")
    panel.get_by_text("Embed a new node").press("Enter")
    setting(panel, "Type").select_option("author")
    setting(panel, "author a").fill("2")
    press(panel, "Embed")
    shows(page, "Nearest to it", "typed-job")
    follow(page, "Run again")
    assert [chosen_in(picker(page, title)) for title in ("Features", "Features 2")] == ids
