"""Run a job, from its latest checkpoint if it has one."""

import importlib
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpu_core.engine.observer import Observer, Progress, Stage
from gpu_core.job.order import Job
from gpu_core.job.run import run_job
from gpu_core.job.runners import warm_up
from gpu_core.job.spec import JobSpec
from gpu_core.planning.plan import Plan
from gpu_core.spec.counts import TRAINED_ON
from worker.attempt.channel import Channel, Message
from worker.attempt.files import AttemptFiles

_UNTIL_EXIT = ExitStack()  # never closed: the result need not wait for memory to be unpinned


class Reporter(Observer):
    def __init__(self, channel: Channel, files: AttemptFiles) -> None:
        self._channel = channel
        self._files = files

    def stage(self, stage: Stage) -> None:
        self._channel.send("stage", stage=stage)

    def progress(self, progress: Progress) -> None:
        self._channel.send("progress", progress=progress)

    def checkpointed(self, folder: Path, fraction: float) -> None:
        key = self._files.publish_checkpoint(folder)
        self._channel.send("checkpoint", folder=key, fraction=fraction)

    def tried(self, trial: dict[str, Any]) -> None:
        self._channel.send("trial", trial=trial)

    def should_suspend(self) -> bool:
        return self._channel.suspend.is_set()


def stand_by(device: str, channel: Channel) -> None:
    description = warm_up(device)
    pa.array([])  # Arrow's first array imports pandas, where that is installed
    channel.send("ready", description=description)
    importlib.import_module("scipy.sparse")  # for `evaluate.labels`


def run(order: Message, channel: Channel) -> Message:
    files = AttemptFiles(order)
    with files.producing_result():
        inputs = {field: files.fetch_verified(key) for field, key in order["inputs"].items()}
        checkpoints = files.folder / "checkpoints"
        checkpoints.mkdir()
        job = Job(
            spec=JobSpec.model_validate(order["spec"]),
            plan=Plan.model_validate(order["plan"]),
            devices=order["devices"],
            dataset=inputs.pop("dataset"),
            output=files.output,
            trained_on=inputs.pop(TRAINED_ON, None),
            features=inputs.pop("features", None),
            init_from=inputs.pop("init_from.job", None),
            evaluation={field.removeprefix("evaluate."): path for field, path in inputs.items()},
            checkpoints=checkpoints,
            resume_from=[files.fetch(key) for key in order["checkpoints"]],
        )
        outcome = run_job(job, Reporter(channel, files), _UNTIL_EXIT)
    return asdict(outcome)
