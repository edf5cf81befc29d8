"""Node classification, as the DeepWalk paper measures it.

One logistic regression for each label on unit vectors. A test node is given as many labels as it
really has. Scores are the mean over two fixed splits.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.datasets import Labels, places_among
from gpu_core.devices.cpu.products import confine_blas
from gpu_core.devices.cpu.threads import THREADS, in_parallel
from gpu_core.engine.tables import HostTable
from gpu_core.spec.errors import EvaluationError
from gpu_core.tasks.nodes.footprint import MAX_LABELLED_NODES
from gpu_core.tasks.nodes.logistic import fit_logistic

_SPLITS = 2
_STRENGTH = 10
_SCORES_AT_ONCE = 2**22
_MOST_THREADS, _SCORES_OF_A_THREAD = 8, 2**18


def classify(
    vertex: HostTable,
    ids: pa.Array,
    labels: Labels,
    train_share: float,
    warn: Callable[[str], None],
) -> dict[str, float]:
    from scipy.sparse import csr_array  # slow to import, which jobs without labels are spared

    nodes = places_among(labels.ids, ids)
    chosen = pc.sort_indices(labels.ids).to_numpy()
    chosen = chosen[nodes[chosen] >= 0]
    if len(chosen) * train_share < 2:
        raise EvaluationError(
            f"only {len(chosen)} of the {len(nodes)} labelled nodes are in the graph, too few to "
            "learn from. The first column of the labels must hold the graph's ids"
        )
    if len(chosen) < len(nodes):
        warn(
            f"{len(nodes) - len(chosen):,} labelled nodes are not in the graph, and were left out."
        )
    if len(chosen) > MAX_LABELLED_NODES:
        warn(f"Classification used a sample of {MAX_LABELLED_NODES:,} labelled nodes.")
        chosen = np.random.default_rng(0).choice(chosen, MAX_LABELLED_NODES, replace=False)

    shape = (len(labels.ids), len(labels.label_ids))
    truth = csr_array((np.ones(len(labels.pairs), bool), labels.pairs.T), shape)[chosen]
    features = vertex.vectors(nodes[chosen])
    features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)

    results = []
    for split in range(_SPLITS):
        order = np.random.default_rng(split).permutation(len(chosen))
        train, test = np.split(order, [int(train_share * len(chosen))])
        model = _fit(features[train], truth[train].tocsc())
        counts = np.zeros((3, shape[1]))
        for part in np.array_split(test, -(-len(test) * shape[1] // _SCORES_AT_ONCE)):
            counts += _count(features[part] @ model[:-1] + model[-1], truth[part].toarray())
        del model  # before the next is made
        right, given, real = counts
        macro = np.mean(2 * right / np.maximum(given + real, 1))
        results.append((2 * right.sum() / (given + real).sum(), macro))
    micro_f1, macro_f1 = np.mean(results, axis=0).tolist()
    return {"micro_f1": micro_f1, "macro_f1": macro_f1}


def _fit(features: np.ndarray, truth: Any) -> np.ndarray:
    """A column of weights for each label, with the intercept last."""
    confine_blas()
    features = np.pad(features, ((0, 0), (0, 1)), constant_values=1)
    weights = np.zeros((truth.shape[1], features.shape[1]), np.float32)
    weights[:, -1] = -np.inf  # for the labels that no node has, which are never given
    present = np.flatnonzero(np.diff(truth.indptr))
    at_once = max(1, _SCORES_OF_A_THREAD // max(features.shape))

    def fit_labels(first: int, end: int) -> None:
        for start in range(first, end, at_once):
            labels = present[start : min(start + at_once, end)]
            weights[labels] = fit_logistic(features, truth[:, labels].toarray().T, _STRENGTH)

    in_parallel(fit_labels, len(present), min(THREADS, _MOST_THREADS))
    return weights.T


def _count(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each label: how often it was rightly given, was given, and was true."""
    given = np.zeros_like(truth)
    is_top = np.arange(truth.shape[1]) < truth.sum(axis=1, keepdims=True)
    np.put_along_axis(given, np.argsort(-scores, axis=1), is_top, axis=1)
    return np.array([(given & truth).sum(axis=0), given.sum(axis=0), truth.sum(axis=0)])
