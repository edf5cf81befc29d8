"""Running the core without the service."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from gpu_core.data.datasets import load_dataset, save_dataset
from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import read_dataset
from gpu_core.engine.observer import Observer, Progress
from gpu_core.job.fit import Outcome, fit
from gpu_core.job.inputs import Inputs
from gpu_core.job.load import load
from gpu_core.job.plan import plan
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.plan import Plan
from gpu_core.results.model import MANIFEST
from gpu_core.spec.spec import DeviceKind

GIB = 2**30
_NARRATION_SECONDS = 5.0
DEVICE_NAMES: dict[DeviceKind, str] = {"cuda": "cuda:0", "cpu": "cpu"}


def parse(file: Path, kind: str, parent: Path) -> Path:
    """Returns the folder of the parsed dataset."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    save_dataset(read_dataset(file, kind, file.name, ReadOptions(), ReadLimits()).dataset, folder)
    return folder


def _inputs(
    dataset: Path, evaluation: dict[str, Path] | None, init_from: Path | None, features: Path | None
) -> Inputs:
    folders = {"dataset": dataset, "init_from": init_from, "features": features}
    opened: dict[str, Any] = {
        name: load(folder) if (folder / MANIFEST).exists() else load_dataset(folder)
        for name, folder in (folders | (evaluation or {})).items()
        if folder
    }
    return Inputs(**opened)


def plan_for(
    dataset: Path,
    kind: DeviceKind,
    fields: dict[str, Any],
    evaluation: dict[str, Path] | None = None,
    init_from: Path | None = None,
    features: Path | None = None,
) -> Plan:
    spec = TrainingSpec(**fields)
    return plan(spec, _inputs(dataset, evaluation, init_from, features).counts(spec.model), kind)


def run(
    dataset: Path,
    kind: DeviceKind,
    fields: dict[str, Any],
    evaluation: dict[str, Path] | None = None,
    init_from: Path | None = None,
    features: Path | None = None,
) -> tuple[Plan, Outcome]:
    """Several devices are all the first one. The artifacts are written and then deleted."""
    inputs = _inputs(dataset, evaluation, init_from, features)
    model = fit(TrainingSpec(**fields), inputs, DEVICE_NAMES[kind])
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch))
    return model.outcome.allocation.plan, model.outcome


def peak_host_bytes() -> int:
    """Of this process. Unlike `ru_maxrss`, the kernel's own figure starts anew at exec."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


class Narrator(Observer):
    """Shows that a long run is alive."""

    def __init__(self) -> None:
        self._started, self._due = time.perf_counter(), _NARRATION_SECONDS
        self.rate = 0.0

    def progress(self, progress: Progress) -> None:
        self.rate = progress.samples_per_second / 1e6
        if (elapsed := time.perf_counter() - self._started) >= self._due:
            print(f"{elapsed:.1f} s: {progress.fraction:.0%}, {self.rate:.0f} M/s", file=sys.stderr)
            self._due = elapsed + _NARRATION_SECONDS


def train_only(
    inputs: Inputs, fields: dict[str, Any], kind: DeviceKind = "cuda", repeats: int = 1
) -> dict[str, float]:
    """With evaluation but no export. Each figure is a median."""

    def once() -> dict[str, float]:
        model = fit(TrainingSpec(**fields), inputs, DEVICE_NAMES[kind], told := Narrator())
        outcome, planned = model.outcome, model.outcome.allocation.plan
        return {
            "partitions": planned.partitions,
            "train s": outcome.timings["train"],
            "M samples/s": outcome.samples / outcome.timings["train"] / 1e6,
            "without set-up": told.rate,
            **model.metrics,
            "peak GiB": outcome.peak_device_bytes / GIB,
            "host plan GiB": planned.host_bytes / GIB,
        }

    runs = [once() for _ in range(repeats)]
    return {name: median(run[name] for run in runs) for name in runs[0]}
