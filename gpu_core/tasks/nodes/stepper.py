"""A node model's step: fill tiles, then train them."""

import math
from dataclasses import dataclass

import numpy as np

from gpu_core.devices.device import Arrays, Device
from gpu_core.engine.optimizers.state import learning_rate
from gpu_core.spec.spec import OptimizerSpec
from gpu_core.tasks.base import Step, Tally
from gpu_core.tasks.nodes.kernels import open_kernels
from gpu_core.tasks.nodes.tiles import FAN_RUN, SIDE, Fans, Objective, Walk

_FAN_PATIENCE = 8  # times the expected effort to fill a run of tiles


@dataclass(frozen=True)
class Source:
    """One way of sampling."""

    tiles: np.ndarray
    """For each block, over the whole run."""

    landings: np.ndarray | None = None
    """For each block, the pairs that one walk of a fan yields. None samples whole walks."""

    backward: bool = False


@dataclass(frozen=True)
class Lesson:
    walk: Walk
    objective: Objective
    optimizer: OptimizerSpec
    sources: list[Source]
    sweeps: int
    steps_per_block: int
    concurrency: int
    undamped: np.ndarray


class NodeStepper:
    def __init__(self, lesson: Lesson, device: Device, buffers: Arrays) -> None:
        self._lesson = lesson
        self._tiles = buffers["tiles"]
        if "undamped" in buffers:
            device.compute.copy(buffers["undamped"], lesson.undamped)
        self._kernels = open_kernels(device, buffers, lesson.walk, lesson.objective)

    def train(self, step: Step) -> None:
        lesson, key = self._lesson, step.key
        rate = learning_rate(lesson.optimizer, sum(step.span) / 2)
        steps = lesson.sweeps * lesson.steps_per_block
        position = step.sweep * lesson.steps_per_block + step.index
        for source in lesson.sources:
            total = math.ceil(source.tiles[step.block])
            count = total * (position + 1) // steps - total * position // steps
            launches = -(-count // len(self._tiles))
            starts = (step.tails if source.backward else step.heads)["starts"]
            for launch in range(launches):
                tiles = self._tiles[: (count + launch) // launches]
                fans = self._fans(source, step)
                self._kernels.sample(tiles, starts, step.tails["negatives"], fans, key)
                self._kernels.train(tiles, step.heads, step.tails, rate, lesson.concurrency)
                key += 1

    def _fans(self, source: Source, step: Step) -> Fans | None:
        if source.landings is None:
            return None
        # As many pairs for each centre as a node has in a whole walk.
        walks = 2 * len(source.landings)
        most = math.ceil(_FAN_PATIENCE * FAN_RUN * SIDE / source.landings[step.block])
        first_head, first_tail = (len(step.heads["starts"]) * side for side in step.block)
        return Fans(first_head, first_tail, walks, most, source.backward)

    def tally(self) -> Tally:
        return self._kernels.tally()
