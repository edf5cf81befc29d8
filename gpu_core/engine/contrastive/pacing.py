"""How a run's samples are divided into sweeps, steps and batches."""

import math
from typing import Any, NamedTuple

from gpu_core.engine.contrastive.term import Batch, ScoreShape
from gpu_core.engine.stepper import Step
from gpu_core.ops.seeds import random_key
from gpu_core.planning.footprint import PlanChoices

_BATCHES_PER_STEP = {"cuda": 64, "cpu": 8}
_BATCHES_BETWEEN_EXCHANGES = 4
_FEWEST_STEPS = 40  # the learning rate changes between steps


class Pacing(NamedTuple):
    sweeps: int
    share: float
    """Of a block's samples that one sweep trains."""

    steps_per_block: int
    seed: int

    @classmethod
    def of(
        cls, passes: float, batches_per_pass: float, choices: PlanChoices, seed: int
    ) -> "Pacing":
        sweeps, blocks = math.ceil(passes), choices.partitions**2
        batches = batches_per_pass * passes / sweeps / blocks
        per_step = (
            _BATCHES_BETWEEN_EXCHANGES if choices.devices > 1 else _BATCHES_PER_STEP[choices.kind]
        )
        steps = math.ceil(max(batches / per_step, min(batches, _FEWEST_STEPS / sweeps / blocks)))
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
