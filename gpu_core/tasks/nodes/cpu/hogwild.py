"""Hogwild skip-gram: a thread adds each of its tiles' changes to the tables, without locks."""

import numpy as np

from gpu_core.devices.cpu import work_counter
from gpu_core.devices.cpu.threads import inlined, kernel
from gpu_core.engine.optimizers.cpu import Rows, descend
from gpu_core.engine.optimizers.state import SGD
from gpu_core.tasks.nodes.cpu.tile import (
    Scratch,
    add_gradient,
    forward_backward,
    make_scratch,
    prefetch_row,
)
from gpu_core.tasks.nodes.tiles import TAILS, TILE_ROWS, Objective

_TILES_OF_A_PIECE = 32


@kernel
def train_tiles(
    tiles: np.ndarray,
    sides: tuple[Rows, Rows],
    objective: Objective,
    rate: float,
    counter: np.ndarray,
) -> np.ndarray:
    """All threads call this with the same arguments. Returns the numbers of a `LossTotals`."""
    scratch = make_scratch(sides[0].values.shape[1])
    while True:
        phase, piece = work_counter.take(counter, -(-len(tiles) // _TILES_OF_A_PIECE), 1)
        if phase < 0:
            return scratch.totals
        end = min((piece + 1) * _TILES_OF_A_PIECE, len(tiles))
        for index in range(piece * _TILES_OF_A_PIECE, end):
            tile, following = tiles[index], tiles[min(index + 1, end - 1)]
            forward_backward(tile, index, sides, objective, scratch)
            _update(tile, following, sides, objective, np.float32(rate), scratch)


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
            prefetch_row(rows.values, following[row])
            at, own_rate = np.uint64(tile[row]), rate * scratch.factors[row]
            if own_rate == 0:
                continue
            if objective.optimizer == SGD:
                add_gradient(rows.values, at, -own_rate, row, objective, scratch)
            else:
                for column in range(scratch.gradient.shape[1]):
                    scratch.gradient[0, column] = 0
                add_gradient(scratch.gradient, 0, np.float32(1), row, objective, scratch)
                descend(objective.optimizer, rows, at, scratch.gradient[0], objective.dim, own_rate)
