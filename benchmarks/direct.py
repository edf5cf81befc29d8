"""Running the core without the service."""

import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.public import Labelled
from gpu_core.data.datasets import Dataset, load_dataset, save_dataset
from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import read_dataset
from gpu_core.devices import open_device
from gpu_core.engine.context import TaskContext
from gpu_core.engine.observer import Observer, Progress
from gpu_core.job.defaults import declare
from gpu_core.job.order import Job
from gpu_core.job.plan import plan, resolve
from gpu_core.job.run import Outcome, run_job
from gpu_core.job.runners import open_runner, precompile
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.plan import Plan
from gpu_core.spec.spec import DeviceKind
from gpu_core.tasks.runner import Inputs

GIB = 2**30
_NARRATION_SECONDS = 5.0
DEVICE_NAMES: dict[DeviceKind, str] = {"cuda": "cuda:0", "cpu": "cpu"}


def parse(file: Path, kind: str, parent: Path) -> Path:
    """Returns the folder of the parsed dataset."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    save_dataset(read_dataset(file, kind, file.name, ReadOptions(), ReadLimits()).dataset, folder)
    return folder


def parse_labelled(graph: Labelled, data: Path, parent: Path) -> tuple[Path, dict[str, Path]]:
    """The graph, and its labels as `run` takes them."""
    labels = parse(graph.labels(data), "labels", parent)
    return parse(graph.edges(data), "graph", parent), {"labels": labels}


@cache
def parse_split(folder: Path, split: str, parent: Path) -> Path:
    return parse(folder / f"{split}.tsv.gz", "triples", parent)


def parse_splits(
    folder: Path, parent: Path, splits: Sequence[str] = ("valid", "test")
) -> tuple[Path, dict[str, Path]]:
    """The training triples, and the `splits` as `run` takes them."""
    named = {split: parse_split(folder, split, parent) for split in splits}
    return parse_split(folder, "train", parent), named


def plan_for(
    dataset: Path,
    kind: DeviceKind,
    fields: dict[str, Any],
    evaluation: dict[str, Path] | None = None,
    init_from: Path | None = None,
    features: Path | None = None,
) -> Plan:
    others = {f"evaluate.{field}": folder for field, folder in (evaluation or {}).items()}
    others |= {"init_from.job": init_from} if init_from else {}
    others |= {"features": features} if features else {}
    counted = {field: load_dataset(folder).counts for field, folder in others.items()}
    return plan(TrainingSpec(**fields), load_dataset(dataset).counts.with_others(counted), kind)


def run(
    dataset: Path,
    kind: DeviceKind,
    fields: dict[str, Any],
    evaluation: dict[str, Path] | None = None,
    keep: Path | None = None,
    init_from: Path | None = None,
    features: Path | None = None,
) -> tuple[Plan, Outcome]:
    """Several devices are all the first one. The artifacts go to `keep`, or nowhere."""
    spec = TrainingSpec(**fields)
    planned = plan_for(dataset, kind, fields, evaluation, init_from, features)
    if not planned.fits:
        raise SystemExit(f"{fields} needs {planned.device_bytes:,} bytes")
    devices = [DEVICE_NAMES[kind]] * spec.resources.devices
    with tempfile.TemporaryDirectory() as scratch:
        folders = (dataset, keep or Path(scratch), evaluation or {}, init_from)
        job = Job(spec, planned, devices, *folders, features=features)
        return planned, run_job(job)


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
    dataset: Dataset,
    fields: dict[str, Any],
    kind: DeviceKind = "cuda",
    repeats: int = 1,
    precompiling: bool = True,
) -> dict[str, float]:
    """With evaluation but no export. Each figure is a median."""
    spec = resolve(TrainingSpec(**fields), dataset.counts)
    planned = plan(spec, dataset.counts, kind)
    footprint = declare(spec, dataset.counts, kind, planned.partitions, planned.limit_bytes)
    runner = open_runner(spec, Inputs(dataset))
    if precompiling and (tiny := runner.tiny_job()):
        precompile(spec, tiny, planned.partitions, DEVICE_NAMES[kind])

    def once() -> dict[str, float]:
        with closing(open_device(DEVICE_NAMES[kind], planned.device_bytes)) as device:
            started, narrator = time.perf_counter(), Narrator()
            trained = runner.run(
                TaskContext(footprint, [device], bool(planned.host_buffers), narrator)
            )
            seconds = time.perf_counter() - started
            evaluations = trained.evaluations.values()
            return {
                "partitions": planned.partitions,
                "train s": seconds,
                "M samples/s": trained.samples / seconds / 1e6,
                "without set-up": narrator.rate,
                **{key: value for run in evaluations for key, value in run(print).items()},
                "peak GiB": device.peak_bytes / GIB,
                "host plan GiB": planned.host_bytes / GIB,
            }

    runs = [once() for _ in range(repeats)]
    return {name: median(run[name] for run in runs) for name in runs[0]}
