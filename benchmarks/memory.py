"""Plans against what jobs really use, each job in a process of its own.

python -m benchmarks.memory --device cuda
"""

import argparse
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pynvml

from benchmarks import direct
from benchmarks.direct import peak_host_bytes
from benchmarks.graphs import clusters, skewed_graph, skewed_triples
from benchmarks.report import Row, report
from gpu_core.catalog import task_of
from gpu_core.data.datasets import save_dataset
from gpu_core.engine.optimizers.state import NAMES
from gpu_core.spec.spec import DeviceKind
from jobstore.runtime.daemon import repeating

MIB = 2**20
NODES = {"cuda": (5_000, 60_000, 300_000), "cpu": (2_000, 20_000, 60_000)}
VARIANTS: list[dict[str, Any]] = [
    {"model": "deepwalk"},
    {"model": "node2vec", "params": {"p": 0.5, "q": 2}},
    {"model": "line"},
    {"model": "line", "params": {"order": 1}},
    {"model": "complex"},
    {"model": "transe", "params": {"loss": "sampled_softmax"}},
    {"model": "rotate", "params": {"norm": 1, "loss": "self_adversarial"}},
    {"model": "largevis"},
    {"model": "largevis", "params": {"search": "approximate", "neighbors": 50}},
    {"model": "largevis", "dataset": "graph"},
    {"model": "largevis", "params": {"metric": "cosine"}},
]
DIMS = (10, 64, 128, 300)
SHARES = (None, 0.5, 0.25, 0.1)
"""Of the resident plan, as the limit."""


def driver_bytes() -> int:
    processes = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    return sum(each.usedGpuMemory for each in processes if each.pid == os.getpid())


def _limited(limit: int) -> dict[str, Any]:
    return {"resources": {"memory_limit": limit}}


def measure(dataset: Path, kind: DeviceKind, fields: dict[str, Any], share: float | None) -> Row:
    if share:
        limit = int(direct.plan_for(dataset, kind, fields).device_bytes * share)
        while not (tight := direct.plan_for(dataset, kind, fields | _limited(limit))).fits:
            limit = 2 * tight.device_bytes
        fields = fields | _limited(limit)
    samples = [0]
    if kind == "cuda":
        pynvml.nvmlInit()
    with repeating(lambda: samples.append(driver_bytes() if kind == "cuda" else 0), 0.005):
        plan, outcome = direct.run(dataset, kind, fields)
    host, reserved = peak_host_bytes(), plan.device_bytes + plan.overhead_bytes
    process, host_plan = (
        (max(samples), plan.host_bytes) if kind == "cuda" else (host, reserved + plan.host_bytes)
    )
    peak = outcome.peak_device_bytes
    holds = peak <= plan.device_bytes <= max(1.1 * peak, peak + 16 * MIB) and host <= host_plan
    # Runs this short are rightly warned of, but an evaluation that ran out of memory counts.
    evaluated = not any("failed" in warning for warning in outcome.warnings)
    return {
        "job": f"{fields['model']} {fields['dim']} {fields['optimizer']['name']} {dataset.name}",
        "share": share or "",
        "partitions": plan.partitions,
        "plan MiB": plan.device_bytes / MIB,
        "peak MiB": peak / MIB,
        **({"overhead MiB": (process - peak) / MIB} if kind == "cuda" else {}),
        "host plan MiB": host_plan / MIB,
        "host MiB": host / MIB,
        "holds": holds and evaluated and (kind == "cpu" or peak < process <= reserved),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=NODES, default="cpu")
    parser.add_argument("--jobs", type=int, default=48)
    parser.add_argument("--at-once", type=int, default=1)
    parser.add_argument("--json", type=Path)
    options, choose = parser.parse_args(), random.Random(0).choice
    pool = ProcessPoolExecutor(options.at_once, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, pool:
        for index, nodes in enumerate(NODES[options.device]):
            graph = skewed_graph(nodes, 10 * nodes, weighted=index == 1)
            save_dataset(graph, Path(folder, "graph", str(nodes)))
            save_dataset(skewed_triples(nodes, 50, 10 * nodes), Path(folder, "triples", str(nodes)))
            save_dataset(clusters(nodes, 100, 30), Path(folder, "vectors", str(nodes)))
        futures = []
        for index in range(options.jobs):
            fields: dict[str, Any] = {
                **VARIANTS[index % len(VARIANTS)],
                "dim": choose(DIMS),
                "epochs": 0.2,
                "optimizer": {"name": NAMES[index % len(NAMES)]},
                "evaluate": {"holdout": 0.001, "refit": True},  # the plan must cover both runs
            }
            if fields["model"] == "largevis":
                fields |= {"dim": choose((2, 3)), "epochs": 5, "evaluate": {}}
            kind = fields.pop("dataset", task_of(fields["model"]).dataset_kinds[0])
            dataset = Path(folder, kind, str(choose(NODES[options.device])))
            futures.append(pool.submit(measure, dataset, options.device, fields, choose(SHARES)))
        report((future.result() for future in futures), options.json)
    raise SystemExit(not all(future.result()["holds"] for future in futures))


if __name__ == "__main__":
    main()
