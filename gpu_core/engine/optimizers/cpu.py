"""The update rules, for one row at a time. `optimizers.cuh` has the same ones."""

from typing import Any, NamedTuple

import numpy as np

from gpu_core.devices.cpu.threads import inlined
from gpu_core.engine.optimizers import state
from gpu_core.engine.optimizers.state import ADAGRAD, ADAM, MOMENTUM, ROW_ADAGRAD, SGD
from gpu_core.planning.buffers import Columns


class Rows(NamedTuple):
    """A table's columns. What the optimizer lacks is empty, so one kernel serves all."""

    values: np.ndarray
    first: np.ndarray
    second: np.ndarray
    scalar: np.ndarray
    lr_scale: np.ndarray


_FIRST = np.float32(state.FIRST_DECAY)
_SECOND = np.float32(state.SECOND_DECAY)
_EPSILON = np.float32(state.EPSILON)
_ONE = np.float32(1)


def rows_of(columns: Columns[np.ndarray, Any]) -> Rows:
    def present(column: np.ndarray | None, axes: int) -> np.ndarray:
        return np.empty((0,) * axes, np.float32) if column is None else column

    moments = (present(columns.first_moment, 2), present(columns.second_moment, 2))
    return Rows(
        columns.values, *moments, present(columns.row_state, 1), present(columns.lr_scale, 1)
    )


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
