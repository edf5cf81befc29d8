from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LogisticRegression

from gpu_core.data.datasets import Labels
from gpu_core.engine.tables import HostTable
from gpu_core.job.load import load
from gpu_core.results.queries import embed as embed_nodes
from gpu_core.results.schemas import EmbedRequest
from gpu_core.tasks.graph_evaluation import classification
from gpu_core.tasks.labels import only
from tests.gpu_core.graphs import communities, community_labels, embed, names

GRAPH = communities()
LABELS = only(community_labels(), np.arange(101))


def predictions_of(job):
    return pq.read_table(job.output / "predictions.parquet").to_pandas().set_index("id")


def twins(job, *ids, graph=GRAPH):
    """New nodes of these ids, with the edges of the first nodes."""
    lists = np.split(graph.neighbors, graph.offsets[1:])
    nodes = [
        {"id": id_, "neighbors": graph.ids.take(own).to_pylist()}
        for id_, own in zip(ids, lists, strict=False)
    ]
    return list(embed_nodes(load(job.output), EmbedRequest(nodes=nodes)))


@pytest.mark.parametrize(
    "fields", [{"dim": 8, "epochs": 100}, {"model": "cleora", "dim": 8}, {"model": "largevis"}]
)
def test_every_node_gets_a_label_and_one_without_edges_the_commonest(tmp_path, fields):
    job = embed(tmp_path, "cpu", GRAPH.with_ids(names(401)), {"labels": LABELS}, **fields)[0]
    found = predictions_of(job)
    assert (list(found), list(found.index)) == (["label", "probability"], names(401).to_pylist())
    assert np.mean(found.label[101:400] == [f"n{node % 4}" for node in range(101, 400)]) > 0.95
    assert 0.7 < found.probability[:400].mean() <= 1
    assert list(found.loc["n400"]) == ["n0", pytest.approx(26 / 101)]


def test_they_come_from_all_training_labels_and_a_new_node_gets_the_same(tmp_path):
    test = only(community_labels(), np.arange(101, 400))
    test = replace(test, label_ids=test.label_ids[::-1])  # all wrong, which must not matter
    for named in ({"labels": LABELS}, {"labels": LABELS, "test_labels": test}):
        job, _, vectors = embed(tmp_path, "cpu", GRAPH, named, model="cleora", dim=8)
        peer = LogisticRegression(C=10, solver="liblinear", tol=1e-6)
        chances = [
            peer.fit(vectors[:101], np.arange(101) % 4 == label).predict_proba(vectors)[:, 1]
            for label in range(4)
        ]
        found = predictions_of(job)
        assert list(found.label) == [f"n{label}" for label in np.argmax(chances, axis=0)]
        expected = np.max(chances, axis=0) / np.sum(chances, axis=0)
        np.testing.assert_allclose(found.probability, expected, atol=2e-3)
    for node, twin in enumerate(twins(job, "x", "y")):
        assert [twin.label, twin.probability] == pytest.approx(list(found.iloc[node]), abs=1e-5)
        assert twin.labels is None


def test_nodes_with_several_labels_get_all_that_are_likely(tmp_path):
    pairs = np.array([(node, tag) for node in range(200) for tag in (node % 4, 4 + node % 2)])
    named = {"labels": Labels(names(200), names(6), pairs.astype(np.int32))}
    job = embed(tmp_path, "cpu", GRAPH, named, model="cleora", dim=8)[0]
    found = predictions_of(job)
    expected = [[f"n{node % 4}", f"n{4 + node % 2}"] for node in range(400)]
    assert sum(list(own) == true for own, true in zip(found.labels, expected, strict=True)) > 380
    assert found.probability.mean() > 0.9
    assert [each.labels for each in twins(job, "x", "y")] == expected[:2]


def test_only_the_labelled_types_get_a_label(tmp_path):
    ids = [f"{'author' if node < 300 else 'paper'}:{node}" for node in range(400)]
    graph = replace(GRAPH, ids=pa.array(ids, pa.large_string()))
    named = {"labels": replace(LABELS, ids=graph.ids[:101])}
    job = embed(tmp_path, "cpu", graph, named, model="cleora", dim=8)[0]
    assert list(predictions_of(job).index) == ids[:300]
    found = twins(job, "author:new", "paper:new", "new", graph=graph)
    assert [each.label for each in found] == ["n0", None, "n2"]


def test_outputs_can_leave_them_out(tmp_path):
    outputs = ["embeddings.parquet", "embeddings.npy", "messages.parquet"]
    fields = {"model": "cleora", "dim": 8, "outputs": outputs}
    job, outcome, _ = embed(tmp_path, "cpu", GRAPH, {"labels": LABELS}, **fields)
    assert {each.name for each in outcome.artifacts} == {*outputs, "manifest.json"}
    assert outcome.metrics["micro_f1"] > 0.9
    assert twins(job, "x")[0].label is None


@pytest.mark.parametrize("most", [2048, 8192])
def test_a_fit_to_samples_of_many_nodes_has_nearly_the_probabilities_of_the_exact_one(
    monkeypatch, most
):
    monkeypatch.setattr(classification, "_MOST_SAMPLED", most)
    random = np.random.default_rng(0)
    classes = random.choice(3, 9000, p=[0.9, 0.09, 0.01])
    vectors = (np.eye(3, 6)[classes] + random.normal(0, 0.4, (9000, 6))).astype(np.float32)
    labels = Labels(names(9000), names(3), np.c_[np.arange(9000), classes].astype(np.int32))

    def fitted():
        classifier = classification.fit_classifier(HostTable.of(vectors), labels.ids, labels, print)
        return classifier.predict(vectors)

    sampled = fitted()
    monkeypatch.setattr(classification, "_MOST_FITTED_EXACTLY", 9000)
    exact = fitted()
    assert np.mean(sampled.best == exact.best) > 0.995
    assert 0 < np.abs(sampled.probabilities - exact.probabilities).mean() < 0.005
