"""What one would use in place of `als` and `topk`. Each imports its own library."""

import time
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from gpu_core.data.datasets import Interactions
from gpu_core.job.plan import resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.tasks.recommend.matrix import matrix_of

Fitted = tuple[float, np.ndarray, np.ndarray]
"""Seconds, users and items."""

_EPOCHS, _CG_STEPS = 10, 2


def _defaults(dataset: Interactions) -> tuple[float, float]:
    params = resolve(TrainingSpec(model="als"), dataset.counts).params
    return params.unobserved_weight, params.regularization


def implicit_als(dataset: Interactions, dim: int, device: str) -> Fitted:
    """Its unseen pairs weigh 1, and it has one penalty for all: here the mean of ours.

    It takes its usual three steps of conjugate gradients.
    """
    from implicit.als import AlternatingLeastSquares

    (unobserved, regularization), matrix = _defaults(dataset), csr_matrix(matrix_of(dataset))
    cells = matrix.shape[0] * matrix.shape[1]
    penalty = regularization * (1 + matrix.nnz / cells / unobserved) * cells**0.5
    with threadpool_limits(1, "blas"):  # as it advises
        weights = {"regularization": penalty, "alpha": 1 + 1 / unobserved}
        model = AlternatingLeastSquares(
            dim, **weights, iterations=_EPOCHS, use_gpu=device == "cuda"
        )
        started = time.perf_counter()
        model.fit(matrix, show_progress=False)
        model = model.to_cpu() if device == "cuda" else model
    return time.perf_counter() - started, model.user_factors, model.item_factors


def torch_als(dataset: Interactions, dim: int, device: str = "cuda") -> Fitted:
    """The same method, for all rows at once, with sparse products. The second run is timed."""
    import torch

    (unobserved, regularization), matrix = _defaults(dataset), matrix_of(dataset)

    def solve(x: Any, others: Any, pairs: Any) -> Any:
        gram = unobserved * others.T @ others
        penalty = regularization * (pairs.crow_indices().diff() + unobserved * len(others))[:, None]

        def times(p: Any) -> Any:
            scores = torch.sparse.sampled_addmm(pairs, p, others.T, beta=0)
            return p @ gram + penalty * p + scores @ others

        direction = residual = pairs @ others - times(x)
        for _ in range(_CG_STEPS):
            product, square = times(direction), residual.square().sum(1, keepdim=True) + 1e-20
            length = square / ((direction * product).sum(1, keepdim=True) + 1e-20)
            x, residual = x + length * direction, residual - length * product
            direction = residual + residual.square().sum(1, keepdim=True) / square * direction
        return x

    for epochs in (1, _EPOCHS):
        started = time.perf_counter()
        by_user, by_item = (
            torch.sparse_csr_tensor(m.indptr, m.indices, m.data, m.shape, device=device)
            for m in (matrix, matrix.T.tocsr())
        )
        users, items = (0.1 / dim**0.5 * torch.randn(n, dim, device=device) for n in matrix.shape)
        for _ in range(epochs):
            items = solve(items, users, by_item)
            users = solve(users, items, by_user)
        users, items = users.cpu().numpy(), items.cpu().numpy()
    return time.perf_counter() - started, users, items


def torch_top_k_seconds(vectors: np.ndarray, k: int, device: str) -> float:
    """Cosines in float32, a GiB or so of them at a time, with the lists left on the host."""
    import torch

    started = time.perf_counter()
    unit = torch.nn.functional.normalize(torch.from_numpy(vectors).to(device))
    rows = max((2**30 if device == "cuda" else 2**24) // len(unit), 1)
    torch.cat([(part @ unit.T).topk(k + 1).indices for part in unit.split(rows)]).cpu()
    return time.perf_counter() - started
