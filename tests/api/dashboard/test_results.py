"""From a file to each kind of job's results."""

import io
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.harness.calls import community_graph
from gpu_core.results.map import COLORS
from tests.api.dashboard.support import (
    LONG,
    MARKUP,
    PHONE,
    add_id,
    card,
    choose_file,
    chosen_in,
    downloaded_checksum,
    expect_names,
    follow,
    loneliest_point,
    picker,
    press,
    renamed,
    setting,
    shows,
    submit,
)
from tests.service.support import CLUSTERS, EDGES, LABELS, QUICK, vectors_of


def expect_listed(page, items):
    expect_names(page.locator(".side td .name"), items)


def test_from_a_dropped_file_to_the_map_a_download_and_a_layout(service, visit):
    page = visit(service, "/#/new", refusals=[409])
    dropped = page.evaluate_handle(
        """([name, text]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([text], name));
          return transfer;
        }""",
        [f"{LONG}.csv", f"source,target\n{renamed(EDGES, LONG)}"],
    )
    drop = picker(page, "Data").get_by_text("Drop a file here")
    drop.dispatch_event("drop", {"dataTransfer": dropped})
    shows(page, "comma")
    choose_file(
        picker(page, "Labels"), "labels.csv", f"node,label\n{renamed(LABELS, LONG)}".encode()
    )
    shows(page, "node: node, label: label")
    setting(page, "Dimensions").fill("16")
    setting(page, "Held-out share").fill("0.1")
    shows(page, "vectors of 16 numbers", "new-job")
    job = submit(service, page)
    path = f"/v1/jobs/{job['id']}"

    shows(page, "All 200 nodes. This is a PCA")
    expect(page.locator(".figures.main dt")).to_have_text(["Micro-F1"])
    expect(page.locator(".legend li")).to_contain_text([MARKUP])
    node, *place = loneliest_point(page)
    page.mouse.move(*place)
    expect(page.locator(".tip span")).to_have_attribute("title", node)
    page.mouse.click(*place, delay=100)
    expect_listed(page, service.read(f"{path}/neighbors", id=node)["items"])

    side = page.locator(".side")
    setting(side, "Node").fill("INJECTED>177")
    page.keyboard.press("Enter")
    shows(page, "Close matches")
    side.get_by_title(node := f"{LONG}177").click()
    expect_listed(page, service.read(f"{path}/neighbors", id=node)["items"])
    expect(page.get_by_text("The star is")).to_contain_text(f"{MARKUP}177")
    starred = "(plot) => plot.data.filter((it) => it.marker?.symbol === 'star')[0].customdata"
    assert page.get_by_role("application").evaluate(starred) == [node]
    setting(side, "Show").select_option("Likely links")
    asked = {"queries": [{"head": node}], "filter_known": False}
    expect_listed(page, service.post(f"{path}/predict", json=asked).json()["items"][0]["items"])
    setting(side, "Answers").select_option("50")
    expect(side.locator("tbody tr")).to_have_count(50)
    page.set_viewport_size(PHONE)
    shows(page, "known", "finished")
    for text in (page.locator("h1 .badge"), side.locator("td").last):
        text.scroll_into_view_if_needed()
        expect(text).to_be_in_viewport(ratio=0.9)
        assert text.evaluate("(it) => !it.closest('.scroll')?.scrollLeft")

    artifact = service.read(f"{path}/artifacts")["items"][0]
    assert downloaded_checksum(page, artifact["name"]) == artifact["sha256"]
    damaged = {"status": 409, "code": "damaged", "detail": "The file has changed."}
    page.route("**/ids.json", lambda route: route.fulfill(status=409, json=damaged))
    follow(page, "ids.json")
    shows(page, damaged["detail"])

    follow(page, "Lay out")
    shows(page, "vectors of 2 numbers", "lay-out")
    layout = submit(service, page)
    assert layout["spec"]["dataset"] == job["id"]
    assert layout["metrics"]["knn_accuracy"] > 0.6
    shows(page, "The places are the job's layout.", "layout")
    colours = "(plot) => plot.data.map((it) => it.marker.color)"
    assert page.get_by_role("application").evaluate(colours) == list(COLORS[:5])


def test_triples_are_tuned_scored_by_relation_and_completed(service, visit):
    pairs = [(n, m) for n in range(20) for m in range(n % 4, 20, 4) if n != m]
    rows = [f"n{n};{'näher' if n < m else 'weiter'};n{m}\n" for n, m in pairs]
    valid = service.upload("".join(rows[4:-2:9]).encode(), kind="triples", name="valid.csv")
    learned = [row for row in rows[4:-2] if row not in rows[4:-2:9]]
    train = service.upload("".join(learned).encode(), kind="triples", name="train.csv")
    page = visit(service, f"/#/datasets/{train}", viewport=PHONE)
    follow(page.locator("main"), "New job")
    expect(setting(page, "Model")).to_be_visible()
    expect(picker(page, "Labels")).to_have_count(0)

    test = picker(page, "Test links")
    choose_file(test, "test.csv", "".join(rows[:4] + rows[-2:]).encode("cp1252"))
    expect(test.locator(".error")).to_be_visible()
    setting(test, "Encoding").fill("cp1252")
    page.keyboard.press("Enter")
    expect(test).to_contain_text("semicolon")
    setting(page, "Model").select_option("complex")
    setting(page, "Dimensions").fill("8")
    setting(picker(page, "Validation links"), "Earlier").select_option(valid)
    setting(page, "Tune").check()
    setting(page, "Trials").fill("3")
    setting(page, "Search space").fill('{"epochs": [10, 20, 40]}')
    shows(page, "It will try up to 3 settings", "tune")
    job = submit(service, page)

    tuning = card(page, "Tuning")
    expect(tuning.locator("dd")).to_have_text([f"{job['best_spec']['epochs']:,g}"])
    expect(tuning.locator("p").first).to_contain_text(f"with {job['metrics']['tune_score']:.4f}")
    expect(tuning.locator("tbody tr")).to_have_count(3)
    expect(page.locator(".figures.main dt")).to_have_text(["Mean reciprocal rank"])
    expect(card(page, "Quality")).to_contain_text("Hits@10 (validation)")
    expect(card(page, "Quality")).not_to_contain_text("_")
    expect(card(page, "Quality by relation").locator("tbody tr")).to_have_count(4)

    def predicted(filter_known):
        asked = {"queries": [{"head": "n3", "relation": "näher"}], "filter_known": filter_known}
        return service.post(f"/v1/jobs/{job['id']}/predict", json=asked).json()["items"][0]["items"]

    side = page.locator(".side")
    shows(page, "Any link in the training data counts.")
    setting(side, "Show").select_option("Likely tails")
    expect(setting(side, "Relation").locator("option")).to_have_text(["näher", "weiter"])
    setting(side, "Node").fill("n3")
    page.keyboard.press("Enter")
    expect_listed(page, answers := predicted(False))
    assert side.locator(".known").count() == sum(each["known"] for each in answers) > 0
    shows(page, "n3, näher, ?", "triples")
    shows(page, "with this relation and in this direction")
    setting(side, "Leave out known triples").check()
    expect_listed(page, predicted(True))
    shows(page, "n3, näher, ?")

    follow(page, "New job with the chosen settings")
    shows(page, f"for {job['best_spec']['epochs']:g} epochs")
    expect(setting(page, "Tune")).not_to_be_checked()
    page.go_back()
    follow(page, "Run again")
    expect(setting(page, "Search space")).to_have_value('{"epochs":[10,20,40]}')

    # Of tied trials, the one that the service chose is marked, and a better score is explained.
    def trials_with(scores, chosen):
        rows = [
            {"trial": n, "epochs": 10, "score": it, "outcome": "finished", "chosen": n == chosen}
            for n, it in enumerate(scores)
        ]
        page.route("**/trials.parquet/rows?*", lambda it: it.fulfill(json={"items": rows}), times=1)
        follow(page, "Jobs")
        visit(service, f"/#/jobs/{job['id']}")

    trials_with([0.1, 0.5, 0.5], chosen=2)
    shows(page, "Trial 2 won with 0.5000, where the defaults had 0.1000. Of the trials with that")
    expect(tuning.locator("tbody tr").first).to_have_text(re.compile("^20.5000chosen"))
    trials_with([0.1, 0.2, 0.15], chosen=0)
    shows(page, "The defaults were kept, with 0.1000. Trial 1 had 0.2000, but its gain")


def test_an_index_is_asked_for_measured_and_passed_over(service, graph, visit):
    page = visit(service, f"/#/datasets/{graph}")
    follow(page.locator("main"), "New job")
    setting(page, "Model").select_option("fastrp")
    setting(page, "Approximate index").check()
    job = submit(service, page)
    recall = page.locator(".figures > div", has_text="Neighbour index recall@10").locator("dd")
    expect(recall).to_contain_text(f"{job['metrics']['neighbor_index_recall_at_10']:.4g}")
    shows(page, "It has no score.")  # an index's recall says nothing of the vectors
    page.get_by_text("Files for querying").press("Enter")
    shows(page, "index.faiss")

    side = page.locator(".side")
    with page.expect_request("**/neighbors") as by_index:
        setting(side, "Node").fill("7")
        page.keyboard.press("Enter")
    with page.expect_request("**/neighbors") as by_scan:
        setting(side, "Exact, without the index").check()
    assert [it.value.post_data_json["exact"] for it in (by_index, by_scan)] == [False, True]
    exact = service.read(f"/v1/jobs/{job['id']}/neighbors", id="7", exact=True)
    expect_listed(page, exact["items"])
    shows(page, "The star is", "indexed")


def test_a_node_that_was_never_trained_is_explained(service, visit):
    dataset = service.upload(b"source,target,weight\na,b,1\nb,c,1\na,alone,0\n")
    page = visit(service, f"/#/jobs/{service.finished(service.submit(dataset, **QUICK))['id']}")
    setting(page.locator(".side"), "Node").fill("alone")
    page.keyboard.press("Enter")
    shows(page, "was never trained")
    expect(setting(page, "Exact, without the index")).to_have_count(0)


def test_starting_from_another_models_job_keeps_the_model(service, graph, job, visit):
    page = visit(service, "/#/new")
    setting(picker(page, "Data"), "Earlier").select_option(graph)
    setting(page, "Model").select_option("node2vec")
    page.get_by_text("More settings").press("Enter")
    setting(page, "q").fill("0.5")
    setting(picker(page, "Start from"), "Earlier").select_option(job["id"])
    setting(page, "Keep its vectors").check()
    shows(page, "vectors of 16 numbers", "warm-start")
    with page.expect_request("**/estimate") as planned:
        setting(page, "Name").fill("warm")
    spec = planned.value.post_data_json
    assert (spec["model"], spec["params"]["q"]) == ("node2vec", 0.5)
    assert spec["init_from"] == {"job": job["id"], "freeze": True}


def test_features_choose_the_model_which_labels_nodes_and_embeds_a_new_one(service, graph, visit):
    page = visit(service, f"/#/datasets/{graph}")
    follow(page.locator("main"), "New job")
    expect(setting(page, "Model")).to_have_value("deepwalk")
    rows = "".join(f"{n},{n % 7},{('Köln', 'Lyon')[n % 2]}\n" for n in range(190))
    choose_file(picker(page, "Features"), "features.csv", f"id,age,city\n{rows}".encode())
    expect(setting(page, "Model")).to_have_value("sgc")
    expect(setting(page, "Model").locator("option")).to_have_text(["sgc", "fastrp"])
    setting(page, "Model").select_option("fastrp")
    expect(setting(page, "Preset")).to_have_count(0)
    choose_file(picker(page, "Labels"), "labels.csv", LABELS)
    shows(page, "It will train", "features")
    path = f"/v1/jobs/{submit(service, page)['id']}"  # which waits for the labels
    shows(page, "Nodes without features")

    labels = card(page, "Predicted labels")
    setting(labels, "Whose label").fill("193")
    press(labels, "Look up")
    (row,) = service.read(f"{path}/artifacts/predictions.parquet/rows", id="193")["items"]
    expected = ["193", row["label"], f"{row['probability']:.0%}"]
    expect(labels.locator("td")).to_have_text(expected)

    panel = card(page, "Next")
    panel.get_by_text("Embed a new node").press("Enter")
    add_id(panel, "Linked to", "3")
    setting(panel, "Linked to").fill("8")  # it counts without being added first
    setting(panel, "age").fill("3")
    expect(setting(panel, "city").locator("option")).to_have_text(["none", "Köln", "Lyon"])
    setting(panel, "city").select_option("Lyon")
    press(panel, "Embed")
    node = {"id": "x", "neighbors": ["3", "8"], "features": {"age": 3, "city": "Lyon"}}
    (answer,) = service.post(f"{path}/embed", json={"nodes": [node], "k": 10}).json()["items"]
    expect_names(panel.locator("td .name"), answer["neighbors"])
    assert json.loads(page.locator(".vector").text_content()) == answer["vector"]
    shows(page, f"Its likeliest label is {answer['label']}")
    shows(page, "All 200 nodes", "embedded")


def test_the_maps_labels_last_until_they_are_deleted(service, job, visit):
    labels = service.upload(LABELS, kind="labels", name="groups.csv")
    page = visit(service, f"/#/jobs/{job['id']}")
    page.get_by_text("Choose the labels").press("Enter")
    setting(picker(page, "Labels"), "Earlier").select_option(labels)
    expect(page.locator(".legend li")).to_have_count(5)
    follow(page, "Lay out")
    assert chosen_in(picker(page, "Labels")) == labels
    page.go_back()
    page.reload()
    expect(page.locator(".legend li")).to_have_count(5)

    service.delete(f"/v1/datasets/{labels}").raise_for_status()
    follow(page, "Jobs")
    page.go_back()
    shows(page, "The map's labels have been deleted", "labels-deleted")
    page.evaluate("localStorage.clear()")


@pytest.mark.slow
def test_an_array_is_laid_out_at_its_own_coordinates(service, visit):
    page = visit(service, "/#/new")
    np.save(array := io.BytesIO(), CLUSTERS)
    choose_file(picker(page, "Data"), "images.npy", array.getvalue())
    shows(page, "200 x 2 x 3")
    job = submit(service, page)
    shows(page, "All 200 nodes. The places are the job's layout.")
    _, *place = loneliest_point(page)
    page.mouse.click(*place, delay=100)
    shows(page, "Distance")
    drawn = page.get_by_role("application").evaluate("({ data: [it] }) => [it.customdata, it.x]")
    places = vectors_of(service, job["id"])
    assert drawn[1] == pytest.approx([places[id_][0] for id_ in drawn[0]], abs=1e-5)
    page.get_by_text("Choose the labels").press("Enter")
    choose_file(picker(page, "Labels"), "labels.csv", LABELS)
    expect(page.locator(".legend li")).to_have_count(5)


@pytest.mark.slow
def test_a_large_map_is_a_sample_until_it_is_zoomed(service, visit):
    job = service.submit(service.upload(community_graph(25_000, degree=4)[0]), **QUICK)
    page = visit(service, f"/#/jobs/{job}")
    shows(page, "A random sample of 20,000 of the 25,000 nodes", "sample")
    for _ in range(3):
        page.get_by_role("application").press("+")
    shows(page, re.compile(r"All [\d,]+ nodes in view, of 25,000"))
