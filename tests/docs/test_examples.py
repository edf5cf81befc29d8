"""The manual's examples keep working: each runs as it is printed, on small made-up files."""

import tarfile
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas
import pytest

from gpu_core.spec.times import DAY
from tests.docs.pages import DOCS, Reader, assert_has_fields, blocks

WITH_OWN_TESTS = {"benchmarks.md", "forgetting.md", "tutorials.md", "typed-graphs.md"}
PAGES = ["../README.md", *sorted({page.name for page in DOCS.glob("*.md")} - WITH_OWN_TESTS)]

NAMES = ["ann", "bob", "eve", "joe", "reader:1", "reader:2", *(f"book:{n}" for n in range(10))]
PAIRS = [(n, (n + step) % 16) for step in (1, 2, 5) for n in range(16)]
EDGES = [(NAMES[a], NAMES[b]) for a, b in PAIRS]
LATER = [(NAMES[n], NAMES[n + 3]) for n in range(8)]
SALES = [(a, f"poetry-{b}", 10**9 + 2 * DAY * n) for n, (a, b) in enumerate(PAIRS)]

DATASETS = {
    "ds_edges": ("edges.csv", "graph"),
    "ds_week": ("week.csv", "graph"),
    "ds_labels": ("labels.csv", "labels"),
    "ds_stock": ("stock.csv", "labels"),
    "ds_users": ("users.csv", "vectors"),
    "ds_products": ("products.csv", "vectors"),
    "ds_sales": ("sales.csv", "interactions"),
    "ds_places": ("train.tsv", "triples"),
}
JOBS = {
    "JOB": {"dataset": "ds_edges", "model": "deepwalk"},
    "KG_JOB": {"dataset": "ds_places", "model": "complex"},
    "SGC_JOB": {"dataset": "ds_edges", "model": "sgc", "features": "ds_users"},
    "SHOP_JOB": {"dataset": "ds_sales", "model": "als"},
}
ALSO_CALLED = {"job_monday": "JOB", "DATASET": "ds_edges"}


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header.split(), *rows])


def triples(pairs):
    return "".join(f"town-{a}\tin_country\tcountry-{b}\n" for a, b in pairs)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graphs = ("edges.csv", "train.csv", "monday.csv", "week.csv")
    people = [(name, 20 + n * 7 % 13, ["Lyon", "Graz"][n % 3 % 2]) for n, name in enumerate(NAMES)]
    stock = [("book:1", "in stock"), ("poetry-1", "in stock"), ("book:2", "sold out")]
    flights = [(a, "KL", 150, b) for a, b in EDGES]
    contents = {
        **dict.fromkeys(graphs, table("source target", EDGES)),
        **dict.fromkeys(["later.csv", "today.csv"], table("source target", [*LATER, ("ann", "x")])),
        "mistakes.csv": table("source target", EDGES[:2]),
        "flights.csv": table("origin airline passengers destination", flights),
        "train.tsv": triples(PAIRS),
        "valid.tsv": triples((n, n + 3) for n in range(4)),
        "test.tsv": triples((n, n + 3) for n in range(4, 8)),
        "labels.csv": table("node label", [(name, n // 8) for n, name in enumerate(NAMES)]),
        "users.csv": table("user age city", people),
        "ratings.csv": table(
            "userId movieId rating timestamp", [(u, i, 3, t) for u, i, t in SALES]
        ),
        "sales.csv": table("user item time", SALES),
        "products.csv": table("item price", [(f"poetry-{n}", 5.5 + n % 7) for n in range(16)]),
        "bots.csv": "user\n1\n",
        "stock.csv": table("item label", stock),
        "corpus.txt": "to be or not to be that is the question\n" * 3,
        "job.yaml": blocks("cli.md", "yaml")[0],
        "nodes.jsonl": '{"id": "x", "neighbors": ["ann"]}\n',
    }
    for name, text in contents.items():
        Path(name).write_text(text)
    np.save("images.npy", np.random.default_rng(0).random((30, 4, 4)))
    np.save("digits.npy", np.arange(30) % 3)
    pandas.DataFrame(SALES, columns=["who", "song", "at"]).to_parquet("plays.parquet")
    with tarfile.open("fb15k.tar.gz", "w:gz") as archive:
        archive.add("train.tsv", "train.txt")
        archive.add("test.tsv", "test.txt")
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.write("edges.csv", "edges/day=1/part-0.csv")
        archive.write("users.csv", "users/part-0.csv")


@pytest.fixture(scope="module")
def stand_in(service):
    """Makes each dataset or job that the pages take for granted, when one first names it."""
    ids = {}

    def stand_in(name):
        name = ALSO_CALLED.get(name, name)
        if name not in ids and name in DATASETS:
            file, kind = DATASETS[name]
            ids[name] = service.upload(Path(file).read_bytes(), kind=kind)
        elif name not in ids:
            spec = {key: stand_in(it) if it in DATASETS else it for key, it in JOBS[name].items()}
            ids[name] = service.finished(service.submit(**spec))["id"]
        return ids[name]

    return stand_in


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page(files, service, stand_in, page):
    names = {"graph": nx.Graph(EDGES), "images": np.load("images.npy")}
    names["digits"] = np.load("digits.npy")
    Reader(service, stand_in).follow(page, names)
    if page == "python.md":
        assert names["places"].metrics["knn_accuracy"] >= 0
        assert "sentence" in names["words"] and "ann" in names["later"]


@pytest.mark.parametrize(
    "shown", [{"score": 1}, {"items": []}, {"items": [{"name": "a"}]}, {"error": {"code": "x"}}]
)
def test_an_outdated_answer_is_noticed(shown):
    answer = {"items": [{"id": "a"}], "error": None}
    assert_has_fields(answer, {"items": [{"id": "b"}], "error": None})
    with pytest.raises(AssertionError):
        assert_has_fields(answer, shown)
