"""Lock-free skip-gram training: a thread adds each of its tiles' changes straight to the tables."""

import numpy as np

from gpu_core.backends.cpu.optimizers import Rows, descend
from gpu_core.backends.cpu.threads import inlined, kernel
from gpu_core.backends.cpu.tile import (
    Scratch,
    add_gradient,
    differentiate,
    factor_of,
    make_scratch,
    prefetch_row,
)
from gpu_core.optimizers import SGD
from gpu_core.tasks.nodes.tiles import TAILS, TILE_ROWS, Objective


@kernel
def train_tiles(
    tiles: np.ndarray,
    sides: tuple[Rows, Rows],
    objective: Objective,
    rate: float,
    first_tile: int,
    end_tile: int,
) -> np.ndarray:
    """Returns the numbers of a `Tally`."""
    scratch = make_scratch(sides[0].values.shape[1])
    for index in range(first_tile, end_tile):
        tile, following = tiles[index], tiles[min(index + 1, end_tile - 1)]
        differentiate(tile, index, sides, objective, scratch)
        _update(tile, following, sides, objective, np.float32(rate), scratch)
    return scratch.totals


@inlined
def _update(
    tile: np.ndarray,
    following: np.ndarray,
    sides: tuple[Rows, Rows],
    objective: Objective,
    rate: np.float32,
    scratch: Scratch,
) -> None:
    for side in range(2):
        rows = sides[side]
        for row in range(TAILS * side, TILE_ROWS if side else TAILS):
            prefetch_row(rows, following[row])
            at, own_rate = (
                np.uint64(tile[row]),
                rate * factor_of(tile, row, rows, objective, scratch),
            )
            if own_rate == 0:
                continue
            if objective.optimizer == SGD:
                add_gradient(rows.values, at, -own_rate, row, objective, scratch)
            else:
                for column in range(scratch.gradient.shape[1]):
                    scratch.gradient[0, column] = 0
                add_gradient(scratch.gradient, 0, np.float32(1), row, objective, scratch)
                descend(objective.optimizer, rows, at, scratch.gradient[0], objective.dim, own_rate)
