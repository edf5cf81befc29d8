"""Interactions as the models see them: a sparse matrix of confidences."""

import numpy as np
from scipy.sparse import csr_array

from gpu_core.data.datasets import Interactions, as_csr_array
from gpu_core.tasks.recommend.params import Confidence


def matrix_of(dataset: Interactions, confidence: Confidence = "none") -> csr_array:
    """float32[users, items], whose entries have a mean of 1. The weights' unit has no effect."""
    weights = dataset.weights
    if weights is None or confidence == "none":
        values = np.ones(len(dataset.items), np.float32)
    else:
        exact = weights / np.float64(np.median(weights[:: len(weights) // 2**20 + 1]))
        exact = np.log1p(exact, out=exact) if confidence == "log" else exact
        values = np.divide(exact, exact.mean(), out=exact).astype(np.float32)
    return as_csr_array(values, dataset.items, dataset.offsets, len(dataset.ids))
