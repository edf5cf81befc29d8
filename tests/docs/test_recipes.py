"""Runs the recipes as they are printed, and compares them with what graphkiln itself answers."""

from pathlib import Path

import pytest

from graphkiln import Client
from tests.docs.pages import blocks
from tests.service.support import EDGES, QUICK

*_, FAISS, PYKEEN = blocks("results.md", "python")
AS_DISTMULT = {
    "ComplEx(": "ComplEx(entity_constrainer=None, ",
    "ComplEx": "DistMult",
    "alternating(entities": "torch.tensor(entities",
    "alternating(both": "torch.tensor(both",
}


@pytest.fixture
def embed(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Client(str(service.base_url)) as client:
        yield lambda *given, **spec: client.embed(*given, out="embeddings", progress=False, **spec)


def test_faiss_finds_the_same_neighbours(embed):
    Path("edges.csv").write_bytes(EDGES)
    vectors = embed("edges.csv", **QUICK)
    exec(FAISS, recipe := {})
    ids, scores = zip(*recipe["neighbors"]("7"), strict=True)
    assert list(ids) == [each.id for each in vectors.neighbors("7")]
    assert scores == pytest.approx([each.score for each in vectors.neighbors("7")], abs=1e-5)


@pytest.mark.parametrize(("model", "changes"), [("complex", {}), ("distmult", AS_DISTMULT)])
def test_pykeen_measures_the_same_mrr(request, model, changes):
    evaluation = pytest.importorskip("pykeen.evaluation")
    embed, code = request.getfixturevalue("embed"), PYKEEN
    rows = [
        f"e{head}\tr{step}\te{(head % 12 + step) % 12 + 12 * group}\n"
        for head in range(60)
        for step in (1, 2, 5)
        for group in range(5)
    ]
    Path("test.tsv").write_text("".join(rows[::11]))
    Path("train.tsv").write_text("".join(row for index, row in enumerate(rows) if index % 11))
    job = embed("train.tsv", model, dim=32, epochs=100, evaluate={"test": "test.tsv"})
    for old, new in changes.items():
        code = code.replace(old, new)
    exec(code, recipe := {})
    test = recipe["TriplesFactory"].from_path("test.tsv", **recipe["numbers"]).mapped_triples
    known = [recipe["training"].mapped_triples]
    results = evaluation.RankBasedEvaluator().evaluate(
        recipe["model"], test, additional_filter_triples=known, batch_size=256, use_tqdm=False
    )
    assert job.metrics["mrr"] > 0.15  # twice that of chance
    assert results.get_metric("mrr") == pytest.approx(job.metrics["mrr"], abs=1e-3)
