"""How a run's samples are divided: into buckets by their strips, and into steps and batches."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpu_core.devices.device import Device
from gpu_core.engine.contrastive.term import BUCKET_WORDS, MAX_BUCKETS, Batch, ScoreShape
from gpu_core.engine.optimizers.state import learning_rate
from gpu_core.engine.partition.assignment import Assignment
from gpu_core.engine.stepper import LossTotals, Step
from gpu_core.ops.seeds import random_key
from gpu_core.planning.footprint import PlanChoices
from gpu_core.spec.config import Optimizer

_BATCHES_PER_STEP = {"cuda": 64, "cpu": 8}
_BATCHES_BETWEEN_EXCHANGES = 4
_FEWEST_STEPS = 40  # the learning rate changes between steps


class Buckets:
    def __init__(self, triples: np.ndarray, assignment: Assignment) -> None:
        self._strip_rows = assignment.strip_rows
        self._strips = assignment.rows // assignment.strip_rows
        self.triples = triples
        """The triples in bucket order, with heads and tails numbered within their strips."""

        self._bounds = np.array([0, len(triples)])
        if assignment.row_of_node is not None:
            strip, within = np.divmod(assignment.row_of_node, self._strip_rows)
            keys = strip[triples[:, 0]] * self._strips + strip[triples[:, 2]]
            # The narrowest type, because NumPy has a radix sort for up to 16 bits.
            keys = keys.astype(np.min_scalar_type(self._strips**2 - 1))
            self._bounds = np.append(0, np.bincount(keys, minlength=self._strips**2).cumsum())
            self.triples = triples.take(np.argsort(keys, kind="stable"), axis=0)
            for end in (0, 2):
                self.triples[:, end] = within[self.triples[:, end]]

    def of_block(
        self, sources: np.ndarray, targets: np.ndarray, both_ways: bool = True
    ) -> np.ndarray:
        """The table that kernels read, given the strips of two partitions.

        A block has the triples from its sources to its targets, and with `both_ways` the opposite
        ones backwards.
        """
        shape = (1 + both_ways, len(sources), len(targets))
        backward, source, target = np.indices(shape).reshape(3, -1)
        ends = (sources[source], targets[target])
        bucket = np.where(backward, ends[1], ends[0]) * self._strips + np.where(backward, *ends)
        begin, sizes = self._bounds[bucket], self._bounds[bucket + 1] - self._bounds[bucket]
        rows = (source * self._strip_rows, target * self._strip_rows)
        table = np.full((MAX_BUCKETS, BUCKET_WORDS), sizes.sum())
        table[: len(bucket)] = np.stack([sizes.cumsum(), begin, *rows, backward], axis=1)
        return table


class Pacing(NamedTuple):
    sweeps: int
    share: float
    """The share of a block's samples that one sweep trains."""

    steps_per_block: int
    seed: int

    @classmethod
    def of(
        cls,
        passes: float,
        batches_per_pass: float,
        choices: PlanChoices,
        seed: int,
        fewest_steps: int = _FEWEST_STEPS,
    ) -> "Pacing":
        sweeps, blocks = math.ceil(passes), choices.partitions**2
        batches = batches_per_pass * passes / sweeps / blocks
        per_step = (
            _BATCHES_BETWEEN_EXCHANGES if choices.devices > 1 else _BATCHES_PER_STEP[choices.kind]
        )
        steps = math.ceil(max(batches / per_step, min(batches, fewest_steps / sweeps / blocks)))
        return cls(sweeps, passes / sweeps, steps, seed)

    def batches_of(self, step: Step[Any], block_size: int, shape: ScoreShape) -> tuple[Batch, int]:
        """The step's first batch, and how many it has."""
        # Equal batches, since adaptive optimizers would take a full step on a small remainder.
        wanted = max(1, round(block_size * self.share))
        batches = -(-wanted // shape.all_queries)
        chunks = -(-wanted // (batches * shape.queries))
        queries = -(-wanted // (batches * chunks))
        first, end = (batches * (step.index + i) // self.steps_per_block for i in (0, 1))
        order_key = random_key(self.seed, step.sweep, *step.block, 0)
        position, key = first * chunks * queries, step.key + first
        one_partition = step.heads is step.tails
        batch = Batch(chunks, queries, position, block_size, order_key, key, one_partition)
        return batch, end - first


class Batches(NamedTuple):
    """All batches of a run: their shape, where their samples are, and how they are trained."""

    shape: ScoreShape
    buckets: Buckets
    pacing: Pacing
    optimizer: Optimizer


class BatchStepper:
    """A `Stepper` whose step is a run of batches from one block."""

    both_ways = True
    """Whether a block also has the opposite block's samples, read backwards."""

    def __init__(self, batches: Batches, device: Device, work: Any) -> None:
        """`work` is a record that has the buffers `buckets` and `loss`."""
        self._batches, self._device, self._work, self._samples = batches, device, work, 0

    def train_batches(self, step: Step[Any], first: Batch, count: int, rate: float) -> None:
        raise NotImplementedError

    def train(self, step: Step[Any]) -> None:
        shape, buckets, pacing, optimizer = self._batches
        table = buckets.of_block(*step.strips, both_ways=self.both_ways)
        if not (block_size := int(table[-1, 0])):
            return
        first, count = pacing.batches_of(step, block_size, shape)
        self._device.compute.copy(self._work.buckets, table)
        self.train_batches(step, first, count, learning_rate(optimizer, sum(step.span) / 2))
        self._samples += first.size * count

    def totals(self) -> LossTotals:
        loss = float(self._device.read(self._work.loss).sum())
        return LossTotals(self._samples, loss, self._samples)
