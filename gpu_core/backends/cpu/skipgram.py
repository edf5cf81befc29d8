"""Skip-gram training on tiles.

A thread copies a tile's rows, scores its terms, and adds each row's whole change to the tables
without locks. Unlike the GPU it computes only the scores that count.
"""

from typing import Any

import numpy as np

from gpu_core.backends.cpu import simd
from gpu_core.backends.cpu.optimizers import Rows, descend
from gpu_core.backends.cpu.threads import inlined, kernel
from gpu_core.optimizers import SGD
from gpu_core.tasks.nodes.tiles import (
    MASKS,
    NEGATIVE_COUNT,
    NEGATIVES,
    SIDE,
    TAILS,
    TILE_ROWS,
    Objective,
)

_LANES = 8
_BLOCK = 64  # floats of a gradient that stay in registers
_MAX_TERMS = SIDE * (SIDE + NEGATIVE_COUNT) + _LANES
_LOSS_EVERY = 16  # logarithms cost as much as the rest of a term
_ONE = np.float32(1)


@inlined
def _sigmoid(score: np.float32) -> np.float32:
    """By a polynomial and repeated squaring, because a call to exp is not vectorised."""
    x = min(max(score, np.float32(-16)), np.float32(16)) * np.float32(-1 / 32)
    power = np.float32(1 / 24) + x * np.float32(1 / 120)
    power = _ONE + x * (_ONE + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * power)))
    for _ in range(5):
        power *= power
    return _ONE / (_ONE + power)


@inlined
def _product(copies: np.ndarray, terms: np.ndarray, term: int, column: int, total: Any) -> Any:
    head = simd.load(copies, terms[0, term], column, total)
    return simd.multiply_add(head, simd.load(copies, terms[1, term], column, total), total)


@inlined
def _score(copies: np.ndarray, terms: np.ndarray, count: int, scores: np.ndarray) -> None:
    for term in range(0, count, _LANES):
        a = b = c = d = e = f = g = h = simd.zeros(_LANES)
        for column in range(0, copies.shape[1], _LANES):
            a = _product(copies, terms, term, column, a)
            b = _product(copies, terms, term + 1, column, b)
            c = _product(copies, terms, term + 2, column, c)
            d = _product(copies, terms, term + 3, column, d)
            e = _product(copies, terms, term + 4, column, e)
            f = _product(copies, terms, term + 5, column, f)
            g = _product(copies, terms, term + 6, column, g)
            h = _product(copies, terms, term + 7, column, h)
        simd.store_sums(scores, 0, term, (a, b, c, d, e, f, g, h))


@inlined
def _gradient(copies: np.ndarray, row: int, column: int, mixture: Any, zero: Any) -> Any:
    """Some columns of a row's gradient: its decay, and each partner times the term's slope."""
    partners, slopes, count, decay = mixture
    total = simd.multiply_add(decay, simd.load(copies, row, column, zero), zero)
    for i in range(count):
        partner = simd.load(copies, partners[row, i], column, zero)
        total = simd.multiply_add(slopes[row, i], partner, total)
    return total


@inlined
def _add_gradient(
    target: np.ndarray, at: int, factor: np.float32, copies: np.ndarray, row: int, mixture: Any
) -> None:
    width = copies.shape[1]
    whole = width - width % _BLOCK
    for column in range(0, whole, _BLOCK):
        block = _gradient(copies, row, column, mixture, simd.zeros(_BLOCK))
        block = simd.multiply_add(factor, block, simd.load(target, at, column, block))
        simd.store(target, at, column, block)
    for column in range(whole, width, _LANES):
        rest = _gradient(copies, row, column, mixture, simd.zeros(_LANES))
        rest = simd.multiply_add(factor, rest, simd.load(target, at, column, rest))
        simd.store(target, at, column, rest)


@inlined
def _list_terms(
    tile: np.ndarray, objective: Objective, terms: np.ndarray, weights: np.ndarray
) -> tuple[int, int]:
    """Each term's two rows and its weight. Returns the number of pairs and of terms."""
    group = NEGATIVE_COUNT // objective.negative_groups
    count = pairs = first_negative = 0
    for head in range(SIDE):
        mask = np.int64(tile[MASKS + head]) & 0xFFFFFFFF
        own_pairs = simd.count_bits(mask)
        pairs += own_pairs
        while mask:
            terms[0, count], terms[1, count] = head, TAILS + simd.lowest_bit(mask)
            weights[count] = 1
            mask &= mask - 1
            count += 1
        if own_pairs:
            weight = np.float32(own_pairs * objective.negatives / group)
            for negative in range(first_negative, first_negative + group):
                terms[0, count], terms[1, count] = head, NEGATIVES + negative
                weights[count] = weight
                count += 1
        first_negative = (first_negative + group) % NEGATIVE_COUNT
    return pairs, count


@inlined
def _loss(terms: np.ndarray, count: int, scores: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for term in range(count):
        wrongness = scores[0, term] if terms[1, term] >= NEGATIVES else -scores[0, term]
        total += weights[term] * (max(wrongness, 0) + np.log1p(np.exp(-abs(wrongness))))
    return total


@kernel
def train_tiles(
    tiles: np.ndarray,
    head_rows: Rows,
    tail_rows: Rows,
    dampings: tuple[np.ndarray, np.ndarray],
    objective: Objective,
    rate: float,
    first_tile: int,
    end_tile: int,
) -> tuple[int, float, int]:
    """Returns the pairs trained, and the loss and the pairs of the tiles that measured it."""
    width = head_rows[0].shape[1]
    copies = np.zeros((TILE_ROWS, width), np.float32)
    gradient = np.empty((1, width), np.float32)
    terms = np.zeros((2, _MAX_TERMS), np.int32)
    weights = np.empty(_MAX_TERMS, np.float32)
    scores = np.empty((1, _MAX_TERMS), np.float32)
    partners = np.empty((TILE_ROWS, SIDE + NEGATIVE_COUNT), np.int32)
    slopes = np.empty(partners.shape, np.float32)
    partner_counts = np.empty(TILE_ROWS, np.int64)
    row_weights = np.empty(TILE_ROWS, np.float32)
    scratch = (copies, gradient, terms, weights, scores, partners, slopes, partner_counts)
    sides = (head_rows, tail_rows)

    pairs, loss, loss_pairs = 0, 0.0, 0
    for index in range(first_tile, end_tile):
        tile, following = tiles[index], tiles[min(index + 1, end_tile - 1)]
        tile_pairs, count = _list_terms(tile, objective, terms, weights)
        _copy_rows(tile, sides, copies)
        _score(copies, terms, count, scores)
        pairs += tile_pairs
        if index % _LOSS_EVERY == 0:
            loss += _loss(terms, count, scores, weights)
            loss_pairs += tile_pairs
        _share_out(scratch, count, row_weights)
        _update(tile, following, sides, dampings, objective, rate, scratch, row_weights)
    return pairs, loss, loss_pairs


@inlined
def _copy_rows(tile: np.ndarray, sides: tuple[Rows, Rows], copies: np.ndarray) -> None:
    zero = simd.zeros(_LANES)
    for row in range(TILE_ROWS):
        values = sides[0][0] if row < TAILS else sides[1][0]
        at = tile[row]
        if at >= 0:
            for column in range(0, copies.shape[1], _LANES):
                simd.store(copies, row, column, simd.load(values, at, column, zero))


@inlined
def _share_out(scratch: Any, count: int, row_weights: np.ndarray) -> None:
    """Turn scores into slopes, and list each under both of its rows."""
    _, _, terms, weights, scores, partners, slopes, partner_counts = scratch
    for term in range(count):
        label = np.float32(terms[1, term] < NEGATIVES)
        scores[0, term] = weights[term] * (_sigmoid(scores[0, term]) - label)
    for row in range(TILE_ROWS):
        partner_counts[row], row_weights[row] = 0, 0
    for term in range(count):
        head, other = np.uint64(terms[0, term]), np.uint64(terms[1, term])
        for row, partner in ((head, other), (other, head)):
            place = np.uint64(partner_counts[row])
            partners[row, place], slopes[row, place] = partner, scores[0, term]
            partner_counts[row] += 1
            row_weights[row] += weights[term]


@inlined
def _repeats(tile: np.ndarray, row: int) -> int:
    """How often a head or a tail is among the tile's heads or tails."""
    if row >= NEGATIVES:
        return 1
    first, count = np.uint64(row // SIDE * SIDE), np.int32(0)
    for other in range(np.uint64(SIDE)):
        count += np.int32(tile[first + other] == tile[row])
    return count


@inlined
def _update(
    tile: np.ndarray,
    following: np.ndarray,
    sides: tuple[Rows, Rows],
    dampings: tuple[np.ndarray, np.ndarray],
    objective: Objective,
    rate: float,
    scratch: Any,
    row_weights: np.ndarray,
) -> None:
    copies, gradient, _, _, _, partners, slopes, partner_counts = scratch
    for row in range(TILE_ROWS):
        rows = sides[0] if row < TAILS else sides[1]
        if following[row] >= 0:
            for column in range(0, min(copies.shape[1], 256), 16):
                simd.prefetch(rows[0], following[row], column)
        if partner_counts[row] == 0:
            continue
        at = tile[row]
        own_rate = np.float32(rate * (dampings[0][at] if row < TAILS else dampings[1][at]))
        pull = np.float32(0)
        for i in range(partner_counts[row]):
            pull += abs(slopes[row, i])
        own_rate *= objective.max_pull / max(pull * _repeats(tile, row), objective.max_pull)
        decay = np.float32(objective.weight_decay * row_weights[row])
        mixture = (partners, slopes, partner_counts[row], decay)
        if objective.optimizer == SGD:
            _add_gradient(rows[0], at, -own_rate, copies, row, mixture)
        else:
            for column in range(copies.shape[1]):
                gradient[0, column] = 0
            _add_gradient(gradient, 0, _ONE, copies, row, mixture)
            descend(objective.optimizer, rows, at, gradient[0], objective.dim, own_rate)
