"""The update rules, for one row at a time. `optimizers.cuh` has the same ones."""

from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu.threads import inlined
from gpu_core.devices.device import Arrays
from gpu_core.engine.optimizers import state as optimizers
from gpu_core.engine.optimizers.state import ADAGRAD, ADAM, MOMENTUM, ROW_ADAGRAD, SGD


class Rows(NamedTuple):
    """A table's columns. What the optimizer lacks is empty, so one kernel serves all."""

    values: np.ndarray
    first: np.ndarray
    second: np.ndarray
    scalar: np.ndarray
    damping: np.ndarray


_FIRST = np.float32(optimizers.FIRST_DECAY)
_SECOND = np.float32(optimizers.SECOND_DECAY)
_EPSILON = np.float32(optimizers.EPSILON)
_ONE = np.float32(1)


def rows_of(columns: Arrays) -> Rows:
    matrix, vector = np.empty((0, 0), np.float32), np.empty(0, np.float32)
    first, second = columns.get("first", matrix), columns.get("second", matrix)
    return Rows(columns["values"], first, second, columns.get("scalar", vector), columns["damping"])


@inlined
def descend(
    optimizer: int, rows: Rows, row: int, gradient: np.ndarray, dim: int, rate: np.float32
) -> None:
    """Move a row against `gradient`, which is as wide as the row and zero beyond `dim`."""
    values, first, second, scalar, _ = rows
    width = values.shape[1]
    if optimizer == ROW_ADAGRAD:
        squares = np.float32(0)
        for i in range(width):
            squares += gradient[i] * gradient[i]
        total = scalar[row] + squares / np.float32(dim)
        scalar[row] = total
        rate /= np.sqrt(total) + _EPSILON
    if optimizer in (SGD, ROW_ADAGRAD):
        for i in range(width):
            values[row, i] -= rate * gradient[i]
    elif optimizer == MOMENTUM:
        for i in range(width):
            mean = _FIRST * first[row, i] + (_ONE - _FIRST) * gradient[i]
            first[row, i] = mean
            values[row, i] -= rate * mean
    elif optimizer == ADAGRAD:
        for i in range(width):
            square = second[row, i] + gradient[i] * gradient[i]
            second[row, i] = square
            values[row, i] -= rate * gradient[i] / (np.sqrt(square) + _EPSILON)
    else:
        steps = scalar[row] + _ONE
        scalar[row] = steps
        rate *= np.sqrt(_ONE - _SECOND**steps)
        if optimizer == ADAM:
            rate /= _ONE - _FIRST**steps
        for i in range(width):
            square = _SECOND * second[row, i] + (_ONE - _SECOND) * gradient[i] * gradient[i]
            second[row, i] = square
            direction = gradient[i]
            if optimizer == ADAM:
                direction = _FIRST * first[row, i] + (_ONE - _FIRST) * direction
                first[row, i] = direction
            values[row, i] -= rate * direction / (np.sqrt(square) + _EPSILON)
