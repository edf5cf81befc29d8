"""The one SGD loop. Training with everything resident is the case of one partition.

A run is sweeps over the blocks; a sweep is rounds, in which each device has one block; a round is
steps. A step's samples follow from the seed and its number, so that number is all the position a
checkpoint needs. On several workers, each runs this loop and trains the blocks of its own device.
"""

import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numpy as np

from gpu_core import __version__
from gpu_core.devices.device import Mark
from gpu_core.engine.partition.cache import Key
from gpu_core.engine.partition.schedule import Round, first_schedule, schedule
from gpu_core.engine.reducer import Reducer
from gpu_core.engine.stepper import LossTotals, Step, TrainingSetup
from gpu_core.engine.tables import Tables
from gpu_core.engine.workspace import Workspace
from gpu_core.ops.seeds import random_key
from gpu_core.spec.config import Config
from gpu_core.spec.errors import DeviceUnavailableError

_STEPS_AHEAD = 4  # queued before the host waits, so that a device never runs dry


class Solver:
    def __init__(self, workspace: Workspace, setup: TrainingSetup, spec: Config[Any]) -> None:
        """The workspace's tables must have their starting values."""
        self._workspace, self._setup, self._seed = workspace, setup, spec.seed
        devices, footprint, self._team = workspace.devices, workspace.footprint, workspace.team
        count = len(devices) * self._team.size
        blocks = setup.nonempty_blocks, count, footprint.shared
        self._rounds = schedule(*blocks)
        self._first_rounds = self._rounds
        if count > 1 and not setup.one_order:
            self._first_rounds = first_schedule(*blocks)
        self._turns = len(self._first_rounds) + (setup.sweeps - 1) * len(self._rounds)
        self._steps = self._turns * setup.steps_per_block
        self._grouped_for: int | None = None
        self._steppers = []
        for arrays in workspace.arrays:
            with arrays.device.active():
                self._steppers.append(setup.stepper(arrays))
        self._reducers = [
            Reducer(devices, replicas, spec.deterministic, workspace.courier)
            for replicas in zip(*(own.globals for own in workspace.buffers), strict=True)
            if count > 1
        ]
        if self._team.size > 1:
            self._check_agreement()

    def _check_agreement(self) -> None:
        """Workers that worked out different schedules would take each other's bytes for others."""
        rows = cast(np.ndarray, self._workspace.assignment.row_of_node)
        course = __version__, self._steps, self._rounds, self._groups(0).tolist()
        if np.ptp(self._team.gather(zlib.crc32(rows.data, zlib.crc32(repr(course).encode())))):
            raise DeviceUnavailableError(
                "The job's workers disagree about its schedule. Give them all the same versions "
                "of graphkiln and of its libraries."
            )

    def _groups(self, sweep: int) -> np.ndarray:
        return self._workspace.assignment.groups(np.random.default_rng([self._seed, sweep]))

    def run(self, done: float = 0) -> Iterator[float]:
        """Train from the fraction `done` on, and yield the fraction reached after each step.

        At each yield the workspace may be downloaded.
        """
        pending: list[list[Mark]] = []
        with ThreadPoolExecutor(len(self._steppers), thread_name_prefix="device") as threads:
            for number in range(round(done * self._steps), self._steps):
                self._step(number, threads)
                for reducer in self._reducers:
                    reducer.exchange()
                pending.append([device.compute.mark() for device in self._workspace.devices])
                if len(pending) > _STEPS_AHEAD:
                    for mark in pending.pop(0):
                        mark.synchronize()
                yield (number + 1) / self._steps

    def totals(self) -> LossTotals:
        parts = []
        for device, stepper in zip(self._workspace.devices, self._steppers, strict=True):
            with device.active():
                parts.append(stepper.totals())
        return LossTotals(*self._team.gather(*np.sum(parts, axis=0)).sum(axis=0).tolist())

    def download(self) -> Tables:
        self._workspace.download()
        return self._workspace.tables

    def _step(self, number: int, threads: ThreadPoolExecutor) -> None:
        workspace, cache = self._workspace, self._workspace.cache
        turn, index = divmod(number, self._setup.steps_per_block)
        sweep, current = self._round(turn)
        span = (number / self._steps, (number + 1) / self._steps)

        if self._setup.regroup and sweep != self._grouped_for:
            cache.regroup(self._groups(sweep))
            self._grouped_for = sweep

        blocks = {device: block for device, block in enumerate(current) if block}
        wanted = {device: workspace.keys(block) for device, block in blocks.items()}
        steps, held = {}, cache.hold(wanted)
        for device, slots in held.items():
            block = blocks[device]
            heads, tails = [slot.columns for slot in slots] or cast(Any, (None, None))
            key = random_key(self._seed, number, device, 0)
            strips = (cache.groups[block.head], cache.groups[block.tail])
            own = device - self._team.rank * len(workspace.devices)
            steps[own] = Step(block, heads, tails, strips, sweep, index, span, key)

        def train(device: int) -> None:
            with workspace.devices[device].active():
                self._steppers[device].train(steps[device])

        list((map if len(steps) == 1 else threads.map)(train, steps))
        cache.release([slot for slots in held.values() for slot in slots])
        if index == 0 and turn + 1 < self._turns:
            next_sweep, following = self._round(turn + 1)
            if next_sweep == sweep or not self._setup.regroup:
                self._prefetch(following, [key for keys in wanted.values() for key in keys])

    def _round(self, turn: int) -> tuple[int, Round]:
        """The sweep and the blocks of the run's round with that number."""
        if turn < len(self._first_rounds):
            return 0, self._first_rounds[turn]
        sweep, place = divmod(turn - len(self._first_rounds), len(self._rounds))
        return sweep + 1, self._rounds[place]

    def _prefetch(self, following: Round, busy: list[Key]) -> None:
        for device, block in enumerate(following):
            if block is not None:
                self._workspace.cache.prefetch(device, self._workspace.keys(block), busy)
