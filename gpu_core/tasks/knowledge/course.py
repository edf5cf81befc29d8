"""Setting up a knowledge-graph model's run: its buckets, its steps, and where it starts from."""

import math
from functools import partial

import numpy as np

from gpu_core.data.datasets import Triples
from gpu_core.spec.spec import Spec
from gpu_core.tasks.base import Course, Site
from gpu_core.tasks.knowledge import newcomers
from gpu_core.tasks.knowledge.buckets import Buckets
from gpu_core.tasks.knowledge.recipe import Recipe
from gpu_core.tasks.knowledge.stepper import KnowledgeStepper, Lesson

_BATCHES_PER_STEP = {"cuda": 64, "cpu": 8}
_BATCHES_BETWEEN_EXCHANGES = 4
_FEWEST_STEPS = 40  # the learning rate changes between steps


def plan_course(
    spec: Spec, whole: Triples, training: Triples, recipe: Recipe, site: Site
) -> Course:
    """`training` is `whole` without what is held out."""
    sizing, assignment = site.footprint.sizing, site.assignment
    buckets, samples = Buckets(training.triples, assignment), 2 * len(training.triples)
    passes = (spec.epochs or 1) * len(whole.triples) * (1 + recipe.reciprocal) / samples
    sweeps, blocks = math.ceil(passes), sizing.partitions**2
    batches = samples * passes / sweeps / blocks / recipe.entity_contest.all_queries
    per_step = _BATCHES_BETWEEN_EXCHANGES if sizing.devices > 1 else _BATCHES_PER_STEP[sizing.kind]
    steps = math.ceil(max(batches / per_step, min(batches, _FEWEST_STEPS / sweeps / blocks)))
    lesson = Lesson(recipe, spec.optimizer, buckets, passes / sweeps, steps, spec.seed)

    entities, relations, start = np.ones(len(whole.ids)), np.ones(recipe.relations), None
    if warm := site.warm_start:
        old_relations = warm.match("relations", whole.relation_ids)
        entities, relations = warm.moving(warm.nodes), warm.moving(old_relations)
        start = partial(newcomers.start, warm.nodes, old_relations, training.triples, recipe)
    frequency = assignment.by_row(degrees_of(training) + 1) - 1  # which leaves padding negative
    fixed_columns = {
        "entity": {
            "damping": assignment.by_row(entities.astype(np.float32)),
            "frequency": (frequency / samples).astype(np.float32),
        },
        "relation": {"damping": np.resize(relations, recipe.relation_rows).astype(np.float32)},
    }

    untrained_loss = math.log(len(whole.ids) + 1) + recipe.margin
    untrained_loss += recipe.relation_weight * math.log(recipe.relation_rows)
    return Course(
        inputs={"triples": buckets.triples},
        fixed_columns=fixed_columns,
        wanted=np.ones((sizing.partitions,) * 2, bool),
        sweeps=sweeps,
        steps_per_block=steps,
        stepper=partial(KnowledgeStepper, lesson),
        hopeless_loss=10 * (untrained_loss + 1),
        regroup=True,
        start=start,
    )


def degrees_of(dataset: Triples) -> np.ndarray:
    heads, _, tails = dataset.triples.T
    return np.add(*(np.bincount(ends, minlength=len(dataset.ids)) for ends in (heads, tails)))
