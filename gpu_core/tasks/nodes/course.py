"""Setting up a node model's run: the samplers' tables, and how many tiles each block gets."""

import math
from functools import partial

import numpy as np

from gpu_core.engine.optimizers import state as optimizers
from gpu_core.ops.adjacency import Adjacency, renumber, strengths
from gpu_core.spec.spec import Spec
from gpu_core.tasks.base import Course, Site, random_key
from gpu_core.tasks.nodes import newcomers
from gpu_core.tasks.nodes.alias import edge_aliases, node_aliases
from gpu_core.tasks.nodes.cpu.kernels import graph_of
from gpu_core.tasks.nodes.damping import dampings, max_pull, tiles_under_way, undamped_classes
from gpu_core.tasks.nodes.stepper import Lesson, NodeStepper, Source
from gpu_core.tasks.nodes.survey import Survey, survey_fans, survey_walks
from gpu_core.tasks.nodes.tiles import SIDE, Objective, Walk

_FEWEST_SWEEPS, _MOST_SWEEPS = 3, 48
_PAIRS_PER_COPIED_ROW = 48  # training a block then outlasts the copies for the next one
_FEWEST_LAUNCHES = 50  # the learning rate changes between launches
# A CPU is bound by arithmetic on walks. Fans have few heads, which can afford more negatives each.
_NEGATIVE_GROUPS_OF_WALKS = {"cuda": 1, "cpu": 4}
_NEGATIVE_GROUPS_OF_FANS = {"cuda": 1, "cpu": 2}


def plan_course(spec: Spec, graph: Adjacency, directed: bool, pairs: float, site: Site) -> Course:
    footprint, assignment, device = site.footprint, site.assignment, site.device
    assert spec.dim is not None and spec.optimizer.name is not None
    params, partitions = spec.params, assignment.partitions
    biases = (1 / getattr(params, "p", 1), 1 / getattr(params, "q", 1))
    walk = Walk(params.window, *biases, directed)
    # Skip-gram pairs nodes both ways along a walk; LINE follows the edges' direction.
    symmetric = spec.model != "line" or not directed

    warm = site.warm_start
    start = partial(newcomers.start, warm.nodes, graph, directed) if warm else None
    graph = renumber(graph, assignment, keep_sorted=walk.biased)
    inputs = {"offsets": graph.offsets, "neighbors": graph.neighbors}
    if len(graph.weights):
        inputs["edge_aliases"] = edge_aliases(*graph)
    start_shares, visits = strengths(graph, directed)
    negatives = np.where(visits > 0, visits ** np.float32(params.negative_power), 0)
    both = node_aliases(np.concatenate([start_shares, negatives]), 2 * partitions)  # side by side
    aliases = dict(zip(("starts", "negatives"), np.split(both, 2), strict=True))
    starts = aliases["starts"]

    if partitions == 1 and symmetric:
        survey = survey_walks(graph_of(inputs), starts, walk, random_key(spec.seed))
        sources, tile_pairs = [Source(pairs / survey.pairs)], survey.pairs.item()
        negative_groups = _NEGATIVE_GROUPS_OF_WALKS[device.kind]
    else:
        survey = survey_fans(graph_of(inputs), starts, partitions, walk, random_key(spec.seed))
        sources = _fan_sources(survey, start_shares, pairs, backward=directed and symmetric)
        tile_pairs, negative_groups = SIDE, _NEGATIVE_GROUPS_OF_FANS[device.kind]
    if len(survey.visited):
        seen = np.bincount(survey.visited, minlength=assignment.rows) / len(survey.visited)
        visits = np.maximum(visits, seen, dtype=np.float32)

    tiles = np.sum([source.tiles for source in sources], axis=0)
    capacity = len(site.buffers["tiles"])
    sweeps, steps = _divide(tiles, assignment.partition_rows, capacity)
    concurrency = tiles_under_way(tiles.sum(), site)
    damping = dampings(footprint, visits, negatives, params.negatives, concurrency * tile_pairs)
    if warm:
        for factors in damping.values():
            factors *= assignment.by_row(warm.moving(warm.nodes))
    objective = Objective(
        spec.dim,
        optimizers.NAMES.index(spec.optimizer.name),
        float(params.negatives),
        float(params.weight_decay),
        max_pull(spec.optimizer),
        negative_groups,
    )
    undamped = undamped_classes(damping.values(), assignment.partition_rows)
    lesson = Lesson(walk, objective, spec.optimizer, sources, sweeps, steps, concurrency, undamped)
    return Course(
        inputs=inputs,
        fixed_columns={table: {**aliases, "damping": own} for table, own in damping.items()},
        wanted=tiles > 0,
        sweeps=sweeps,
        steps_per_block=steps,
        stepper=partial(NodeStepper, lesson),
        hopeless_loss=10 * (1 + params.negatives) * math.log(2),
        start=start,
    )


def _fan_sources(
    survey: Survey, start_shares: np.ndarray, pairs: float, backward: bool
) -> list[Source]:
    mass = start_shares.reshape(len(survey.pairs), -1).sum(axis=1, dtype=np.float64)
    shares = survey.pairs * mass[:, None]
    tiles = shares / shares.sum() * pairs / SIDE
    if backward:
        return [Source(tiles / 2, survey.pairs), Source(tiles.T / 2, survey.pairs.T, backward)]
    return [Source(tiles, survey.pairs)]


def _divide(tiles: np.ndarray, partition_rows: int, capacity: int) -> tuple[int, int]:
    """Sweeps, and steps for each block, such that a typical step is one launch."""
    blocks, total, sweeps = int(np.count_nonzero(tiles)), tiles.sum(), 1
    if len(tiles) > 1:
        affordable = total * SIDE / (blocks * partition_rows * _PAIRS_PER_COPIED_ROW)
        sweeps = int(np.clip(affordable, _FEWEST_SWEEPS, _MOST_SWEEPS))
    launches = max(total / capacity, min(_FEWEST_LAUNCHES, total))
    return sweeps, math.ceil(launches / (sweeps * blocks))
