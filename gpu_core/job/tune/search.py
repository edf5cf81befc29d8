"""Running a job's trials one after the other, in its own process and within its plan."""

import gc
import time
import uuid
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import cast

from gpu_core.engine import checkpoint
from gpu_core.engine.monitor import check_finite
from gpu_core.engine.observer import Observer, Progress, Suspended
from gpu_core.engine.stepper import CHECKS
from gpu_core.job.order import Job
from gpu_core.job.runners import open_runner
from gpu_core.job.spec import TrainingSpec
from gpu_core.job.tune.history import History, Trial, group_means
from gpu_core.job.tune.sampler import Proposal
from gpu_core.job.tune.space import for_validation, with_values
from gpu_core.results.artifacts import Writer
from gpu_core.spec.errors import DivergedError, EvaluationError, SpecError
from gpu_core.spec.spec import resolved
from gpu_core.tasks.runner import Inputs, TunableRunner, Warn


class _Stopped(Exception):  # noqa: N818 - an outcome, not an error
    pass


class Search(Observer):
    """It stands between each run and the job's observer, to whom all runs look like one."""

    def __init__(self, job: Job, spec: TrainingSpec, inputs: Inputs, observer: Observer) -> None:
        """`spec` is resolved."""
        self._job, self._spec, self._observer = job, spec, observer
        self._tune, self._counts = resolved(spec.tune), inputs.counts
        self._metric, self._space = resolved(self._tune.metric), resolved(self._tune.space)
        runner = open_runner(with_values(spec, {}, self._counts), inputs)
        try:
            self._inputs = cast(TunableRunner, runner).for_trials(self._metric)
        except EvaluationError as error:
            raise EvaluationError(f"`tune` cannot validate its trials: {error}.") from None
        self._saved = {folder: History.read(folder) for folder in job.resume_from}
        self.history = next(filter(None, self._saved.values()), History()).model_copy(deep=True)
        self.samples = self.peak_device_bytes = 0
        self._proposal: Proposal | None = None
        self._checks: dict[int, float] = {}
        self._started, self._first_fraction = time.monotonic(), self._overall(0)

    def run(self, warn: Warn) -> TrainingSpec:
        """The winner's resolved spec."""
        trials = self.history.trials
        while not self._is_over():
            started = time.perf_counter()
            trial = self._next_trial()
            gc.collect()  # the next trial needs this one's memory, which cycles may hold
            trial.seconds = time.perf_counter() - started
            trials.append(trial)
            self._observer.tried(self.history.row(len(trials) - 1))
            if self._job.checkpoints:
                (folder := self._job.checkpoints / f"trials-{uuid.uuid4().hex[:8]}").mkdir(
                    parents=True
                )
                self.checkpointed(folder, 0)
            self.progress(Progress(0, 0, None, None))
            if self.should_suspend():
                raise Suspended
        if len(trials) == 1 < resolved(self._tune.trials):
            warn("`tune` had time only for the defaults. Raise `tune.seconds`.")
        if (
            self._spec.init_from
            and self._inputs.evaluation.get("valid")
            and not self._spec.evaluate.valid
        ):
            warn(
                "The earlier job may have trained on the edges that `tune` validated on, which "
                "favours settings that change little. Give newer edges as `evaluate.valid`."
            )
        self._proposal, winner = None, self.history.winner()
        del self._inputs
        return with_values(self._spec, trials[winner].values if winner else {}, self._counts)

    @property
    def resume_from(self) -> list[Path]:
        """The checkpoints of the run that comes next."""
        return [
            folder
            for folder, history in self._saved.items()
            if history == self.history and checkpoint.holds_tables(folder)
        ]

    @property
    def metrics(self) -> dict[str, float]:
        trials = self.history.trials
        scores = {"tune_default_score": trials[0], "tune_score": trials[self.history.winner()]}
        finished = {
            name: resolved(t.score) for name, t in scores.items() if t.outcome == "finished"
        }
        return {"tune_trials": float(len(trials)), **finished}

    @property
    def files(self) -> dict[str, Writer]:
        return {"trials.parquet": self.history.write_table}

    def _is_over(self) -> bool:
        return self._share_done() >= 1

    def _share_done(self) -> float:
        by_time = self.history.seconds / self._tune.seconds if self._tune.seconds else 0
        return max(len(self.history.trials) / resolved(self._tune.trials), by_time)

    def _next_trial(self) -> Trial:
        trials, self._checks = self.history.trials, {}
        self._proposal = Proposal(self._space, trials, self._spec.seed) if trials else None
        values = self._proposal.values if self._proposal else {}
        try:
            spec = for_validation(with_values(self._spec, values, self._counts), self._metric)
        except SpecError:  # values that do not go together, such as an odd `dim` for `complex`
            return Trial(values=values, outcome="invalid")
        values = {path: spec.value_at(path) for path in self._space}
        if not self._job.has_room_for(spec, self._counts):
            return Trial(values=values, outcome="too_large")
        try:
            return self._train(spec, Trial(values=values, outcome="finished"))
        except DivergedError:
            return Trial(values=values, outcome="diverged")
        except _Stopped:
            score = self._checks[max(self._checks)]
            return Trial(values=values, outcome="stopped", score=score, checks=self._checks)

    def _train(self, spec: TrainingSpec, trial: Trial) -> Trial:
        with ExitStack() as devices:
            context = self._job.open(devices, spec, self._counts, self, self.resume_from)
            outputs = open_runner(spec, self._inputs).run(context)
            self.samples += outputs.samples
            check_finite(outputs.tables, spec.optimizer)
            scores = resolved(outputs.validation_scores)(self._metric)
            peaks = (device.peak_bytes for device in context.devices)
            self.peak_device_bytes = max(self.peak_device_bytes, *peaks)
        measured = {"score": float(scores.mean()), "group_scores": group_means(scores)}
        return trial.model_copy(update={**measured, "checks": self._checks})

    def _overall(self, fraction: float) -> float:
        """Of the job, when the current run has reached `fraction`. The winner's is one more."""
        trials = resolved(self._tune.trials)
        done = (
            trials + fraction
            if self._is_over()
            else min(self._share_done() * trials + fraction, trials)
        )
        return done / (trials + 1)

    def progress(self, progress: Progress) -> None:
        fraction = self._overall(progress.fraction)
        gained, elapsed = fraction - self._first_fraction, time.monotonic() - self._started
        eta = elapsed * (1 - fraction) / gained if gained > 0 else None
        self._observer.progress(
            replace(
                progress,
                fraction=fraction,
                eta_seconds=eta and max(eta, progress.eta_seconds or 0),  # one trial may be long
                trials=len(self.history.trials),
                best_score=self.history.best_score,
            )
        )

    def checkpointed(self, folder: Path, fraction: float) -> None:
        self.history.write(folder)
        self._observer.checkpointed(folder, self._overall(fraction))

    def validated(self, fraction: float, score: float) -> None:
        self._checks[check := int(fraction * CHECKS)] = score
        if self._proposal and self._proposal.lags_behind(check, score):
            raise _Stopped

    def should_suspend(self) -> bool:
        return self._observer.should_suspend()
