"""Runs the page on typed graphs as it is printed, on made-up tables of papers in two fields."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from tests.docs.pages import Reader


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    """Each type is numbered from 0, and a node's field is its number modulo 2."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for type_, count, each in (("author", 40, 3), ("term", 30, 3), ("venue", 6, 1)):
        papers = np.repeat(np.arange(80), each)
        others = 2 * random.integers(count // 2, size=len(papers)) + papers % 2
        rows = "".join(f"{paper}\t{other}\n" for paper, other in zip(papers, others, strict=True))
        Path(f"paper-{type_}.tsv").write_text(f"paper\t{type_}\n{rows}")
    rates = np.where(np.arange(40)[:, None] % 2 == np.arange(20) % 2, 0.6, 0.1)
    sparse.save_npz("author-features.npz", sparse.csr_array(random.poisson(rates)))
    for name, authors in (("train", range(20)), ("test", range(20, 40))):
        Path(f"{name}-labels.tsv").write_text("".join(f"author:{it}\t{it % 2}\n" for it in authors))


def test_the_examples(service):
    reader = Reader(service)
    reader.follow("typed-graphs.md", names := {})
    assert json.loads(Path("embeddings/manifest.json").read_text())["metrics"]["micro_f1"] > 0.9
    predicted = pq.read_table("embeddings/predictions.parquet").to_pylist()
    labels = {it["id"]: it["label"] for it in predicted}
    assert labels == {f"author:{it}": str(it % 2) for it in range(40)}
    assert reader.printed[1].count("venue:") == 5
    lists = pq.read_table("lists/topk.parquet").to_pylist()
    kinds = {(it["id"][:5], it["relation"], it["target"].partition(":")[0]) for it in lists}
    assert kinds == {("paper", "paper-author", "author"), ("paper", "paper-venue", "venue")}
    assert [it.id[:6] for it in names["answer"].items] == ["paper:"] * 10
