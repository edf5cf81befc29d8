import pickle

import faiss
import numpy as np
import pytest

from gpu_core.data.datasets import Interactions, Triples
from gpu_core.engine.tables import HostTable
from gpu_core.job.index.fit import add_indexes
from gpu_core.job.load import load
from gpu_core.job.plan import plan
from gpu_core.job.spec import TrainingSpec
from gpu_core.results import scan
from gpu_core.results.artifacts import Export
from gpu_core.results.choice import Choice
from gpu_core.results.files import MemoryFiles
from gpu_core.results.links import link_files
from gpu_core.results.model import Model
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import InputError, SpecError
from gpu_core.tasks.knowledge.score import TripleScorer
from gpu_core.tasks.nodes.score import EdgeScorer
from gpu_core.tasks.propagation.cleora.score import CleoraScorer
from gpu_core.tasks.recommend.score import AlsScorer
from graphkiln import Embeddings
from tests.gpu_core.graphs import names, random_graph

ITEMS, USERS, SEEN, DIM = 4000, 600, 5, 14
ASKED = range(0, USERS, 15)
RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.normal(size=(40, DIM))


def clustered(count):
    """Vectors of very different lengths."""
    points = CENTRES[RANDOM.integers(len(CENTRES), size=count)] + RANDOM.normal(
        0, 0.5, (count, DIM)
    )
    return (points * RANDOM.lognormal(0, 0.3, (count, 1))).astype(np.float32)


VECTORS, USER_VECTORS = clustered(ITEMS), clustered(USERS)
VECTORS[7] = 0  # untrained
SCORES = USER_VECTORS.astype(np.float64) @ VECTORS.T
HISTORIES = np.sort(np.argsort(-SCORES)[:, : 2 * SEEN : 2]).astype(np.int32)


def indexed(name, scorer, dataset, params=None, **others):
    tables = {"embeddings": (names(ITEMS), {"vector": VECTORS}), **others}
    exports = [
        Export(stem, ids, {column: HostTable.of(it) for column, it in columns.items()})
        for stem, (ids, columns) in tables.items()
    ]
    spec = TrainingSpec(model=name).model_dump(mode="json")
    manifest = {"spec": spec | {"params": params or {}}, "untrained": []}
    model = Model(manifest, MemoryFiles(exports, link_files(dataset)), scorer, dataset)
    manifest["metrics"] = add_indexes(model, pytest.fail)
    return model


def embeddings(model):
    """Without the record of a job, which these tests do not need."""
    wrapped = Embeddings.__new__(Embeddings)
    wrapped._model = model
    return wrapped


@pytest.fixture(scope="module")
def shop():
    offsets = np.arange(USERS + 1) * SEEN
    dataset = Interactions(names(ITEMS), names(USERS), offsets, HISTORIES.ravel(), None)
    return indexed("als", AlsScorer, dataset, users=(names(USERS), {"vector": USER_VECTORS}))


@pytest.fixture
def scanned(monkeypatch):
    """The queries that were not answered from an index."""
    searches, original = [], Choice._scan
    monkeypatch.setattr(Choice, "_scan", lambda it, new: searches.extend(new) or original(it, new))
    return searches


def recall(exact, found):
    pairs = [
        ({it.id for it in a.items}, {it.id for it in b.items})
        for a, b in zip(exact, found, strict=True)
    ]
    assert all(len(right) == len(given) for right, given in pairs)
    return sum(len(right & given) for right, given in pairs) / sum(len(it) for it, _ in pairs)


@pytest.mark.parametrize(
    ("options", "uses_index"),
    [
        ({}, True),
        ({"exclude_seen": False}, True),
        ({"k": 100}, True),
        ({"prefix": "n1"}, True),
        ({"candidates": [f"n{row}" for row in range(1, ITEMS, 3)]}, True),
        ({"candidates": [f"n{row}" for row in range(20)]}, False),
        ({"prefix": "n399"}, False),
        ({"k": 2000}, False),
    ],
)
def test_an_index_lists_nearly_the_best_that_are_allowed(shop, scanned, options, uses_index):
    queries = [{"user": f"n{user}"} for user in ASKED]
    answers = embeddings(shop).recommend(queries, **options)
    assert len(scanned) == (0 if uses_index else len(queries))
    ids = np.array(names(ITEMS).to_pylist())
    allowed = np.char.startswith(ids, options.get("prefix", "")) & (ids != "n7")
    allowed &= np.isin(ids, options.get("candidates", ids))
    hits = []
    for user, answer in zip(ASKED, answers, strict=True):
        scores = np.where(allowed, SCORES[user], -np.inf)
        if options.get("exclude_seen", True):
            scores[HISTORIES[user]] = -np.inf
        rows = [int(it.id[1:]) for it in answer.items]
        assert len(set(rows)) == min(options.get("k", 10), np.isfinite(scores).sum())
        assert [it.score for it in answer.items] == pytest.approx(scores[rows], abs=1e-3)
        assert [it.known for it in answer.items] == np.isin(rows, HISTORIES[user]).tolist()
        hits += np.isin(np.argsort(-scores)[: len(rows)], rows).tolist()
    assert np.mean(hits) >= (0.95 if uses_index else 1)


def test_the_effort_is_small_and_the_recall_is_that_of_real_queries(shop, scanned):
    assert shop.index_of(shop.scorer).rows_read(16) < ITEMS / 4
    queries = [{"user": f"n{user}"} for user in range(USERS)]
    exact = embeddings(shop).recommend(queries, exact=True)
    assert len(scanned) == USERS
    found = recall(exact, embeddings(shop).recommend(queries))
    assert shop.metrics["index_recall_at_10"] == pytest.approx(found, abs=0.01)
    assert 0.95 < found < 1


def test_candidates_far_from_the_query_still_fill_the_list(shop):
    worst = np.argsort(SCORES[0])[: ITEMS // 2]
    items = embeddings(shop).recommend("n0", candidates=[f"n{row}" for row in worst if row != 7])
    assert [it.id for it in items] == [f"n{row}" for row in worst[worst != 7][:-11:-1]]


@pytest.mark.parametrize("name", ["deepwalk", "cleora", "complex", "transe", "rotate"])
def test_links_and_neighbours_of_each_kind_of_score(name, scanned):
    graph, queries = random_graph(ITEMS, 3 * ITEMS), [{"head": f"n{row}"} for row in ASKED]
    if name == "deepwalk":
        context = names(ITEMS), {"vector": clustered(ITEMS)}
        model = indexed(name, EdgeScorer, graph, {"negative_power": 0.75}, context=context)
    elif name == "cleora":
        model = indexed(name, CleoraScorer, graph)
        assert "neighbor_index.faiss" not in model.files
    else:
        triples = np.unique(RANDOM.integers((ITEMS, 2, ITEMS), size=(ITEMS, 3)), axis=0)
        dataset = Triples(names(ITEMS), names(2), triples.astype(np.int32))
        columns = dict.fromkeys(
            ["vector", "inverse_vector"], clustered(2)[:, : DIM // (1 + (name == "rotate"))]
        )
        model = indexed(name, TripleScorer, dataset, relations=(names(2), columns))
        queries = [{"tail": it["head"], "relation": "n1"} for it in queries]
    vectors, ids = embeddings(model), [f"n{row}" for row in ASKED]
    scanned.clear()
    links, near = vectors.predict(queries), vectors.neighbor_lists(ids, exclude_linked=True)
    assert not scanned
    assert recall(vectors.predict(queries, exact=True), links) > 0.93
    assert recall(vectors.neighbor_lists(ids, exclude_linked=True, exact=True), near) > 0.93
    assert min(model.metrics.values()) > 0.95


def test_a_stored_index_answers_alike_and_a_folder_without_it_scans(shop, tmp_path, scanned):
    shop.save(tmp_path)
    expected = embeddings(shop).recommend("n3")
    for model in (load(tmp_path), pickle.loads(pickle.dumps(shop))):
        assert embeddings(model).recommend("n3") == expected
    assert not scanned
    index, options = (
        faiss.read_index(str(tmp_path / "index.faiss")),
        faiss.SearchParametersIVF(nprobe=20),
    )
    assert SCORES[3].argmax() in index.search(USER_VECTORS[3:4], 5, params=options)[1]

    content = (file := tmp_path / "index.faiss").read_bytes()
    file.unlink()
    assert len(embeddings(load(tmp_path)).recommend("n3")) == 10 and scanned
    file.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r"index\.faiss is damaged"):
        embeddings(load(tmp_path)).recommend("n3")
    assert len(embeddings(load(tmp_path)).recommend("n3", exact=True)) == 10


def test_the_plan_has_room_for_an_index_and_some_models_refuse_one():
    counts = Counts(nodes=10**7, edges=10**8)
    without, within = (
        plan(TrainingSpec(model="deepwalk", dim=128, index=it), counts, "cpu")
        for it in (False, True)
    )
    assert 128 * 10**7 < within.host_bytes - without.host_bytes < 4 * 128 * 10**7
    with pytest.raises(SpecError, match="Leave it out"):
        plan(TrainingSpec(model="largevis", index=True), counts, "cpu")


def test_a_scan_on_threads_gives_the_same_scores(shop, monkeypatch):
    monkeypatch.setattr(scan, "threadpool_limits", lambda *_: None)
    monkeypatch.setattr(scan, "_Helpers", type("Helpers", (), {}))
    monkeypatch.setattr(scan, "_BYTES_A_PIECE", 100)
    scan.replace_blas_threads(7)
    for rows in (slice(13, 3001), np.arange(5, ITEMS, 7)):
        assert shop.scorer.against(USER_VECTORS[:3], rows) == pytest.approx(
            SCORES[:3, rows], abs=1e-3
        )
