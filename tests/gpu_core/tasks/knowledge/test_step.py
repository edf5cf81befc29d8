"""One batch, against finite differences of a plain float64 loss."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from gpu_core.devices.device import part_of
from gpu_core.engine.optimizers import state as optimizers
from gpu_core.engine.partition.assignment import Assignment
from gpu_core.job.plan import declare, resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.tasks.knowledge.buckets import Buckets
from gpu_core.tasks.knowledge.cpu.triples import dropout_factors
from gpu_core.tasks.knowledge.kernels import Batch, open_kernels
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS
from gpu_core.tasks.knowledge.recipe import make_recipe
from gpu_core.tasks.knowledge.stepper import refresh_candidates, train_batch
from tests.gpu_core.reference import reference_change
from tests.gpu_core.tasks.knowledge.reference import score
from tests.gpu_core.tasks.knowledge.triples import random_triples

TOLERANCE = {"cpu": 1e-3, "cuda": 2e-2}  # the GPU multiplies bfloat16
LOSSES = ("softmax", "sampled_softmax", "self_adversarial")
VARIANTS = [
    (name, params)
    for name, model in KNOWLEDGE_MODELS.items()
    for params in ([{"norm": 1}, {"norm": 2}] if "norm" in model.params.model_fields else [{}])
]


def set_up(device, model, params, partitions=1, optimizer="sgd", dim=12, entities=11, **fields):
    """The buffers of block (0, last), with random tables."""
    rng, data = np.random.default_rng(0), random_triples(entities, 3, 4 * entities)
    params = {
        "batch_size": 14,
        "negatives": 16,
        "n3": 0.1,
        "margin": 1.5,
        "relation_rate": 1,
        **params,
    }
    spec = TrainingSpec(
        model=model, dim=dim, params=params, optimizer={"name": optimizer}, **fields
    )
    spec = resolve(spec, data.counts)
    footprint = declare(spec, data.counts, device.kind, partitions, None)
    recipe = make_recipe(spec, data.counts, footprint.sizing)
    buffers = {b.name: device.allocate(b) for b in (*footprint.device_buffers(), *footprint.inputs)}
    assignment = Assignment(np.ones(entities, int), partitions)
    buckets, groups = Buckets(data.triples, assignment), assignment.groups()
    table = buckets.of_block(groups[0], groups[-1])
    frequency = assignment.by_row(rng.uniform(1.01, 1.2, entities).astype("f4")) - 1
    frequency = frequency[-recipe.slot_rows :]

    owners = ["slot0", "slot1"][:partitions]
    contents = {"triples": buckets.triples, "buckets": table, f"{owners[-1]}.frequency": frequency}
    for owner in (*owners, "relation"):
        contents[f"{owner}.damping"] = np.ones(buffers[f"{owner}.damping"].shape, np.float32)
        for column in optimizers.trained_columns(optimizer, 8):
            shape = buffers[f"{owner}.{column.name}"].shape
            # Exact in bfloat16, and h + r - t is never 0, where a modulus has no derivative.
            array = rng.integers(-12, 12, shape) / 16 + (owner == "relation") / 32
            array = abs(array) + 1 if column.name in ("second", "scalar") else array
            if array.ndim == 2:
                array[:, recipe.relation_dim if owner == "relation" else dim :] = 0
            contents[f"{owner}.{column.name}"] = array.astype(np.float32)
    for name, array in contents.items():
        device.compute.copy(buffers[name], array)
    tables = {owner: part_of(buffers, owner) for owner in (*owners, "relation")}
    shape = (recipe.entity_contest.chunks, recipe.entity_contest.queries)
    batch = Batch(*shape, 3, int(table[-1, 0]), 5, 6, partitions == 1)
    kernels = open_kernels(device, buffers, recipe)
    return SimpleNamespace(**locals())


def reference_loss(case, values, frozen):
    """`frozen` keeps the self-adversarial weights, through which no gradient flows."""
    recipe, params, dim = case.recipe, case.spec.params, case.dim
    heads, tails = (values[owner][:, :dim] for owner in (case.owners[0], case.owners[-1]))
    relations = values["relation"][:, : recipe.relation_dim]
    keep = dropout_factors(case.batch.size, recipe.width, recipe.dropout, case.batch.key)[:, :dim]
    total = 0
    for index, (source, relation, target, inverted) in enumerate(case.samples):

        def rate(h, r, t, keep=1, inverted=inverted):
            ends = (t * keep, h) if inverted else (h, t * keep)
            return score(case.model, getattr(params, "norm", 2), ends[0], r, ends[1])

        h, r, t = heads[source], relations[relation], tails[target]
        rows, biases = (array[index // case.batch.queries] for array in (case.rows, case.biases))
        rivals = (rows >= 0) & (rows != target)
        if recipe.spare_source and case.partitions == 1:
            rivals &= rows != source
        right, wrong = rate(h, r, t, keep[index]), rate(h, r, tails[rows[rivals]], keep[index])
        if recipe.adversarial:
            weights = frozen.setdefault(index, softmax(params.temperature * wrong + biases[rivals]))
            total += np.logaddexp(0, -right - params.margin)
            total += weights @ np.logaddexp(0, wrong + params.margin)
        else:
            total += logsumexp([right, *(wrong + biases[rivals])]) - right
        if recipe.relation_weight:
            total += params.relation_weight * (logsumexp(rate(h, relations, t)) - rate(h, r, t))
        for vector in (h, t) if case.model in ("rotate", "quate") else (h, t, r):
            moduli = np.linalg.norm(vector.reshape(recipe.model.parts, -1), axis=0)
            total += params.n3 * (moduli**3).sum()
    return total


def draw(case):
    device, buffers, width = case.device, case.buffers, case.recipe.entity_contest.candidates
    case.kernels.draw(case.batch, case.tables[case.owners[-1]]["frequency"])
    case.samples = device.read(buffers["samples"])[: case.batch.size]
    case.rows, case.biases = (
        device.read(buffers[f"entity.{name}"])[: case.batch.chunks * width].reshape(-1, width)
        for name in ("occurrences", "biases")
    )


def train(case):
    """Returns the loss."""
    heads, tails = (case.tables[owner] for owner in (case.owners[0], case.owners[-1]))
    arguments = (case.kernels, case.recipe)
    refresh_candidates(*arguments, tails, case.tables["relation"])
    train_batch(*arguments, case.batch, heads, tails, case.tables["relation"], 1.0)
    return case.device.read(case.buffers["loss"])[0]


def values_of(case):
    return {o: case.device.read(table["values"]).astype(float) for o, table in case.tables.items()}


def check_gradient(case):
    """Along random directions in each table, and along the step that was taken."""
    draw(case)
    before, frozen, tolerance = values_of(case), {}, TOLERANCE[case.device.kind]
    assert train(case) == pytest.approx(reference_loss(case, before, frozen), rel=tolerance / 4)
    for owner, after in values_of(case).items():
        gradient, used = before[owner] - after, case.recipe.rules
        assert not after[:, used["relation" if owner == "relation" else "entity"].dim :].any()
        unit = gradient / np.linalg.norm(gradient)
        for direction in (unit, *case.rng.normal(size=(4, *gradient.shape)) / 3):
            ahead, behind = (
                reference_loss(case, before | {owner: before[owner] + step * direction}, frozen)
                for step in (1e-6, -1e-6)
            )
            error = (ahead - behind) / 2e-6 - (gradient * direction).sum()
            assert abs(error) < tolerance * np.linalg.norm(gradient), owner
    assert not case.device.read(case.buffers["entity.claims"]).any()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("model", "params"), VARIANTS, ids=str)
def test_every_model_with_every_loss(device, model, params, loss):
    check_gradient(set_up(device, model, params | {"loss": loss, "temperature": 0.5}))


@pytest.mark.parametrize("model", KNOWLEDGE_MODELS)
def test_derived_inverses_two_partitions_and_optional_terms(device, model):
    optional = {"dropout": 0.25, "relation_weight": 0.7}
    fields = KNOWLEDGE_MODELS[model].params.model_fields
    params = {name: value for name, value in optional.items() if name in fields}
    check_gradient(set_up(device, model, params | {"reciprocal": False}, partitions=2))


@pytest.mark.parametrize(
    ("model", "params", "dim"),
    [
        ("complex", {"relation_weight": 2, "loss": "sampled_softmax", "negatives": 70}, 270),
        ("rotate", {"norm": 1, "loss": "softmax", "batch_size": 67, "n3": 0}, 134),
        ("transe", {"norm": 2, "loss": "softmax", "n3": 0, "spare_source": True}, 136),
    ],
    ids=str,
)
def test_shapes_beyond_one_tile(device, model, params, dim):
    check_gradient(set_up(device, model, params, dim=dim, entities=75))


@pytest.mark.parametrize(
    ("model", "params"), [("complex", {"relation_weight": 2}), ("transe", {"n3": 0.2})], ids=str
)
def test_exact_sums(device, model, params):
    case = set_up(device, model, params | {"loss": "sampled_softmax"}, 2, deterministic=True)
    check_gradient(case)


@pytest.mark.parametrize("optimizer", optimizers.NAMES[1:])
@pytest.mark.parametrize("loss", LOSSES[:2])
def test_each_row_takes_one_step_of_its_optimizer(device, optimizer, loss):
    plain, case = (set_up(device, "transe", {"loss": loss}, 1, name) for name in ("sgd", optimizer))
    for owner, table in case.tables.items():
        device.compute.copy(table["values"], plain.tables[owner]["values"])
    before = values_of(plain)
    draw(plain)
    train(plain)
    train(case)
    occurring = {
        "slot0": {*plain.rows.ravel(), *plain.samples[:, 0]} - {-1},
        "relation": set(plain.samples[:, 1]),
    }
    for owner, after in values_of(plain).items():
        state = {n.split(".")[1]: a.astype(float) for n, a in case.contents.items() if owner in n}
        gradients, expected = (before[owner] - after) * case.recipe.gradient_scale, before[owner]
        for row in occurring[owner]:
            expected[row] += reference_change(optimizer, state, row, gradients[row], 12, 1.0)
        np.testing.assert_allclose(values_of(case)[owner], expected, atol=2e-4)


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_pass_draws_each_triple_of_the_block_once_each_way(device, partitions):
    case = set_up(device, "distmult", {"batch_size": 200}, partitions, entities=23)
    case.batch = case.batch._replace(queries=case.batch.block_size)
    draw(case)
    row = np.arange(23) if partitions == 1 else case.assignment.row_of_node
    rows = case.recipe.slot_rows
    expected = [
        (row[source], relation, row[target] % rows, 0)
        for h, r, t in case.data.triples
        for source, relation, target in ((h, r, t), (t, r + 3, h))
        if row[source] < rows and row[target] // rows == partitions - 1
    ]
    assert sorted(map(tuple, case.samples)) == sorted(expected)
    assert (np.diff(case.samples[:, 0]) < 0).mean() > 0.25


@pytest.mark.parametrize("loss", LOSSES[:2])
def test_biases_undo_how_often_a_candidate_is_drawn(device, loss):
    case = set_up(device, "distmult", {"loss": loss}, partitions=2)
    draw(case)
    real = case.rows >= 0
    assert set(case.rows[real]) == set(np.flatnonzero(case.frequency >= 0))
    assert np.isneginf(case.biases[~real]).all()
    expected = 1 / 2
    if loss != "softmax":
        np.testing.assert_array_equal(case.rows[:, :7].ravel(), case.samples[:, 2])
        expected = 7 * case.frequency[case.rows[real]] + 9 / (2 * case.recipe.slot_rows)
    np.testing.assert_allclose(np.exp(-case.biases[real]), expected, rtol=1e-5)


@pytest.mark.parametrize("loss", LOSSES[:2])
def test_a_run_of_batches_equals_the_same_batches_one_by_one(device, loss):
    params = {"loss": loss, "dropout": 0.25, "relation_weight": 0.7}
    single, run = (set_up(device, "complex", params, deterministic=True) for _ in range(2))

    def train_in(case, batch):
        tables = (case.tables["slot0"], case.tables["slot0"], case.tables["relation"])
        train_batch(case.kernels, case.recipe, batch, *tables, 0.02)

    for case in (single, run):
        refresh_candidates(case.kernels, case.recipe, case.tables["slot0"], case.tables["relation"])
    batches = [single.batch._replace(first=3 + n * 14, key=6 + n) for n in range(8)]
    for batch in batches:
        train_in(single, batch)
    for first, count in ((0, 6), (6, 2)):
        run.kernels.run_batches(lambda batch: train_in(run, batch), batches[first], count)
    for owner, values in values_of(run).items():
        np.testing.assert_allclose(values, values_of(single)[owner], atol=1e-5)
