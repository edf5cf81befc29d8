"""Node classification, as the DeepWalk paper measures it.

One logistic regression for each label on unit vectors. A test node is given as many labels as it
really has. Scores are the mean over two fixed splits, unless the job gives its own.
"""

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
from gpu_core.tasks.labels import labelled_among, only, split, warn_of_unmatched, with_label_ids

_SPLITS = 2
_FOLDS, _GROUPS = 4, 32
_RIDGE, _MOST_RIDGE_LABELS = 0.4, 128
_STRENGTH = 10
_MOST_FITTED_EXACTLY, _FEWEST_SAMPLED, _MOST_SAMPLED = 8192, 2048, 8192
_STRAY_LABELS = 0.01  # for each node, up to which a node still counts as having one label
_SCORES_AT_ONCE = 2**22
_MOST_THREADS, _SCORES_OF_A_THREAD = 16, 2**18
_NUMBERS_AT_ONCE = 2**19

_TOLERANCE = 0.01  # on the gradient's length, which bounds the distance to the best weights
_MOST_STEPS = 100
_INEXACTNESS = 0.1


def classify(
    vertex: HostTable, ids: pa.Array, labels: Labels, train_share: float, tuned: bool, warn: Warn
) -> dict[str, float]:
    """A `tuned` job has seen `training_labels`, so only the first split's test part is unseen."""
    features, truth = _examples(vertex, ids, labels, _usable(ids, labels, train_share, warn))
    results = []
    for number in range(1 if tuned else _SPLITS):
        train, test = split(len(features), train_share, number)
        results.append(_f1(_counts(features, truth, train, test, 1, _MOST_THREADS)[0]))
    return {name: float(np.mean([each[name] for each in results])) for name in results[0]}


def fit_classifier(vertex: HostTable, ids: pa.Array, labels: Labels, warn: Warn) -> Classifier:
    """Learns from all the `labels`."""
    labels = only(labels, _usable(ids, labels, 1, warn))
    features, truth = _examples(vertex, ids, labels, np.arange(len(labels.ids)))
    fit = _fit if len(features) <= _MOST_FITTED_EXACTLY else _fit_to_samples
    weights = fit(features, truth.tocsc(), _MOST_THREADS).T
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
    # Small fits hold the interpreter, unless each has all the labels.
    side_by_side = (count + truth.shape[1]) * vertex.dim < _NUMBERS_AT_ONCE

    def count_folds(first: int, end: int) -> Any:
        threads, everyone = 1 if side_by_side else _MOST_THREADS, np.arange(count)
        return sum(
            _counts(features, truth, np.delete(everyone, test), test, groups, threads)
            for test in tests[first:end]
        )

    counts = np.sum(in_parallel(count_folds, len(tests), THREADS if side_by_side else 1), axis=0)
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
    features: np.ndarray, truth: Any, train: np.ndarray, test: np.ndarray, groups: int, threads: int
) -> np.ndarray:
    model = _fit(features[train], truth[train].tocsc(), threads)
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


def _fit(features: np.ndarray, truth: Any, threads: int) -> np.ndarray:
    """A column of weights for each label, with the intercept last."""
    confine_blas()
    weights = np.zeros((truth.shape[1], features.shape[1]), np.float32)
    weights[:, -1] = -np.inf  # for the labels that no node has, which are never given
    present = np.flatnonzero(np.diff(truth.indptr))
    at_once = max(1, _SCORES_OF_A_THREAD // max(features.shape))

    def fit_labels(first: int, end: int) -> None:
        for start in range(first, end, at_once):
            labels = present[start : min(start + at_once, end)]
            weights[labels] = fit_logistic(features, truth[:, labels].toarray().T, _STRENGTH)

    in_parallel(fit_labels, len(present), min(THREADS, threads))
    return weights.T


def _fit_to_samples(features: np.ndarray, truth: Any, threads: int) -> np.ndarray:
    """As `_fit`, but each label sees a weighted sample of the nodes with it and of the others.

    A first fit to uniform samples finds the nodes that are hard to tell, which the second samples
    favour (Fithian and Hastie 2014). The loss ends within about 1% of its least.
    """
    confine_blas()
    # Generated labels may themselves be the draws of a plain seed.
    draws = np.random.default_rng(random_key(0, 1)).random(len(features), np.float32)

    def fit_label(label: int) -> np.ndarray:
        has = np.zeros(len(features), bool)
        has[truth.indices[truth.indptr[label] : truth.indptr[label + 1]]] = True
        wanted = np.clip(2 * has.sum(), _FEWEST_SAMPLED, _MOST_SAMPLED)

        def fit_sample(errors: np.ndarray, start: np.ndarray | None) -> np.ndarray:
            rates = np.empty(len(features), np.float32)
            for side in (has, ~has):
                own = errors[side] + 1e-9
                shares = own / own.sum() + 0.25 / max(len(own), 1)
                rates[side] = np.minimum(wanted * shares, 1) if len(own) > wanted else 1
            rows = np.flatnonzero(draws < rates)
            return fit_logistic(features[rows], has[None, rows], _STRENGTH / rates[rows], start, 1)

        rough = fit_sample(np.zeros(len(features), np.float32), None)
        return fit_sample(np.abs((1 + np.tanh(features @ rough[0] / 2)) / 2 - has), rough)[0]

    pieces = min(THREADS, threads)
    fitted = in_parallel(lambda *span: list(map(fit_label, range(*span))), truth.shape[1], pieces)
    return np.concatenate(fitted).T


def _top(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """scores[nodes, labels], counts[nodes, 1] -> whether each label is among its node's best."""
    given = np.zeros(scores.shape, bool)
    np.put_along_axis(given, np.argsort(-scores, axis=1), np.arange(scores.shape[1]) < counts, 1)
    return given


def fit_logistic(
    features: np.ndarray,
    truth: np.ndarray,
    strength: float | np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float = _TOLERANCE,
) -> np.ndarray:
    """A row of weights w for each row of `truth`, which minimises |w|^2 / 2 + strength * loss.

    All labels are fitted at once, so that every pass is a matrix product. Each example may have a
    `strength` of its own.
    """
    weights = (
        np.zeros((len(truth), features.shape[1]), np.float32) if start is None else start.copy()
    )
    unfinished = np.arange(len(truth))
    for _ in range(_MOST_STEPS):
        chances = (1 + np.tanh(weights[unfinished] @ features.T / 2)) / 2
        gradient = weights[unfinished] + (strength * (chances - truth[unfinished])) @ features
        steep = np.linalg.norm(gradient, axis=1) > tolerance
        if not steep.any():
            break
        unfinished, chances = unfinished[steep], chances[steep]
        step = _newton_step(features, strength * chances * (1 - chances), gradient[steep])
        # Shortened like this, a step always lowers the loss (Sun and Tran-Dinh 2019).
        reach = np.abs(step @ features.T).max(axis=1, keepdims=True) + 1e-6
        weights[unfinished] -= step * (np.log1p(reach) / reach)
    return weights


def _newton_step(features: np.ndarray, curvatures: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The Newton step for each row of `gradient`, by conjugate gradients."""
    step, residual, direction = np.zeros_like(gradient), gradient, gradient
    squares = np.vecdot(gradient, gradient)[:, None]
    enough = _INEXACTNESS**2 * squares
    for _ in range(features.shape[1]):
        if not (moving := squares > enough).any():
            break
        bent = direction + (curvatures * (direction @ features.T)) @ features
        length = moving * squares / (np.vecdot(direction, bent)[:, None] + 1e-30)
        step, residual = step + length * direction, residual - length * bent
        earlier, squares = squares, np.vecdot(residual, residual)[:, None]
        direction = moving * (residual + squares / (earlier + 1e-30) * direction)
    return step
