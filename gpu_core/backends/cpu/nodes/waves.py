"""Skip-gram training that repeats exactly, on any number of threads.

A wave of tiles has two phases. First each occurrence of a row writes its gradient to a line of its
own. Then the rows are shared out, and each takes one step along the sum of its lines, in order.
"""

from typing import NamedTuple

import numpy as np

from gpu_core.backends.cpu import turns
from gpu_core.backends.cpu.nodes.tile import (
    Scratch,
    add_gradient,
    differentiate,
    make_scratch,
    prefetch_row,
)
from gpu_core.backends.cpu.optimizers import Rows, descend
from gpu_core.backends.cpu.threads import inlined, kernel
from gpu_core.tasks.nodes.tiles import TAILS, TILE_ROWS, Objective


class Wave(NamedTuple):
    size: int
    pieces: int
    turns: np.ndarray
    sums: np.ndarray
    occurrences: np.ndarray
    """For each line of `sums`: its row, plus `tail_shift` for the tails' table, or -1."""

    tail_shift: int
    claims: np.ndarray
    """For each such row: 0, or 1 + its first line."""


@kernel
def train_tiles(
    tiles: np.ndarray, sides: tuple[Rows, Rows], objective: Objective, rate: float, wave: Wave
) -> np.ndarray:
    """All threads call this with the same arguments. Returns the numbers of a `Tally`."""
    scratch = make_scratch(sides[0].values.shape[1])
    firsts = np.empty(len(wave.occurrences), np.int32)
    while True:
        phase, piece = turns.take(wave.turns, wave.pieces, 2 * -(-len(tiles) // wave.size))
        if phase < 0:
            return scratch.totals
        first = phase // 2 * wave.size
        count = min(wave.size, len(tiles) - first)
        if phase % 2:
            rows = _merge(wave, count * TILE_ROWS, piece, firsts)
            _apply(wave, firsts[:rows], sides, objective, np.float32(rate))
        else:
            for place in range(count * piece // wave.pieces, count * (piece + 1) // wave.pieces):
                tile, following = tiles[first + place], tiles[first + min(place + 1, count - 1)]
                differentiate(tile, first + place, sides, objective, scratch)
                _contribute(wave, place * TILE_ROWS, tile, following, sides, objective, scratch)
        turns.hand_in(wave.turns)


@inlined
def _contribute(
    wave: Wave,
    first_line: int,
    tile: np.ndarray,
    following: np.ndarray,
    sides: tuple[Rows, Rows],
    objective: Objective,
    scratch: Scratch,
) -> None:
    for side in range(2):
        rows = sides[side]
        for row in range(TAILS * side, TILE_ROWS if side else TAILS):
            prefetch_row(rows.values, following[row])
            line, factor = first_line + row, scratch.factors[row]
            wave.occurrences[line] = -1 if factor == 0 else tile[row] + side * wave.tail_shift
            if factor != 0:
                own = wave.sums[line]
                for column in range(len(own)):
                    own[column] = 0
                add_gradient(wave.sums, line, factor, row, objective, scratch)


@inlined
def _merge(wave: Wave, lines: int, piece: int, firsts: np.ndarray) -> int:
    """Sum the lines of each of the piece's rows in its first one. Lists and counts those."""
    count = 0
    for line in range(lines):
        row = wave.occurrences[line]
        # Neighbours stay together, because their claims share a cache line.
        if row < 0 or ((row >> 4) * 0x9E3779B1 & 0xFFFFFFFF) * wave.pieces >> 32 != piece:
            continue
        if wave.claims[row]:
            total, own = wave.sums[wave.claims[row] - 1], wave.sums[line]
            for column in range(len(own)):
                total[column] += own[column]
        else:
            wave.claims[row], firsts[count] = 1 + line, line
            count += 1
    return count


@inlined
def _apply(
    wave: Wave, firsts: np.ndarray, sides: tuple[Rows, Rows], objective: Objective, rate: np.float32
) -> None:
    for place, line in enumerate(firsts):
        coming = firsts[min(place + 2, len(firsts) - 1)]
        side = int(coming % TILE_ROWS >= TAILS)
        prefetch_row(wave.sums, coming)
        prefetch_row(sides[side].values, wave.occurrences[coming] - side * wave.tail_shift)
        row, side = wave.occurrences[line], int(line % TILE_ROWS >= TAILS)
        wave.claims[row] = 0
        at = row - side * wave.tail_shift
        descend(objective.optimizer, sides[side], at, wave.sums[line], objective.dim, rate)
