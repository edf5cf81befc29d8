"""The training kernel against a plain float64 reference."""

from collections import defaultdict

import numpy as np
import pytest

from gpu_core.engine.optimizers import state as optimizers
from gpu_core.planning.footprint import row_width
from gpu_core.tasks.nodes.damping import undamped_classes
from gpu_core.tasks.nodes.kernels import open_kernels
from gpu_core.tasks.nodes.tiles import (
    DAMPING_CLASSES,
    MASKS,
    NEGATIVE_COUNT,
    NEGATIVES,
    SIDE,
    TAILS,
    TILE_ROWS,
    TILE_WORDS,
    Objective,
    Walk,
)
from tests.gpu_core.reference import reference_change
from tests.gpu_core.transfer import upload

TOLERANCE = {"cpu": 2e-4, "cuda": 4e-3}  # the GPU multiplies halves
ROWS, TILES, RATE = 61, 3, 0.05  # each tile has its own rows, so their order does not matter
WAVE = 9


def reference_gradients(tile, heads, tails, objective):
    """The loss, and for each distinct head, tail and negative: (table, row, gradient, factor)."""
    pairs = (tile[MASKS:, None] >> np.arange(SIDE) & 1).astype(float)
    groups = objective.negative_groups
    in_group = np.arange(NEGATIVE_COUNT) * groups // NEGATIVE_COUNT == np.c_[:SIDE] % groups
    share = objective.negatives * groups / NEGATIVE_COUNT
    weights = np.hstack([pairs, in_group * pairs.sum(axis=1, keepdims=True) * share])
    labels = np.arange(SIDE + NEGATIVE_COUNT) < SIDE

    left, right = heads["values"][tile[:TAILS]], tails["values"][tile[TAILS:MASKS]]
    scores = left @ right.T
    slopes = weights * (1 / (1 + np.exp(-scores)) - labels)
    occurrences = []
    for table, rows, own, partners, side_slopes, side_weights in (
        (heads, tile[:TAILS], left, right, slopes, weights),
        (tails, tile[TAILS:NEGATIVES], right[:SIDE], left, slopes.T[:SIDE], weights.T[:SIDE]),
        (tails, tile[NEGATIVES:MASKS], right[SIDE:], left, slopes.T[SIDE:], weights.T[SIDE:]),
    ):
        for row in set(rows):
            places = rows == row
            if (weight := side_weights[places].sum()) and table["damping"][row]:
                gradient = side_slopes[places].sum(axis=0) @ partners
                gradient += objective.weight_decay * weight * own[places][0]
                limit = min(1, objective.max_pull / abs(side_slopes[places]).sum())
                occurrences.append((table, row, gradient, table["damping"][row] * limit))
    return (weights * np.logaddexp(0, np.where(labels, -scores, scores))).sum(), occurrences


def descend(table, row, gradient, objective, rate):
    name = optimizers.NAMES[objective.optimizer]
    table["values"][row] += reference_change(name, table, row, gradient, objective.dim, rate)


def reference_step(tile, heads, tails, objective):
    """Updates the tables and returns the loss."""
    loss, occurrences = reference_gradients(tile, heads, tails, objective)
    for table, row, gradient, factor in occurrences:
        descend(table, row, gradient, objective, RATE * factor)
    return loss


def reference_wave(tiles, heads, tails, objective):
    sums = defaultdict(float)
    for tile in tiles:
        for table, row, gradient, factor in reference_gradients(tile, heads, tails, objective)[1]:
            sums[table is heads, row] += factor * gradient
    for (is_head, row), gradient in sums.items():
        descend(heads if is_head else tails, row, gradient, objective, RATE)


def make_table(rng, dim, optimizer):
    damping = rng.uniform(0.3, 1.7, ROWS * TILES).clip(max=1) * (rng.random(ROWS * TILES) > 0.1)
    columns = {"damping": damping}
    for column in optimizers.trained_columns(optimizer, row_width(dim)):
        array = columns[column.name] = rng.uniform(0.5, 2, (ROWS * TILES, *column.shape))
        if column.name in ("values", "first"):
            array[:] = rng.normal(0, dim**-0.25, array.shape)
        if array.ndim == 2:
            array[:, dim:] = 0
    return {name: array.astype(np.float32) for name, array in columns.items()}


def make_tiles(rng, count, repeats):
    tiles = np.empty((count, TILE_WORDS), np.int32)
    for index, tile in enumerate(tiles):
        tile[:TAILS] = rng.choice(ROWS, SIDE, replace=repeats)
        tile[TAILS:MASKS] = rng.choice(ROWS, SIDE + NEGATIVE_COUNT, replace=repeats)
        tile[:MASKS] += index % TILES * ROWS
        tile[:NEGATIVES][rng.random(NEGATIVES) < 0.15] = -1
        pairs = (rng.random((SIDE, SIDE)) < 0.2) & (tile[TAILS:NEGATIVES] >= 0)
        pairs &= tile[:TAILS, None] >= 0
        tile[MASKS:] = (pairs << np.arange(SIDE)).sum(axis=1)
    return tiles


def common_buffers(tables):
    graph = {"offsets": np.zeros(1, int), "neighbors": np.zeros(1, "i4")}
    undamped = undamped_classes([table["damping"] for table in tables], len(tables[0]["values"]))
    return graph | {"totals": np.zeros(3), "turns": np.zeros(2, "i4"), "undamped": undamped}


def check(device, dim, optimizer, groups=1, repeats=False, shared=False, count=TILES, wave=None):
    rng = np.random.default_rng(dim)
    objective = Objective(dim, optimizers.NAMES.index(optimizer), 3.0, 0.02, 12.0, groups)
    before = [make_table(rng, dim, optimizer) for _ in range(1 if shared else 2)]
    tiles = make_tiles(rng, count, repeats)
    expected = [{name: array.astype(float) for name, array in t.items()} for t in before]
    arrays = common_buffers(before)
    sides, loss = (expected[0], expected[-1]), None
    if wave:
        for first in range(0, count, wave):
            reference_wave(tiles[first : first + wave], *sides, objective)
        arrays["wave.sums"] = np.zeros((wave * TILE_ROWS, row_width(dim)), "f4")
        arrays["wave.claims"] = np.zeros((2, ROWS * TILES), "i4")
    else:
        loss = sum(reference_step(tile, *sides, objective) for tile in tiles)

    tables = [{name: upload(device, array) for name, array in t.items()} for t in before]
    buffers = {name: upload(device, array) for name, array in arrays.items()}
    kernels = open_kernels(device, buffers, Walk(1), objective)
    kernels.train(upload(device, tiles), tables[0], tables[-1], RATE, concurrency=wave or 2)

    for table, start, end in zip(tables, before, expected, strict=True):
        for name in table.keys() - {"damping"}:
            error = np.linalg.norm(device.read(table[name]) - end[name])
            assert error < TOLERANCE[device.kind] * np.linalg.norm(end[name] - start[name]), name
        assert not device.read(table["values"])[:, dim:].any()
        frozen = start["damping"] == 0
        np.testing.assert_array_equal(device.read(table["values"])[frozen], start["values"][frozen])
    assert kernels.tally().samples == np.bitwise_count(tiles[:, MASKS:].view("u4")).sum()
    return kernels.tally(), loss


@pytest.mark.parametrize("dim", [2, 10, 24, 100, 128, 129, 768, 4096])
def test_any_dim(device, dim):
    check(device, dim, "sgd", repeats=True)


@pytest.mark.parametrize("optimizer", optimizers.NAMES)
@pytest.mark.parametrize("dim", [10, 200])
def test_every_optimizer(device, dim, optimizer):
    check(device, dim, optimizer)


@pytest.mark.parametrize("groups", [2, 4])
def test_negative_groups(device, groups):
    check(device, 24, "sgd", groups=groups, repeats=True)


def test_one_table_as_head_and_tail(device):
    check(device, 24, "sgd", repeats=True, shared=True)


def test_every_tile_is_trained_once_in_each_call(device):
    rng = np.random.default_rng(0)
    tiles, table = make_tiles(rng, 41, True), make_table(rng, 8, "sgd")
    buffers = {name: upload(device, array) for name, array in common_buffers([table]).items()}
    table = {name: upload(device, array) for name, array in table.items()}
    kernels = open_kernels(device, buffers, Walk(1), Objective(8, 0, 3.0, 0.02, 12.0, 1))
    for concurrency in (1, 3, 7, 50):
        kernels.train(upload(device, tiles), table, table, 1e-3, concurrency)
    assert kernels.tally().samples == 4 * np.bitwise_count(tiles[:, MASKS:].view("u4")).sum()


def test_rows_of_one_damping_class_keep_their_own_dampings(device):
    rng = np.random.default_rng(0)
    tiles, table = make_tiles(rng, TILES, False), make_table(rng, 8, "sgd")

    def trained_after(others):
        moved = tiles.copy()
        moved[:, :MASKS] += others * (tiles[:, :MASKS] >= 0)
        longer = {
            name: np.concatenate([np.ones((others, *array.shape[1:]), "f4"), array])
            for name, array in table.items()
        }
        buffers = {name: upload(device, array) for name, array in common_buffers([longer]).items()}
        heads, tails = ({name: upload(device, a) for name, a in longer.items()} for _ in range(2))
        kernels = open_kernels(device, buffers, Walk(1), Objective(8, 0, 3.0, 0.02, 12.0, 1))
        kernels.train(upload(device, moved), heads, tails, RATE, 1)
        return [device.read(side["values"])[others:] for side in (heads, tails)]

    np.testing.assert_array_equal(trained_after(2 * DAMPING_CLASSES - 90), trained_after(0))


def test_a_damped_row_in_any_table_or_partition_marks_its_class():
    rows = DAMPING_CLASSES + 10
    vertex, context = np.ones((2, 2 * rows), np.float32)
    vertex[3], vertex[DAMPING_CLASSES + 5], context[rows + 7] = 0.5, 0, 0.99
    assert np.flatnonzero(~undamped_classes([vertex, context], rows)).tolist() == [3, 5, 7]


def test_loss(device):
    tally, loss = check(device, 24, "sgd", count=1)
    assert tally.loss == pytest.approx(loss, rel=2e-3)
    assert tally.loss_samples == tally.samples


@pytest.mark.parametrize("optimizer", optimizers.NAMES)
@pytest.mark.parametrize("dim", [10, 200])
def test_a_wave_moves_each_row_once_along_the_sum_of_its_gradients(device, dim, optimizer):
    check(device, dim, optimizer, repeats=True, count=13, wave=WAVE)


@pytest.mark.parametrize("dim", [40, 128])
def test_waves_on_one_table(device, dim):
    check(device, dim, "row_adagrad", repeats=True, shared=True, count=13, wave=WAVE)
