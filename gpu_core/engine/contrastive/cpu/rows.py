"""Merging the gradients of a row's occurrences, and updating the row."""

import numpy as np

from gpu_core.devices.cpu.threads import kernel
from gpu_core.engine.contrastive.term import UNCLAIMED
from gpu_core.engine.optimizers.cpu import Rows, descend


@kernel
def add_rows(target: np.ndarray, rows: np.ndarray, addends: np.ndarray) -> None:
    for index in range(len(rows)):
        own, addend = target[rows[index]], addends[index]
        for i in range(len(addend)):
            own[i] += addend[i]


@kernel
def subtract_scaled(target: np.ndarray, factors: np.ndarray, vectors: np.ndarray) -> None:
    for chunk, row in np.ndindex(factors.shape):
        for i in range(vectors.shape[2]):
            target[chunk, row, i] -= factors[chunk, row] * vectors[chunk, row, i]


@kernel
def merge(occurrences: np.ndarray, claims: np.ndarray, gradients: np.ndarray) -> None:
    """Leaves only the first occurrence of each row, with the sum of all."""
    count = len(occurrences)
    for index in range(count):
        row = occurrences[index]
        if row >= 0 and claims[row] == UNCLAIMED:
            claims[row] = count - index
        elif row >= 0:
            first, own = gradients[count - claims[row]], gradients[index]
            for i in range(len(own)):
                first[i] += own[i]
            occurrences[index] = -1
    for row in occurrences:
        if row >= 0:
            claims[row] = UNCLAIMED


@kernel
def update(
    occurrences: np.ndarray,
    gradients: np.ndarray,
    heads: Rows,
    tails: Rows,
    candidates: np.ndarray,
    optimizer: int,
    dim: int,
    scale: np.float32,
    rate: np.float32,
    first: int,
    end: int,
) -> None:
    """Occurrences past the tails' rows are in `heads`. `candidates` follow their rows."""
    slot_rows = len(tails.values)
    for index in range(first, end):
        if occurrences[index] < 0:
            continue
        rows = tails if occurrences[index] < slot_rows else heads
        row, gradient = occurrences[index] % slot_rows, gradients[index]
        if rows.lr_scale[row] == 0:
            continue
        for i in range(len(gradient)):
            gradient[i] *= scale
        descend(optimizer, rows, row, gradient, dim, rate * rows.lr_scale[row])
        if index < len(candidates):
            for i in range(len(gradient)):
                candidates[index, i] = rows.values[row, i]
