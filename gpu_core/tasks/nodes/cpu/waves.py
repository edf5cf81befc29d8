"""Skip-gram training that repeats exactly, on any number of threads.

A wave of tiles has two phases. First each occurrence of a row writes its gradient to a line of its
own. Then the rows are shared out, and each takes one step along the sum of its lines, in order.
"""

from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu import work_counter as turns
from gpu_core.devices.cpu.threads import inlined, kernel
from gpu_core.engine.optimizers.cpu import Rows, descend
from gpu_core.tasks.nodes.cpu.tile import (
    LANES,
    Scratch,
    add_gradient,
    differentiate,
    make_scratch,
    prefetch_row,
)
from gpu_core.tasks.nodes.tiles import TAILS, TILE_ROWS, Objective

_AHEAD = 4  # lines. Another core has usually had them last.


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
    lines = np.empty(len(wave.occurrences), np.int32)
    while True:
        phase, piece = turns.take(wave.turns, wave.pieces, 2 * -(-len(tiles) // wave.size))
        if phase < 0:
            return scratch.totals
        first = phase // 2 * wave.size
        count = min(wave.size, len(tiles) - first)
        if phase % 2:
            rows = _merge(wave, lines[: _list_lines(wave, count * TILE_ROWS, piece, lines)])
            _apply(wave, lines[:rows], sides, objective, np.float32(rate))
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
            prefetch_row(wave.sums, min(line + _AHEAD, len(wave.sums) - 1))
            wave.occurrences[line] = -1 if factor == 0 else tile[row] + side * wave.tail_shift
            if factor != 0:
                own = wave.sums[line]
                for column in range(len(own)):
                    own[column] = 0
                add_gradient(wave.sums, line, factor, row, objective, scratch)


@inlined
def _list_lines(wave: Wave, lines: int, piece: int, listed: np.ndarray) -> int:
    """Lists and counts the lines of the piece's rows."""
    count = 0
    for line in range(lines):
        row = wave.occurrences[line]
        # Neighbours stay together, because their claims share a cache line.
        owner = ((row >> 4) * 0x9E3779B1 & 0xFFFFFFFF) * wave.pieces >> 32
        listed[count] = line
        count += (row >= 0) & (owner == piece)
    return count


@inlined
def _merge(wave: Wave, lines: np.ndarray) -> int:
    """Sum each row's lines in its first one. Moves those to the front, and counts them."""
    count, sums, claims = 0, wave.sums, wave.claims[None]
    for place in range(len(lines)):
        line, coming = lines[place], lines[min(place + _AHEAD, len(lines) - 1)]
        prefetch_row(sums, coming)
        simd.prefetch(claims, 0, wave.occurrences[coming], True)
        row = wave.occurrences[line]
        first = wave.claims[row] - 1
        if first < 0:
            wave.claims[row], lines[count] = 1 + line, line
            count += 1
            continue
        for column in range(0, sums.shape[1], LANES):
            total = simd.load(sums, first, column, simd.zeros(LANES))
            own = simd.load(sums, line, column, total)
            simd.store(sums, first, column, simd.multiply_add(1, own, total))
    return count


@inlined
def _apply(
    wave: Wave, firsts: np.ndarray, sides: tuple[Rows, Rows], objective: Objective, rate: np.float32
) -> None:
    for place, line in enumerate(firsts):
        side, at = _table_row(wave, firsts[min(place + _AHEAD, len(firsts) - 1)])
        prefetch_row(sides[side].values, at)
        side, at = _table_row(wave, line)
        wave.claims[wave.occurrences[line]] = 0
        descend(objective.optimizer, sides[side], at, wave.sums[line], objective.dim, rate)


@inlined
def _table_row(wave: Wave, line: int) -> tuple[int, int]:
    """The side that a line belongs to, and its row in that side's table."""
    side = int(line % TILE_ROWS >= TAILS)
    return side, wave.occurrences[line] - side * wave.tail_shift
