"""Layouts with default settings: MNIST beside umap-learn, and generated vectors at scale.

python -m benchmarks.layouts mnist DATA --device cpu
python -m benchmarks.layouts generated --device cuda
"""

import argparse
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.manifold import trustworthiness
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import direct
from benchmarks.command import Command
from benchmarks.report import Row
from benchmarks.vectors import clusters, manifold, numbered
from gpu_core.data.datasets import save_dataset

_JUDGED_POINTS = 3000
GENERATED: dict[str, Callable[[], np.ndarray]] = {
    "70,000 x 784, 10 clusters": lambda: clusters(70_000, 784, 10),
    "1 M x 128, 100 clusters": lambda: clusters(10**6, 128, 100),
    "1 M x 128, 5 clusters": lambda: clusters(10**6, 128, 5),
    "1 M x 128, 20,000 clusters": lambda: clusters(10**6, 128, 20_000),
    "1 M x 128, manifold": lambda: manifold(10**6, 128),
    "1 M x 128, noise": lambda: clusters(10**6, 128, 1),
}


def quality(values: np.ndarray, places: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    first = slice(_JUDGED_POINTS)
    return {
        "kNN accuracy": cross_val_score(KNeighborsClassifier(10), places, labels, cv=5).mean(),
        "trustworthiness": trustworthiness(values[first], places[first], n_neighbors=10),
    }


def mnist(options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    """The two take turns, so that they meet the same load."""
    data = np.load(options.data / "mnist" / "mnist-10k.npz")
    values = data["images"].reshape(len(data["labels"]), -1).astype(np.float32)
    save_dataset(numbered(values), folder)

    def ours(seed: int) -> tuple[float, np.ndarray]:
        output = (options.keep or folder) / f"seed-{seed}"
        fields = {"model": "largevis", "seed": seed}
        _, outcome = direct.run(folder, options.device, fields, keep=output)
        return outcome.timings["train"], np.load(output / "embeddings.npy")

    def peer(seed: int) -> tuple[float, np.ndarray]:
        from umap import UMAP

        started = time.perf_counter()
        places = UMAP().fit_transform(values)  # the seed would confine it to one thread
        return time.perf_counter() - started, places

    ways = {"largevis": ours}
    if options.device == "cpu" and find_spec("umap"):
        peer(0)  # its first call compiles
        ways["umap-learn"] = peer
    turns = [[way(1 + turn) for way in ways.values()] for turn in range(options.repeats)]
    for name, runs in zip(ways, zip(*turns, strict=True), strict=True):
        scores = [quality(values, places, data["labels"]) for _, places in runs]
        yield {
            "run": name,
            "train s": median(seconds for seconds, _ in runs),
            **{key: median(score[key] for score in scores) for key in scores[0]},
            **{f"least {key}": min(score[key] for score in scores) for key in scores[0]},
        }


def generated(options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    for name, make in GENERATED.items():
        if options.only not in name:
            continue
        save_dataset(numbered(make()), folder)
        specs = [{"model": "largevis", "seed": 1 + turn} for turn in range(options.repeats)]
        outcomes = [direct.run(folder, options.device, spec)[1] for spec in specs]
        yield {
            "run": name,
            "train s": median(outcome.timings["train"] for outcome in outcomes),
            "slowest s": max(outcome.timings["train"] for outcome in outcomes),
            "export s": median(outcome.timings["export"] for outcome in outcomes),
            "least recall": min(outcome.metrics["neighbor_recall"] for outcome in outcomes),
            "peak GiB": outcomes[0].peak_device_bytes / direct.GIB,
        }


def main() -> None:
    command = Command(__doc__, [mnist, generated])
    command.add_argument("--repeats", type=int, default=5)
    command.add_argument("--only", default="", help="a part of the generated sets' names")
    command.run()


if __name__ == "__main__":
    main()
