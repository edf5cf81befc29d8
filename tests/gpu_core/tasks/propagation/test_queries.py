from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.job.load import load
from gpu_core.results.queries import completed, neighbor_lists, predict, score
from gpu_core.results.queries import embed as embed_nodes
from gpu_core.results.schemas import (
    EmbedRequest,
    NeighborListsRequest,
    PredictRequest,
    ScoreRequest,
)
from gpu_core.spec.errors import UnsuitableQueryError
from tests.gpu_core.graphs import embed, random_graph
from tests.gpu_core.tasks.propagation.support import matrix_of, sparse_of, table_of, word_counts

GRAPH = random_graph(30, 90, weighted=True)
NUMBERS = np.random.default_rng(0).normal(5, 2, (32, 3)).astype(np.float32)
COLORS, COUNTS = np.arange(32) % 3 - 1, word_counts(32)


def as_row(node):
    color = ["red", "blue", None][COLORS[node]]
    return {**dict(zip("abc", NUMBERS[node], strict=True)), "color": color}


FORMS = {
    "none": (None, lambda node: None),
    "matrix": (matrix_of(NUMBERS), lambda node: NUMBERS[node]),
    "sparse": (sparse_of(COUNTS), lambda n: {str(i): COUNTS[n, i] for i in COUNTS[n].nonzero()[0]}),
    "table": (table_of(NUMBERS, COLORS), as_row),
    "table as lists": (table_of(NUMBERS, COLORS), lambda node: list(as_row(node).values())),
}


def opened(tmp_path, dataset=None, **fields):
    return load(embed(tmp_path, "cpu", GRAPH, dim=6, **fields)[0].output, dataset)


def answers(results, *nodes):
    return list(embed_nodes(results, EmbedRequest(nodes=[{"id": "x", **node} for node in nodes])))


def edges_of(node):
    arcs = slice(*GRAPH.offsets[node : node + 2]) if node < 30 else slice(0)
    return {"neighbors": [f"n{n}" for n in GRAPH.neighbors[arcs]], "weights": GRAPH.weights[arcs]}


@pytest.mark.parametrize(
    ("model", "form"),
    [
        *(("sgc", form) for form in list(FORMS)[1:]),
        ("fastrp", "none"),
        ("fastrp", "table"),
        ("cleora", "none"),
    ],
)
def test_a_twin_of_a_node_gets_that_nodes_vector(tmp_path, model, form):
    features, raw = FORMS[form]
    results = opened(tmp_path, model=model, features=features)
    twins = [{**edges_of(node), "features": raw(node)} for node in range(len(results.ids))]
    found = [each.vector for each in answers(results, *twins)]
    np.testing.assert_allclose(found, results.vectors[:], atol=2e-5)


@pytest.mark.parametrize("form", ["table", "sparse"])
@pytest.mark.parametrize("share", [0, 0.4])
@pytest.mark.parametrize("layout", ["mean", "side_by_side"])
def test_a_twin_gets_that_vector_in_every_mix(tmp_path, layout, share, form):
    (features, raw), params = FORMS[form], {"hop_layout": layout, "structure_share": share}
    job = embed(tmp_path, "cpu", GRAPH, model="sgc", dim=37, features=features, params=params)[0]
    results = load(job.output)
    twins = [{**edges_of(node), "features": raw(node)} for node in range(32)]
    found = [each.vector for each in answers(results, *twins)]
    np.testing.assert_allclose(found, results.vectors[:], atol=2e-5)


def test_a_bad_node_fails_alone_and_says_why(tmp_path):
    results = opened(tmp_path, model="sgc", features=table_of(NUMBERS, COLORS))
    wrong = {
        "There is no node 'N1'": {"neighbors": ["n2", "N1"]},
        "or both": {},
        "Give 3 numbers, and then values of color": {"features": [1, 2]},
        "'b' is 'many'": {"features": {"b": "many"}},
        "no column 'A'": {"features": {"A": 1}},
        "too large": {"features": [1e300, 0, 0]},
    }
    means = dict(zip("abc", NUMBERS.mean(axis=0), strict=True))
    empty = {"a": None, "b": "", "c": float("nan"), "color": "mauve", "name": "Ann"}
    *failed, usual, blank = answers(
        results, *wrong.values(), {"features": means}, {"features": empty}
    )
    for mention, each in zip(wrong, failed, strict=True):
        assert (each.vector, mention in each.error.detail) == (None, True), each
    assert blank.vector == pytest.approx(usual.vector, abs=1e-5)
    assert (usual.warning, "no column 'name'" in blank.warning) == (None, True)
    assert "no 'mauve' in 'color'" in blank.warning


def test_a_category_of_booleans_takes_every_spelling(tmp_path):
    table = table_of(NUMBERS, COLORS)
    table = replace(table, category_values=pa.array(["true", "false"], pa.large_string()))
    nodes = [{"features": {"color": value}} for value in (True, "TRUE", 1, np.True_, False)]
    *same, other = (
        it.vector for it in answers(opened(tmp_path, model="sgc", features=table), *nodes)
    )
    assert same == [same[0]] * 4
    assert other != same[0]


def test_a_walk_model_takes_the_mean_of_the_neighbours_and_a_layout_refuses(tmp_path):
    results = opened(tmp_path, model="deepwalk", epochs=1)
    node = {"neighbors": ["n1", "n4"], "weights": [1, 3], "features": [1]}
    placed, alone = answers(results, node, {"features": [1]})
    assert placed.vector == pytest.approx([0.25, 0.75] @ results.vectors[[1, 4]], abs=1e-6)
    assert "only the neighbours" in placed.warning
    assert alone.error.code == "invalid_node"
    layout = embed(tmp_path, "cpu", GRAPH, model="largevis", epochs=1)[0]
    with pytest.raises(UnsuitableQueryError, match="cannot embed"):
        answers(load(layout.output), node)


def test_links_are_cosines_and_reach_the_nodes_that_only_the_features_have(tmp_path):
    results = opened(tmp_path, GRAPH, model="sgc", features=sparse_of(COUNTS))
    unit = results.vectors[:] / np.linalg.norm(results.vectors[:], axis=1, keepdims=True)
    cosines = {f"n{node}": value for node, value in enumerate(unit[:31] @ unit[31])}
    (near,) = neighbor_lists(results, NeighborListsRequest(ids=["n31"], k=40, exclude_linked=True))
    (likely,) = predict(results, PredictRequest(queries=[{"head": "n31"}], k=40))
    for answer in completed([near, likely]):
        assert {each.id: each.score for each in answer.items} == pytest.approx(cosines, abs=1e-5)
        assert answer.warning is None
    (scored,) = score(results, ScoreRequest(links=[{"head": "n31", "tail": "n3"}]))
    assert scored.score == pytest.approx(cosines["n3"], abs=1e-5)
