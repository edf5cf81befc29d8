"""The probe and the real run, which look like one."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from gpu_core.data.background import beside
from gpu_core.data.datasets import Interactions
from gpu_core.devices.device import Device
from gpu_core.engine import checkpoint
from gpu_core.engine.context import TaskContext
from gpu_core.engine.observer import Relay
from gpu_core.engine.team.team import HandedOver
from gpu_core.engine.training import check_finite
from gpu_core.spec.config import Config
from gpu_core.tasks.recommend.factors import EarlierVectors, Trained
from gpu_core.tasks.recommend.recency import Popularity
from gpu_core.tasks.recommend.time.probe import Probe
from gpu_core.tasks.recommend.time.trend import add_trend
from gpu_core.tasks.recommend.time_fit import HAS_POPULARITY, POPULARITY_FILE, TimeFit
from gpu_core.tasks.runner import TaskData

Trainer = Callable[[Config[Any], TaskContext, Interactions, EarlierVectors | None], Trained]
"""It weighs events by `params.half_life` unless that is 0. With `params.trend`, an item's last
number must come out as a bias for a user of length 1, or as 0.
"""

_PROBE_SHARE, _FEWEST_PROBE_EPOCHS = 0.2, 2
_FILE = "time.json"
_STORED: TypeAdapter[TimeFit | None] = TypeAdapter(TimeFit | None)


class TimedResult(NamedTuple):
    trained: Trained
    manifest: dict[str, Any]
    files: dict[str, np.ndarray]
    """Both belong in the model."""


def train_with_time(
    train: Trainer, spec: Config[Any], context: TaskContext, data: TaskData
) -> TimedResult:
    dataset, start = data.dataset, data.warm_start
    assert isinstance(dataset, Interactions)
    earlier = EarlierVectors(start) if start else None
    keeps_earlier = bool(start and (start.freeze or not spec.epochs))
    # Vectors that stay as they are decide what the last number means, and a refit has been probed.
    inherits = keeps_earlier or data.first_run
    fit = TimeFit.of(start.earlier) if start and start.earlier and inherits else TimeFit()
    half_life = (spec.params.half_life or fit.half_life) if dataset.has_times else 0
    fit, samples, counting = fit.model_copy(update={"half_life": half_life}), 0, None
    if dataset.has_times:
        runs = _Runs(context, spec.epochs, 0 if inherits else _probe_epochs(spec))
        if runs.fit is None and runs.probe_epochs:
            fit, samples = _probed(train, spec, runs, dataset, fit)
        fit = runs.fit = runs.fit or fit
        context, counting = runs.next_context(), beside(Popularity.now, dataset)
    trained = train(_with(spec, fit), context, dataset, earlier)
    popularity = counting.result() if counting else None
    if fit.has_trend:
        fit = add_trend(trained, fit, popularity, data.linked, keeps_earlier)
    if earlier and keeps_earlier:
        earlier.copy(trained.users, trained.items)  # without any rounding, and as popular as then
    manifest, files = fit.in_manifest, {}
    if popularity:
        eventless = len(trained.items) - len(dataset.ids)
        files[POPULARITY_FILE] = np.pad(popularity.recent, (0, eventless))
        manifest[HAS_POPULARITY] = True
    return TimedResult(trained._replace(samples=trained.samples + samples), manifest, files)


def _with(spec: Config[Any], fit: TimeFit) -> Config[Any]:
    chosen = {"half_life": fit.half_life, "trend": fit.has_trend}
    return replace(spec, params=spec.params.model_copy(update=chosen))


def _probe_epochs(spec: Config[Any]) -> float:
    """0 if there is nothing to find out.

    Even a warm start's probe begins at random, as the earlier vectors may know the latest days.
    """
    if not spec.epochs or not (spec.params.seeks_half_life or spec.params.trend):
        return 0
    epochs = max(_PROBE_SHARE * spec.epochs, _FEWEST_PROBE_EPOCHS)
    return epochs if spec.init_from else min(epochs, spec.epochs)


def _probed(
    train: Trainer, spec: Config[Any], runs: "_Runs", dataset: Interactions, given: TimeFit
) -> tuple[TimeFit, int]:
    """`given` with what the probe finds, and the samples that it trained."""
    if not (probe := Probe(dataset)).is_possible:
        runs.probe_epochs = 0
        return given, 0
    # A short run needs longer steps, or the trend would make up for what it has not learned.
    rate = spec.optimizer.lr * math.sqrt(max(spec.epochs / runs.probe_epochs, 1))
    short = replace(_with(spec, given), epochs=runs.probe_epochs, init_from=None)
    short = replace(short, optimizer=replace(spec.optimizer, lr=rate))
    context = replace(runs.next_context(), warn=lambda _: None)

    def run(devices: Sequence[Device]) -> tuple[TimeFit, int]:
        trained = train(short, replace(context, devices=devices), probe.earlier, None)
        vectors = trained.items[:]
        check_finite([trained.users, trained.items], spec.optimizer)
        weights = probe.trend(trained, vectors, devices[0]) if spec.params.trend else (0, 0)
        half_life = probe.half_life(vectors) if spec.params.seeks_half_life else given.half_life
        return TimeFit(half_life=half_life, weights=weights), trained.samples

    assert context.aside
    found, samples = given, 0
    with suppress(HandedOver):  # of several workers, the leader judges the probe for all
        found, samples = context.aside(run)
    told = context.team.broadcast(found.model_dump_json().encode())
    return TimeFit.model_validate_json(told), samples


class _Runs(Relay):
    """The observer of both runs. Setting `fit` ends the probe, and each checkpoint holds it."""

    def __init__(self, context: TaskContext, epochs: float, probe_epochs: float) -> None:
        super().__init__(context.observer)
        self._context, self._epochs, self.probe_epochs = context, epochs, probe_epochs
        usable = next(filter(checkpoint.is_intact, context.resume_from), None)
        self._resume_from = [usable] if usable else []
        self.fit = TimeFit() if usable else None  # a run begun by 0.2.0 goes on without time
        if usable and checkpoint.lists(usable, _FILE):
            self.fit = _STORED.validate_json((usable / _FILE).read_bytes())

    def next_context(self) -> TaskContext:
        """Only the first of an attempt's runs has a checkpoint to resume."""
        folders, self._resume_from = self._resume_from, []
        return replace(self._context, observer=self, resume_from=folders)

    def overall(self, fraction: float) -> float:
        first = self.probe_epochs / ((self.probe_epochs + self._epochs) or 1)
        return 1 - (1 - first) * (1 - fraction) if self.fit else first * fraction

    def checkpointed(self, folder: Path, fraction: float) -> None:
        if self._context.team.leads:
            checkpoint.attach(folder, _FILE, _STORED.dump_json(self.fit))
        super().checkpointed(folder, fraction)
