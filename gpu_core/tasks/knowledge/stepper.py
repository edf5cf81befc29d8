"""A knowledge-graph model's step: a run of batches from one block."""

from dataclasses import dataclass
from functools import partial

from gpu_core.devices.device import Arrays, Device, part_of
from gpu_core.engine.optimizers.state import learning_rate
from gpu_core.spec.spec import OptimizerSpec
from gpu_core.tasks.base import Step, Tally, random_key
from gpu_core.tasks.knowledge.buckets import Buckets
from gpu_core.tasks.knowledge.kernels import Batch, KnowledgeKernels, open_kernels
from gpu_core.tasks.knowledge.recipe import Recipe, Side


@dataclass(frozen=True)
class Lesson:
    recipe: Recipe
    optimizer: OptimizerSpec
    buckets: Buckets
    share: float
    """Of a block's samples that one sweep trains."""

    steps_per_block: int
    seed: int


class KnowledgeStepper:
    def __init__(self, lesson: Lesson, device: Device, buffers: Arrays) -> None:
        self._lesson, self._device, self._buffers = lesson, device, buffers
        self._kernels = open_kernels(device, buffers, lesson.recipe)
        self._relations = part_of(buffers, "relation")
        self._samples = 0

    def train(self, step: Step) -> None:
        lesson, contest = self._lesson, self._lesson.recipe.entity_contest
        table = lesson.buckets.of_block(*step.strips)
        block_size = int(table[-1, 0])
        if not block_size:
            return
        # Equal batches, since adaptive optimizers would take a full step on a small remainder.
        wanted = max(1, round(block_size * lesson.share))
        batches = -(-wanted // contest.all_queries)
        chunks = -(-wanted // (batches * contest.queries))
        queries = -(-wanted // (batches * chunks))
        first, end = (batches * (step.index + i) // lesson.steps_per_block for i in (0, 1))

        self._device.compute.copy(self._buffers["buckets"], table)
        refresh_candidates(self._kernels, lesson.recipe, step.tails, self._relations)
        order_key = random_key(lesson.seed, step.sweep, *step.block, 0)
        rate = learning_rate(lesson.optimizer, sum(step.span) / 2)
        position, key = first * chunks * queries, step.key + first
        one_partition = step.heads is step.tails
        batch = Batch(chunks, queries, position, block_size, order_key, key, one_partition)
        tables = (step.heads, step.tails, self._relations)
        self._kernels.run_batches(
            lambda own: train_batch(self._kernels, lesson.recipe, own, *tables, rate),
            batch,
            end - first,
        )
        self._samples += batch.size * (end - first)

    def tally(self) -> Tally:
        return Tally(
            self._samples, float(self._device.read(self._buffers["loss"])[0]), self._samples
        )


def refresh_candidates(
    kernels: KnowledgeKernels, recipe: Recipe, tails: Arrays, relations: Arrays
) -> None:
    """Where all rows are candidates, only `update` keeps them current between calls to this."""
    if not recipe.sampled:
        kernels.take_candidates("entity", tails["values"], recipe.slot_rows, gather=False)
    if recipe.relation_weight:
        kernels.take_candidates("relation", relations["values"], recipe.relation_rows, gather=False)


def train_batch(
    kernels: KnowledgeKernels,
    recipe: Recipe,
    batch: Batch,
    heads: Arrays,
    tails: Arrays,
    relations: Arrays,
    rate: float,
) -> None:
    kernels.draw(batch, tails["frequency"])
    if recipe.sampled:
        count = batch.chunks * recipe.entity_contest.candidates
        kernels.take_candidates("entity", tails["values"], count, gather=True)
    kernels.make_queries(batch, heads["values"], tails["values"])
    unchunked = Batch(1, batch.size)

    def contest(side: Side, shape: Batch) -> None:
        if recipe.rules[side].weight:
            kernels.compare(side, shape)
            kernels.judge(side, shape)
            kernels.pull_back(side, shape)

    kernels.beside(partial(contest, "entity", batch), partial(contest, "relation", unchunked))
    kernels.differentiate(batch, heads["values"], tails["values"])
    relation_rate = rate * recipe.relation_rate
    kernels.beside(
        partial(kernels.update, "entity", batch, heads, tails, rate),
        partial(kernels.update, "relation", unchunked, relations, relations, relation_rate),
    )
