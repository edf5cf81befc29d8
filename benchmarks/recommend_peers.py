"""The library `implicit`, with settings that match the defaults of `als`."""

import time
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from gpu_core.data.datasets import Interactions
from gpu_core.job.plan import resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.spec.counts import Counts
from gpu_core.tasks.recommend.factors import matrix_of


def implicit_settings(counts: Counts) -> dict[str, Any]:
    """The defaults of `als`, in `implicit`'s terms, with the `confidence` of a pair that weighs 1.

    Its unseen pairs weigh 1, and it has one penalty for all: here the mean of ours. The confidence
    goes into the matrix, since on a GPU it ignores its `alpha`.
    """
    spec = resolve(TrainingSpec(model="als"), counts).config()
    unobserved, cells = spec.params.unobserved_weight, counts.users * counts.nodes
    penalty = spec.params.regularization * (1 + counts.edges / cells / unobserved) * cells**0.5
    own = {"factors": spec.dim, "regularization": penalty, "iterations": round(spec.epochs)}
    return own | {"confidence": 1 + 1 / unobserved}


def implicit_als(
    dataset: Interactions, dim: int, device: str
) -> tuple[float, np.ndarray, np.ndarray]:
    """Seconds, users and items. It takes its usual three steps of conjugate gradients."""
    from implicit.als import AlternatingLeastSquares

    settings = implicit_settings(dataset.counts) | {"factors": dim}
    matrix = csr_matrix(matrix_of(dataset)) * np.float32(settings.pop("confidence"))
    with threadpool_limits(1, "blas"):  # as it advises
        model = AlternatingLeastSquares(**settings, use_gpu=device == "cuda")
        started = time.perf_counter()
        model.fit(matrix, show_progress=False)
        model = model.to_cpu() if device == "cuda" else model
    return time.perf_counter() - started, model.user_factors, model.item_factors
