"""How a query vector scores against candidates. Higher is better."""

import numpy as np

from gpu_core.tasks.knowledge.model import Comparison


def compare_pairs(how: Comparison, parts: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Row by row; a single vector is compared with every row."""
    if how == Comparison.DOT:
        return np.vecdot(left, right)
    gaps = left - right
    if how == Comparison.EUCLIDEAN:
        return -np.sqrt(np.vecdot(gaps, gaps))
    gaps = gaps.reshape(len(gaps), parts, -1)
    return -np.sqrt(np.einsum("npd,npd->nd", gaps, gaps)).sum(axis=1)


def compare_all(how: Comparison, parts: int, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A row of scores for each query."""
    if how == Comparison.DOT:
        return queries @ rows.T
    if how == Comparison.MODULI:
        return np.stack([compare_pairs(how, parts, query, rows) for query in queries])
    # In float32 this difference would lose the small distances, which are the ones wanted.
    queries, rows = queries.astype(np.float64), rows.astype(np.float64)
    squares = np.vecdot(queries, queries)[:, None] + np.vecdot(rows, rows) - 2 * queries @ rows.T
    return -np.sqrt(squares.clip(0))
