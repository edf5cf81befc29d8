"""Distances that sum moduli, which no matrix product gives, and their gradients.

Vectors have the shape (chunks, rows, width), and one or two parts of `part` numbers.
"""

import numpy as np

from gpu_core.devices.cpu.threads import kernel
from gpu_core.tasks.knowledge.config import TINY_SQUARE

_TINY = np.float32(TINY_SQUARE)


@kernel
def score(
    queries: np.ndarray,
    candidates: np.ndarray,
    scores: np.ndarray,
    parts: int,
    part: int,
    first: int,
    end: int,
) -> None:
    for index in range(first, end):
        chunk, row = divmod(index, queries.shape[1])
        own = queries[chunk, row]
        for column in range(candidates.shape[1]):
            other, total = candidates[chunk, column], np.float32(0)
            own_rest, other_rest = own[part:], other[part:]
            if parts == 1:
                for i in range(part):
                    total += abs(other[i] - own[i])
            else:
                for i in range(part):
                    x, y = other[i] - own[i], other_rest[i] - own_rest[i]
                    total += np.sqrt(x * x + y * y)
            scores[chunk, row, column] = -total


@kernel
def backward(
    vectors: np.ndarray,
    others: np.ndarray,
    score_grads: np.ndarray,
    gradients: np.ndarray,
    parts: int,
    part: int,
    first: int,
    end: int,
) -> None:
    for index in range(first, end):
        chunk, row = divmod(index, vectors.shape[1])
        own, out = vectors[chunk, row], gradients[chunk, row]
        own_rest, out_rest = own[part:], out[part:]
        out[:] = 0
        for column in range(others.shape[1]):
            other, grad = others[chunk, column], score_grads[chunk, row, column]
            other_rest = other[part:]
            if parts == 1:
                for i in range(part):
                    x = other[i] - own[i]
                    out[i] += grad if x > 0 else -grad if x < 0 else np.float32(0)
            else:
                for i in range(part):
                    x, y = other[i] - own[i], other_rest[i] - own_rest[i]
                    factor = grad / np.sqrt(x * x + y * y + _TINY)
                    out[i] += factor * x
                    out_rest[i] += factor * y
