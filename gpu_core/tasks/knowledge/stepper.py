"""A knowledge-graph model's step: a run of batches from one block."""

from dataclasses import dataclass
from functools import partial

from gpu_core.devices.device import Array
from gpu_core.engine.optimizers.state import learning_rate
from gpu_core.engine.stepper import DeviceArrays, LossTotals, Step
from gpu_core.ops.seeds import random_key
from gpu_core.spec.spec import OptimizerSpec
from gpu_core.tasks.knowledge.buckets import Buckets
from gpu_core.tasks.knowledge.config import KgeConfig, Side
from gpu_core.tasks.knowledge.footprint import EntityColumns
from gpu_core.tasks.knowledge.kernels import Batch, KnowledgeKernels, Table, Values, open_kernels


@dataclass(frozen=True)
class StepConfig:
    config: KgeConfig
    optimizer: OptimizerSpec
    buckets: Buckets
    share: float
    """Of a block's samples that one sweep trains."""

    steps_per_block: int
    seed: int


class KnowledgeStepper:
    def __init__(self, steps: StepConfig, arrays: DeviceArrays) -> None:
        self._steps, self._device, self._work = steps, arrays.device, arrays.work
        self._kernels = open_kernels(arrays.device, arrays.work, steps.config)
        self._triples, (self._relations,) = arrays.inputs.triples, arrays.globals
        self._samples = 0

    def train(self, step: Step[EntityColumns[Array]]) -> None:
        steps, shape = self._steps, self._steps.config.entity_scores
        table = steps.buckets.of_block(*step.strips)
        block_size = int(table[-1, 0])
        if not block_size:
            return
        # Equal batches, since adaptive optimizers would take a full step on a small remainder.
        wanted = max(1, round(block_size * steps.share))
        batches = -(-wanted // shape.all_queries)
        chunks = -(-wanted // (batches * shape.queries))
        queries = -(-wanted // (batches * chunks))
        first, end = (batches * (step.index + i) // steps.steps_per_block for i in (0, 1))

        self._device.compute.copy(self._work.buckets, table)
        refresh_candidates(self._kernels, steps.config, step.tails, self._relations)
        order_key = random_key(steps.seed, step.sweep, *step.block, 0)
        rate = learning_rate(steps.optimizer, sum(step.span) / 2)
        position, key = first * chunks * queries, step.key + first
        one_partition = step.heads is step.tails
        batch = Batch(chunks, queries, position, block_size, order_key, key, one_partition)
        tables = (step.heads, step.tails, self._relations)
        self._kernels.run_batches(
            lambda own: train_batch(self._kernels, steps.config, own, self._triples, *tables, rate),
            batch,
            end - first,
        )
        self._samples += batch.size * (end - first)

    def totals(self) -> LossTotals:
        return LossTotals(
            self._samples, float(self._device.read(self._work.loss)[0]), self._samples
        )


def refresh_candidates(
    kernels: KnowledgeKernels, config: KgeConfig, tails: Table, relations: Table
) -> None:
    """Where all rows are candidates, only `update` keeps them current between calls to this."""
    if not config.sampled:
        kernels.take_candidates("entity", tails.values, config.slot_rows, gather=False)
    if config.relation_weight:
        kernels.take_candidates("relation", relations.values, config.relation_rows, gather=False)


def train_batch(
    kernels: KnowledgeKernels,
    config: KgeConfig,
    batch: Batch,
    triples: Array,
    heads: Table,
    tails: Table,
    relations: Table,
    rate: float,
) -> None:
    values = Values(heads.values, tails.values, relations.values)
    kernels.draw(batch, triples, tails.extra)
    if config.sampled:
        count = batch.chunks * config.entity_scores.candidates
        kernels.take_candidates("entity", tails.values, count, gather=True)
    kernels.make_queries(batch, values)
    unchunked = Batch(1, batch.size)

    def term(side: Side, shape: Batch) -> None:
        if config.terms[side].weight:
            kernels.score(side, shape)
            kernels.loss_and_grad(side, shape)
            kernels.backward(side, shape)

    kernels.concurrently(partial(term, "entity", batch), partial(term, "relation", unchunked))
    kernels.backward_samples(batch, values)
    relation_rate = rate * config.relation_rate
    kernels.concurrently(
        partial(kernels.update, "entity", batch, heads, tails, rate),
        partial(kernels.update, "relation", unchunked, relations, relations, relation_rate),
    )
