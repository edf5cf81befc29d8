"""Running the core without the service."""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.report import Row
from gpu_core.backends import open_device
from gpu_core.catalog import MODELS
from gpu_core.datasets import Dataset, load_dataset, save_dataset
from gpu_core.job import TASKS, Job, Outcome, rehearse, run_job
from gpu_core.memory import Plan
from gpu_core.observer import Observer, Progress
from gpu_core.planning import declare, plan, resolve
from gpu_core.readers.options import ReadLimits, ReadOptions
from gpu_core.readers.read import read_dataset
from gpu_core.spec import DeviceKind, TrainingSpec
from gpu_core.training import train

GIB = 2**30
DEVICE_NAMES: dict[DeviceKind, str] = {"cuda": "cuda:0", "cpu": "cpu"}


def parse(file: Path, kind: str, parent: Path) -> Path:
    """Returns the folder of the parsed dataset."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    save_dataset(read_dataset(file, kind, file.name, ReadOptions(), ReadLimits()).dataset, folder)
    return folder


def plan_for(dataset: Path, kind: DeviceKind, fields: dict[str, Any]) -> Plan:
    return plan(TrainingSpec(**fields), load_dataset(dataset).counts, kind)


def run(
    dataset: Path,
    kind: DeviceKind,
    fields: dict[str, Any],
    evaluation: dict[str, Path] | None = None,
    keep: Path | None = None,
    init_from: Path | None = None,
) -> tuple[Plan, Outcome]:
    """Several devices are all the first one. The artifacts go to `keep`, or nowhere."""
    spec, planned = TrainingSpec(**fields), plan_for(dataset, kind, fields)
    if not planned.fits:
        raise SystemExit(f"{fields} needs {planned.device_bytes:,} bytes")
    devices = [DEVICE_NAMES[kind]] * spec.resources.devices
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(
            spec, planned, devices, dataset, keep or Path(scratch), evaluation or {}, init_from
        )
        return planned, run_job(job)


def peak_host_bytes() -> int:
    """Of this process. Unlike `ru_maxrss`, the kernel's own figure starts anew at exec."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


class Narrator(Observer):
    """Shows that a long run is alive."""

    def __init__(self) -> None:
        self._started, self._due = time.perf_counter(), 0.0

    def progress(self, progress: Progress) -> None:
        if (elapsed := time.perf_counter() - self._started) >= self._due:
            rate = progress.samples_per_second / 1e6
            print(f"{elapsed:.1f} s: {progress.fraction:.0%}, {rate:.0f} M/s", file=sys.stderr)
            self._due = elapsed + 5


def train_only(name: str, dataset: Dataset, fields: dict[str, Any], rehearsing: bool = True) -> Row:
    """On the first GPU, with evaluation but no export."""
    spec = resolve(TrainingSpec(**fields), dataset.counts)
    planned = plan(spec, dataset.counts, "cuda")
    footprint = declare(spec, dataset.counts, "cuda", planned.partitions, planned.limit_bytes)
    task = TASKS[MODELS[spec.model].task](spec, dataset, {})
    if rehearsing:
        rehearse(spec, task.toy(), planned.partitions, "cuda:0")
    with closing(open_device("cuda:0", planned.device_bytes)) as device:
        started = time.perf_counter()
        trained = train(task, spec, footprint, planned.host_buffers, [device], Narrator())
        seconds = time.perf_counter() - started
        evaluations = task.evaluations(trained.workspace.tables).values()
        return {
            "run": name,
            "partitions": planned.partitions,
            "sweeps": trained.sweeps,
            "train s": seconds,
            "M samples/s": trained.samples / seconds / 1e6,
            **{key: value for run in evaluations for key, value in run(print).items()},
            "peak GiB": device.peak_bytes / GIB,
            "host plan GiB": planned.host_bytes / GIB,
        }
