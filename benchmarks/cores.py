"""How the node models scale with a CPU's cores. Each count of threads gets a process of its own.

python -m benchmarks.cores DATA [--threads 1 2 4 8 16]
"""

import argparse
import multiprocessing
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import direct
from benchmarks.command import Command
from benchmarks.public import BLOGCATALOG, DBLP, Labelled
from benchmarks.report import Row
from gpu_core.data.datasets import load_dataset

PAIRS_PER_THREAD = 2.5e6
REPEATS = 5
WORK: dict[str, tuple[Labelled, dict[str, Any]]] = {
    "blogcatalog, deepwalk": (BLOGCATALOG, {"model": "deepwalk"}),
    "com-dblp, node2vec": (DBLP, {"model": "node2vec", "params": {"p": 0.25, "q": 4}}),
    "blogcatalog, line": (BLOGCATALOG, {"model": "line"}),
}


def rates(folders: dict[str, Path], threads: int) -> dict[str, float]:
    """Millions of pairs a second, from the first step to the last."""
    result = {}
    for name, (graph, fields) in WORK.items():
        dataset = load_dataset(folders[graph.name])
        epochs = {"epochs": PAIRS_PER_THREAD * threads / dataset.counts.edges}
        result[name] = direct.train_only(dataset, fields | epochs, "cpu", REPEATS)["without set-up"]
    return result


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    folders = {
        graph.name: direct.parse(graph.edges(options.data), "graph", scratch)
        for graph in (BLOGCATALOG, DBLP)
    }
    for threads in options.threads:
        os.environ["NUMBA_NUM_THREADS"] = str(threads)
        with multiprocessing.get_context("spawn").Pool(1) as process:
            yield {"threads": threads, **process.apply(rates, (folders, threads))}


def main() -> None:
    command = Command(__doc__, [measure])
    command.add_argument("--threads", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    command.run()


if __name__ == "__main__":
    main()
