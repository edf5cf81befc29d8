"""Thirty mixed jobs that together ask for five times a device's capacity.

python -m benchmarks.admission --device cuda
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from pathlib import Path

from api.server import Server
from benchmarks.harness.calls import Calls, Json, community_graph
from benchmarks.harness.figures import print_figures
from jobstore.runtime.daemon import repeating
from jobstore.settings import Settings
from worker.hardware.cards import visible_cards
from worker.service import Worker

JOBS = 30
OVERSUBSCRIPTION = 5
NODES = {"cuda": (10_000, 100_000, 400_000), "cpu": (500, 2_000, 8_000)}
EPOCHS = {"cuda": 200, "cpu": 10}
MIXES: list[Json] = [
    {"model": "deepwalk", "dim": 128},
    {"model": "line", "dim": 32},
    {"model": "node2vec", "dim": 64, "params": {"p": 0.5, "q": 2}},
    {"model": "deepwalk", "dim": 128, "optimizer": {"name": "adam"}},
    {"model": "deepwalk", "dim": 128, "resources": {"partitions": 4}},
]


@dataclass(frozen=True)
class Figures:
    jobs: int
    succeeded: int
    errors: list[str]
    retried: int
    capacity_bytes: int
    asked_bytes: int
    peak_reserved_bytes: int
    most_at_once: int
    jobs_within_their_plan: int
    reserved_bytes_at_end: int
    seconds: float

    @property
    def holds(self) -> bool:
        return (
            self.succeeded == self.jobs == self.jobs_within_their_plan
            and self.asked_bytes >= OVERSUBSCRIPTION * self.capacity_bytes
            and self.peak_reserved_bytes <= self.capacity_bytes
            and self.most_at_once >= 2
            and self.reserved_bytes_at_end == 0
        )


def run(
    settings: Settings,
    device: str,
    workers: Callable[[Json], AbstractContextManager[object]],
    count: int = JOBS,
) -> Figures:
    """`workers` starts the workers, given the settings that they are to change."""
    with Server(settings, port=0) as server, Calls(server.url) as calls:
        with Worker(settings.model_copy(update={"devices": "cpu", "standby_processes": 0})):
            datasets = [calls.upload(community_graph(nodes)[0]) for nodes in NODES[device]]
        specs = [_spec(index, datasets, device) for index in range(count)]
        plans = [calls.post("/v1/jobs/estimate", json=spec).json() for spec in specs]
        capacity = sum(map(_reservation, plans)) // OVERSUBSCRIPTION
        # With a slot for every job, only memory holds one back.
        with workers({"memory_capacity": capacity, "jobs_per_device": count, "devices": device}):
            began = time.monotonic()
            jobs = [calls.finished(job) for job in [calls.submit(**spec) for spec in specs]]
            seconds, left = time.monotonic() - began, calls.reserved_bytes()
    for job in jobs:
        if job["error"]:
            print(job["spec"], job["error"])
    succeeded = [job for job in jobs if job["status"] == "succeeded"]
    return Figures(
        jobs=len(jobs),
        succeeded=len(succeeded),
        errors=sorted({job["error"]["detail"] for job in jobs if job["error"]}),
        retried=sum(job["attempt"] > 1 for job in jobs),
        capacity_bytes=capacity,
        asked_bytes=sum(_reservation(job["plan"]) for job in jobs),
        peak_reserved_bytes=_peak(jobs, lambda job: _reservation(job["plan"])),
        most_at_once=_peak(jobs, lambda job: 1),
        jobs_within_their_plan=sum(
            job["peak_device_bytes"] <= job["plan"]["device_bytes"] for job in succeeded
        ),
        reserved_bytes_at_end=left,
        seconds=seconds,
    )


def _spec(index: int, datasets: Sequence[str], device: str) -> Json:
    mix = MIXES[index % len(MIXES)]
    resources = {"device": device, **mix.get("resources", {})}
    dataset = datasets[index % len(datasets)]
    return mix | {"dataset": dataset, "epochs": EPOCHS[device], "resources": resources}


def _reservation(plan: Json) -> int:
    return plan["device_bytes"] + plan["overhead_bytes"]


def _peak(jobs: Sequence[Json], weight: Callable[[Json], int]) -> int:
    """Exact, not sampled: these times are written in the transactions that reserve and free."""
    steps = [
        (datetime.fromisoformat(job[moment]), sign * weight(job))
        for job in jobs
        if job["finished_at"] and job["started_at"]
        for moment, sign in (("started_at", 1), ("finished_at", -1))
    ]
    return max(accumulate(change for _, change in sorted(steps)), default=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=NODES, default="cpu")
    device = parser.parse_args().device
    free: list[int] = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if device == "cuda":
            card = visible_cards()[0]
            free.append(card.free_bytes())
            stack.enter_context(repeating(lambda: free.append(card.free_bytes()), 0.02))
        settings = Settings.embedded(Path(folder))
        figures = run(settings, device, lambda changes: Worker(settings.model_copy(update=changes)))
    driver = {"peak_bytes_by_the_driver": free[0] - min(free)} if free else {}
    print_figures(vars(figures) | driver)
    raise SystemExit(not figures.holds)


if __name__ == "__main__":
    main()
