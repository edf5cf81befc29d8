"""From a file of ratings to recommendations, everyone's lists, an alias and a rollback."""

import json
from random import Random

import pytest
from playwright.sync_api import expect

from api.server import Server
from benchmarks.harness.calls import Calls
from tests.api.dashboard.support import (
    LONG,
    add_id,
    answer_dialog,
    card,
    choose_file,
    expect_names,
    follow,
    picker,
    press,
    setting,
    shows,
    submit,
)
from worker.service import Worker

# Four tastes. The gaps are random, since items with the same users would tie in every list.
RANDOM = Random(0)
PAIRS = [(n, m) for n in range(40) for m in range(n % 4, 120, 4) if RANDOM.random() < 0.7]
PAIRS += [(40, m) for m in range(110)]


def ratings(item="i"):
    rows = (f"u{n},{item}{m},{1 + m % 5},{964982703 + m * 7 % 120 * 3600}\n" for n, m in PAIRS)
    return "".join(["userId,movieId,rating,timestamp\n", *rows]).encode()


def recommended(calls, job, query, k=10):
    answers = calls.post(f"/v1/jobs/{job}/recommend", json={"queries": [query], "k": k}).json()
    return answers["items"][0]["items"]


@pytest.fixture
def calls(settings_on_servers, compiled_kernels):
    """A client of a service on PostgreSQL, Redis and S3."""
    with (
        Server(settings_on_servers, port=0) as server,
        Worker(settings_on_servers),
        Calls(server.url) as calls,
    ):
        yield calls


def test_ratings_become_lists_and_an_alias_that_is_rolled_back(calls, visit):
    page = visit(calls, "/#/new")
    choose_file(picker(page, "Data"), "ml.csv", ratings(LONG))
    expect(setting(page, "Model")).to_have_value("two_tower")
    shows(page, "2000-07-30 18:45:03 UTC")
    expect(setting(page, "Held-out share")).to_have_value("0.1")
    setting(page, "Score on events from").fill("1d")
    expect(setting(page, "Held-out share")).to_have_value("")
    expect(setting(page, "Finish on all rows")).to_be_visible()
    setting(page, "Score on events from").fill("")
    setting(page, "Held-out share").fill("")
    page.reload()
    shows(page, "It will train")
    expect(setting(page, "Held-out share")).to_have_value("")
    setting(page, "Held-out share").fill("0.1")
    setting(page, "Model").select_option("als")
    setting(page, "Dimensions").fill("8")
    shows(page, "vectors of 8 numbers", "new-interactions")
    first = submit(calls, page)["id"]
    leading = ["Recall@20", "Recall@20 of the baseline"]
    expect(page.locator(".figures.main dt")).to_have_text(leading)
    baseline = calls.job(first)["metrics"]["baseline_ndcg_at_10"]
    ndcg = page.locator(".figures > div", has_text="NDCG@10")
    expect(ndcg).to_contain_text(f"Baseline: {baseline:.4f}")

    panel = card(page, "Recommendations")
    history, answers = (panel.locator("[aria-live] > div").nth(side) for side in range(2))
    setting(panel, "User").fill("u40")
    press(panel, "Recommend")
    expect(history).to_contain_text("100 of 110 items.")
    press(history, "Show more")
    expect(history.locator("tbody tr")).to_have_count(110)
    expect(history.locator("td").last).to_have_text("2000-07-30 18:45:03 UTC")
    setting(panel, "User").fill("u7")
    setting(panel, "Answers").select_option("50")
    expect(answers.locator("tbody tr")).to_have_count(50)
    setting(panel, "Answers").select_option("10")
    expect_names(answers.locator("td .name"), recommended(calls, first, {"user": "u7"}))

    # A session takes only known items, so the history on the screen is the one that was used.
    session, item = "Session: items, oldest first", f"{LONG}118"
    setting(panel, session).fill("injected>118")
    expect(panel.locator("datalist[id^=ids] option").first).to_have_attribute("value", item)
    setting(panel, session).press("Enter")
    expect(panel.locator(".error")).to_contain_text("There is no item 'injected>118'")
    add_id(panel, session, item)
    stored = calls.read(f"/v1/jobs/{first}/history", user="u7")["items"]
    expect_names(history.locator("td .name"), [{"id": item}, *stored])
    moved = recommended(calls, first, {"user": "u7", "items": [item]})
    expect_names(answers.locator("td .name"), moved)
    setting(panel, "Include items from the history").check()
    shows(page, "known", "recommendations")
    setting(panel, "Include items from the history").uncheck()
    setting(panel, "User").fill("")
    press(panel, "Recommend")
    expect_names(history.locator("td .name"), [{"id": item}])
    expect_names(answers.locator("td .name"), recommended(calls, first, {"items": [item]}))
    panel.get_by_role("button", name="Remove ").press("Enter")
    shows(page, "these are the popular items")

    follow(page, "Make lists for everyone")
    expect(setting(page, "Keep the lists with their job")).to_be_checked()
    shows(page, "Needed on cpu", "new-lists")
    submit(calls, page)
    lists = card(page, "Lists")
    expect(lists.locator("tbody tr")).to_have_count(200)
    setting(lists, "Whose list").fill("u39")
    press(lists, "Look up")
    expect_names(lists.locator("td:nth-child(3) .name"), recommended(calls, first, {"user": "u39"}))
    shows(page, "topk.parquet", "lists")

    def serving():
        return calls.get("/v1/jobs/@shop").headers["Graphkiln-Job"]

    follow(card(page, "Inputs, time and memory"), "ml.csv")
    setting(page, "Alias").fill("shop")
    press(page, "Promote")
    shows(page, "It answers as")
    assert serving() == first
    follow(page, "Run again")
    setting(page, "Name").fill("newer")
    page.get_by_text("More settings").press("Enter")
    setting(page, "Requirements").fill("recall_at_20>0")
    second = submit(calls, page)["id"]
    shows(page, "It met recall_at_20>0.")
    setting(page, "Alias").fill("@shop")
    setting(page, "Jobs to keep").fill("1")
    assert answer_dialog(page, "Promote", accept=False).endswith(f"ml.csv (…{first[-4:]})")
    setting(page, "Jobs to keep").fill("")
    answer_dialog(page, "Promote", accept=True)
    shows(page, "It answers as", "promoted")
    assert serving() == second

    follow(page, "Jobs")
    expect(page.get_by_role("row", name="newer")).to_contain_text("@shop")
    follow(page, "Aliases")
    expect(card(page, "@shop").locator("td:first-child")).to_have_text(["newer@shop", "ml.csv"])
    shows(page, "Roll back", "aliases")
    assert "To ml.csv" in answer_dialog(page, "Roll back", accept=True)
    expect(card(page, "@shop").locator("td:first-child")).to_have_text(["ml.csv@shop"])
    expect(page.get_by_role("button", name="Roll back")).to_be_disabled()
    assert serving() == first
    assert calls.read("/v1/jobs/@shop/artifacts/topk.parquet/rows", id="u39")["items"]
    answer_dialog(page, "Delete alias", accept=True)
    expect(card(page, "@shop")).to_have_count(0)
    assert calls.get("/v1/aliases/shop").status_code == 404


def test_ratings_and_features_lead_to_two_tower_which_embeds_a_new_item(service, visit):
    page = visit(service, "/#/new")
    choose_file(picker(page, "Data"), "ml.csv", ratings())
    rows = "".join(f"i{m},{m % 7},{'abcd'[m % 4]}|{'xyz'[m % 3]}\n" for m in range(120))
    choose_file(picker(page, "Features"), "items.csv", f"id,price,tags\n{rows}".encode())
    press(picker(page, "Features"), "Label separator: bar")
    shows(page, "It is suggested because the items have features.")
    job = submit(service, page)
    assert job["metrics"]["recall_at_20"] > job["metrics"]["baseline_recall_at_20"]

    panel = card(page, "Next")
    panel.get_by_text("Embed a new item").press("Enter")
    setting(panel, "price").fill("3")
    panel.get_by_role("listbox", name="tags").select_option(["b", "z"])
    press(panel, "Embed")
    asked = {"nodes": [{"id": "x", "features": {"price": 3, "tags": "b|z"}}], "k": 10}
    (answer,) = service.post(f"/v1/jobs/{job['id']}/embed", json=asked).json()["items"]
    expect_names(panel.locator("td .name"), answer["neighbors"])
    assert json.loads(page.locator(".vector").text_content()) == answer["vector"]
    shows(page, "Nearest to it", "new-item")
