"""Running the core without the service."""

import tempfile
from pathlib import Path
from typing import Any

from gpu_core.datasets import load_dataset, save_dataset
from gpu_core.job import Job, Outcome, run_job
from gpu_core.memory import Plan
from gpu_core.planning import plan
from gpu_core.readers.options import ReadLimits, ReadOptions
from gpu_core.readers.read import read_dataset
from gpu_core.spec import DeviceKind, TrainingSpec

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
) -> tuple[Plan, Outcome]:
    """Several devices are all the first one. The artifacts go to `keep`, or nowhere."""
    spec, planned = TrainingSpec(**fields), plan_for(dataset, kind, fields)
    if not planned.fits:
        raise SystemExit(f"{fields} needs {planned.device_bytes:,} bytes")
    devices = [DEVICE_NAMES[kind]] * spec.resources.devices
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(spec, planned, devices, dataset, keep or Path(scratch), evaluation or {})
        return planned, run_job(job)


def peak_host_bytes() -> int:
    """Of this process. Unlike `ru_maxrss`, the kernel's own figure starts anew at exec."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
