"""Run a job, from its latest checkpoint if it has one."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core.catalog import task_of
from gpu_core.data.datasets import Interactions, load_dataset
from gpu_core.engine.observer import Observer, Progress, Stage
from gpu_core.engine.team.team import Team
from gpu_core.job.allocation import Allocation, warm_up
from gpu_core.job.fit import Attempt, fit, follow
from gpu_core.job.inputs import Inputs, counts_of_model
from gpu_core.job.load import load
from gpu_core.job.plan import WORKERS
from gpu_core.job.probe import warm_up_ranker
from gpu_core.job.spec import JobSpec, TrainingSpec
from gpu_core.planning.plan import Plan
from gpu_core.results.artifacts import Saving
from gpu_core.spec.errors import GraphkilnError
from worker.attempt.channel import Channel, Message
from worker.attempt.files import AttemptFiles
from worker.attempt.team import joined

_UNTIL_EXIT = ExitStack()  # never closed: the result need not wait for memory to be unpinned


class Reporter(Observer):
    def __init__(self, channel: Channel, files: AttemptFiles, team: Team) -> None:
        self._channel = channel
        self._files = files
        self._team = team

    def stage(self, stage: Stage) -> None:
        self._channel.send("stage", stage=stage)

    def progress(self, progress: Progress) -> None:
        self._channel.send("progress", progress=progress)

    def checkpointed(self, folder: Path, fraction: float) -> None:
        key = self._files.publish_checkpoint(folder, self._team)
        self._channel.send("checkpoint", folder=key, fraction=fraction)

    def tried(self, trial: dict[str, Any]) -> None:
        self._channel.send("trial", trial=trial)

    def should_suspend(self) -> bool:
        return self._channel.suspend.is_set()


def stand_by(device: str, channel: Channel) -> None:
    description = warm_up(device)
    warm_up_ranker()
    pa.array([])  # Arrow's first array imports pandas, where that is installed
    channel.send("ready", description=description)
    if device != "cpu" and not channel.ordered.is_set():
        with suppress(GraphkilnError):  # such as a card that has become full
            _rehearse_recommender(device)


def _rehearse_recommender(device: str) -> None:
    """It loads cuBLAS, SciPy and the search, which takes longer than most jobs train on a card."""
    ids, pairs = pa.array(list("abcd"), pa.large_string()), np.arange(16, dtype=np.int32)
    dataset = Interactions(ids, ids, np.arange(0, 17, 4), pairs % 4)
    spec = TrainingSpec.model_validate({"model": "als", "evaluate": {"holdout": 0.3}})
    fit(spec, Inputs(dataset), device).files.read("users.parquet")


def run(order: Message, channel: Channel) -> Message:
    files = AttemptFiles(order)
    with joined(order, channel) as team, files.producing_result(team.leads):
        inputs = {name: _open(files, **stored) for name, stored in order["inputs"].items()}
        (checkpoints := files.folder / "checkpoints").mkdir()
        resume_from = [files.fetch(key) for key in order["checkpoints"]]
        saving = Saving(files.output)
        attempt = Attempt(files.folder, checkpoints, resume_from, _UNTIL_EXIT, saving)
        spec, reporter = JobSpec.model_validate(order["spec"]), Reporter(channel, files, team)
        allocation = Allocation(Plan.model_validate(order["plan"]), order["devices"], team)
        if team.size < (asked := spec.resources.workers):
            spec = spec.with_values({WORKERS: team.size})
        if not team.leads:
            follow(spec, Inputs.of(inputs), allocation, reporter, attempt)
            return {}
        model = fit(spec, Inputs.of(inputs), allocation, reporter, attempt)
        reporter.stage("export")
        artifacts = model.save(saving)
    outcome, exported = model.outcome, {}
    if team.size < asked:
        outcome.warnings.append(f"The job lost workers, and ended on {team.size} of its {asked}.")
    if task_of(spec.model).makes_vectors:
        exported = counts_of_model(model).model_dump(include={"nodes", "id_bytes", "edges"})
    return {
        "artifacts": artifacts,
        "metrics": model.metrics,
        "timings": outcome.timings,
        "peak_device_bytes": outcome.peak_device_bytes,
        "samples": outcome.samples,
        "warnings": outcome.warnings,
        "exported": exported,
        "best_spec": model.spec if spec.tune else None,
        "omitted": model.manifest.get("omitted", []),
    }


def _open(files: AttemptFiles, folder: str, is_job: bool, links: str | None) -> Any:
    if not is_job:
        return load_dataset(files.fetch_verified(folder))
    dataset = load_dataset(files.fetch_verified(links)) if links else None
    return load(files.fetch_verified(folder), dataset, files.folder)
