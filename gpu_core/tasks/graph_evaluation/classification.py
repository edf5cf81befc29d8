"""Node classification, as the DeepWalk paper measures it.

One logistic regression for each label on unit vectors. A test node is given as many labels as it
really has. Scores are the mean over two fixed splits, unless the job gives its own.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.datasets import Labels, places_among
from gpu_core.devices.cpu.products import confine_blas
from gpu_core.devices.cpu.threads import THREADS, in_parallel
from gpu_core.engine.tables import HostTable
from gpu_core.ops.seeds import random_key
from gpu_core.results.classifier import Classifier
from gpu_core.spec.errors import EvaluationError, Warn
from gpu_core.tasks.graph_evaluation.footprint import MAX_LABELLED_NODES, MOST_CROSS_VALIDATED
from gpu_core.tasks.graph_evaluation.logistic import fit_logistic
from gpu_core.tasks.labels import labelled_among, only, split, warn_of_unmatched, with_label_ids

_SPLITS = 2
_FOLDS, _GROUPS = 4, 32
_RIDGE, _MOST_RIDGE_LABELS = 0.4, 128
_STRENGTH = 10
_MOST_FITTED_EXACTLY, _FEWEST_SAMPLED, _MOST_SAMPLED = 8192, 2048, 8192
_STRAY_LABELS = 0.01  # for each node, up to which a node still counts as having one label
_SCORES_AT_ONCE = 2**22
_MOST_THREADS = 16
_NUMBERS_AT_ONCE = 2**19
_TOLERANCE = 0.01

FitLabel = Callable[[np.ndarray, np.ndarray, np.ndarray], None]
"""Is given the features, whether each node has the label, and its weights to fill in."""


def classify(
    vertex: HostTable, ids: pa.Array, labels: Labels, train_share: float, tuned: bool, warn: Warn
) -> dict[str, float]:
    """A `tuned` job has seen `training_labels`, so only the first split's test part is unseen."""
    features, truth = _examples(vertex, ids, labels, _usable(ids, labels, train_share, warn))
    results = []
    for number in range(1 if tuned else _SPLITS):
        train, test = split(len(features), train_share, number)
        results.append(_f1(_counts(features, truth, train, test, 1)[0]))
    return {name: float(np.mean([each[name] for each in results])) for name in results[0]}


def fit_classifier(vertex: HostTable, ids: pa.Array, labels: Labels, warn: Warn) -> Classifier:
    """Learns from all the `labels`."""
    labels = only(labels, _usable(ids, labels, 1, warn))
    features, truth = _examples(vertex, ids, labels, np.arange(len(labels.ids)))
    # Generated labels may themselves be the draws of a plain seed.
    draws = np.random.default_rng(random_key(0, 1)).random(len(features), np.float32)
    fit = _exactly if len(features) <= _MOST_FITTED_EXACTLY else partial(_to_samples, draws)
    weights = _fit(features, truth, fit).T
    is_multilabel = len(labels.pairs) > (1 + _STRAY_LABELS) * len(labels.ids)
    return Classifier(labels.label_ids, weights, is_multilabel, [])


def score_classifier(
    classifier: Classifier, vertex: HostTable, ids: pa.Array, test: Labels, warn: Warn
) -> dict[str, float]:
    """A test label that the classifier lacks is never given."""
    names = pc.unique(pa.concat_arrays([classifier.names, test.label_ids]))
    scored, real = _examples(vertex, ids, with_label_ids(test, names), _usable(ids, test, 1, warn))
    model = np.pad(classifier.weights.T, ((0, 0), (0, len(names) - len(classifier.names))))
    model[-1, len(classifier.names) :] = -np.inf
    return _f1(_outcomes(model, scored, real, np.arange(len(scored)), 1)[0])


def training_labels(ids: pa.Array, labels: Labels, train_share: float) -> Labels:
    """The labels that the first split's classifier learns from."""
    rows = _usable(ids, labels, train_share, lambda _: None)
    return only(labels, rows[split(len(rows), train_share)[0][:MOST_CROSS_VALIDATED]])


def cross_validate(vertex: HostTable, ids: pa.Array, labels: Labels, metric: str) -> np.ndarray:
    """A score for each of some groups of the nodes, whose mean is that of all nodes.

    F1 is no mean over nodes, so these are jackknife pseudo-values.
    """
    features, truth = _examples(vertex, ids, labels, np.arange(len(labels.ids)))
    count, groups = len(features), min(_GROUPS, len(features))
    # Few nodes are divided several times, since the luck of one division would hide a gain.
    orders = [np.random.default_rng(n).permutation(count) for n in range(2 if count < 4000 else 1)]
    tests = [order[fold::_FOLDS] for order in orders for fold in range(min(_FOLDS, count))]
    trains = (np.delete(np.arange(count), test) for test in tests)
    folds = [_counts(features, truth, *fold, groups) for fold in zip(trains, tests, strict=True)]
    counts = np.sum(folds, axis=0)
    total = counts.sum(axis=0)
    without = np.array([_f1(total - own)[metric] for own in counts])
    return _f1(total)[metric] + (groups - 1) * (without.mean() - without)


class LeaveOneOut:
    """Cross-validation of a ridge regression on the commonest labels, in closed form.

    It takes milliseconds, so a job can compare several kinds of vectors without being asked.
    """

    def __init__(self, ids: pa.Array, labels: Labels) -> None:
        """All the labelled nodes are among the `ids`."""
        self.nodes = places_among(labels.ids, ids)
        truth = _truth(labels)
        commonest = np.argsort(-truth.sum(axis=0), kind="stable")[:_MOST_RIDGE_LABELS]
        self._truth = truth[:, commonest].toarray().astype(np.float32)

    def errors(self, vectors: np.ndarray) -> np.ndarray:
        """For the vectors of `nodes`: each one's squared error, in a fit to all the others."""
        confine_blas()
        features = np.pad(_unit(vectors), ((0, 0), (0, 1)), constant_values=1)
        gram = (features.T @ features).astype(np.float64) + _RIDGE * np.eye(features.shape[1])
        solved = features @ np.linalg.inv(gram).astype(np.float32)
        residuals = self._truth - features @ (solved.T @ self._truth)
        return np.vecdot(residuals, residuals) / (1 - np.vecdot(features, solved)) ** 2


def _usable(ids: pa.Array, labels: Labels, train_share: float, warn: Warn) -> np.ndarray:
    """Rows of `labels.ids`."""
    rows, labelled = labelled_among(labels, ids), len(labels.ids)
    if len(rows) * train_share < 2:
        raise EvaluationError(
            f"only {len(rows)} of the {labelled} labelled nodes are in the graph, too few to "
            "use. The first column of the labels must hold the graph's ids"
        )
    warn_of_unmatched(len(rows), labelled - len(rows), warn)
    if len(rows) > MAX_LABELLED_NODES:
        warn(f"Classification used a sample of {MAX_LABELLED_NODES:,} labelled nodes.")
        return np.random.default_rng(0).choice(rows, MAX_LABELLED_NODES, replace=False)
    return rows


def _examples(
    vertex: HostTable, ids: pa.Array, labels: Labels, rows: np.ndarray
) -> tuple[np.ndarray, Any]:
    """Unit vectors with a 1 for the intercept, [rows, dim + 1], and a sparse bool[rows, labels]."""
    nodes = places_among(labels.ids.take(rows), ids)
    features = np.empty((len(nodes), vertex.dim + 1), np.float32)

    def fill(first: int, end: int) -> None:
        features[first:end, :-1], features[first:end, -1] = _unit(vertex[nodes[first:end]]), 1

    in_parallel(fill, len(nodes), features.size // _NUMBERS_AT_ONCE)
    return features, _truth(labels)[rows]


def _truth(labels: Labels) -> Any:
    from scipy.sparse import csr_array  # slow to import, which jobs without labels are spared

    shape = (len(labels.ids), len(labels.label_ids))
    return csr_array((np.ones(len(labels.pairs), bool), labels.pairs.T), shape)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _counts(
    features: np.ndarray, truth: Any, train: np.ndarray, test: np.ndarray, groups: int
) -> np.ndarray:
    model = _fit(features[train], truth[train], _exactly)
    return _outcomes(model, features, truth, test, groups)


def _outcomes(
    model: np.ndarray, features: np.ndarray, truth: Any, test: np.ndarray, groups: int
) -> np.ndarray:
    """[groups, 3, labels]: how often each was rightly given, was given, and was true in `test`."""
    counts = np.zeros((groups, 3, truth.shape[1]))
    for part in np.array_split(test, -(-len(test) * truth.shape[1] // _SCORES_AT_ONCE)):
        real = truth[part].toarray()
        scores = features[part, :-1] @ model[:-1] + model[-1]
        given = _top(scores, real.sum(axis=1, keepdims=True))
        members = (part % groups == np.arange(groups)[:, None]).astype(np.float32)
        counts += np.stack([members @ each for each in (given & real, given, real)], axis=1)
    return counts


def _f1(counts: Any) -> dict[str, float]:
    right, given, real = counts
    return {
        "micro_f1": 2 * right.sum() / max((given + real).sum(), 1),
        "macro_f1": np.mean(2 * right / np.maximum(given + real, 1)),
    }


def _fit(features: np.ndarray, truth: Any, fit_label: FitLabel) -> np.ndarray:
    """A column of weights for each label, with the intercept last."""
    confine_blas()
    truth, weights = truth.tocsc(), np.zeros((truth.shape[1], features.shape[1]), np.float32)
    sizes, threads = np.diff(truth.indptr), min(THREADS, _MOST_THREADS, len(weights))
    weights[sizes == 0, -1] = -np.inf  # for the labels that no node has, which are never given
    labels = iter(np.flatnonzero(sizes).tolist())

    def fit_labels(*_: int) -> None:
        for label in labels:
            has = np.zeros(len(features), bool)
            has[truth.indices[truth.indptr[label] : truth.indptr[label + 1]]] = True
            fit_label(features, has, weights[label])

    in_parallel(fit_labels, threads, threads)
    return weights.T


def _exactly(features: np.ndarray, has: np.ndarray, weights: np.ndarray) -> None:
    fit_logistic(features, has, np.full(len(has), _STRENGTH, np.float32), weights, _TOLERANCE)


def _to_samples(
    draws: np.ndarray, features: np.ndarray, has: np.ndarray, weights: np.ndarray
) -> None:
    """The label sees a weighted sample of the nodes with it and of the others, by their `draws`.

    A first fit to uniform samples finds the nodes that are hard to tell, which the second samples
    favour (Fithian and Hastie 2014). The loss ends within about 1% of its least.
    """
    wanted = np.clip(2 * has.sum(), _FEWEST_SAMPLED, _MOST_SAMPLED)

    def fit_sample(errors: np.ndarray) -> None:
        rates = np.empty(len(features), np.float32)
        for side in (has, ~has):
            own = errors[side] + 1e-9
            shares = own / own.sum() + 0.25 / max(len(own), 1)
            rates[side] = np.minimum(wanted * shares, 1) if len(own) > wanted else 1
        rows = np.flatnonzero(draws < rates)
        fit_logistic(features[rows], has[rows], _STRENGTH / rates[rows], weights, 1.0)

    fit_sample(np.zeros(len(features), np.float32))
    fit_sample(np.abs((1 + np.tanh(features @ weights / 2)) / 2 - has))


def _top(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """scores[nodes, labels], counts[nodes, 1] -> whether each label is among its node's best."""
    given = np.zeros(scores.shape, bool)
    np.put_along_axis(given, np.argsort(-scores, axis=1), np.arange(scores.shape[1]) < counts, 1)
    return given
