"""What partitions cost in quality and in speed.

python -m benchmarks.partitioned quality DATA --device cuda
python -m benchmarks.partitioned speed
python -m benchmarks.partitioned huge FOLDER
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks import direct
from benchmarks.graphs import skewed_graph
from benchmarks.public import BLOGCATALOG, DBLP
from benchmarks.report import Row, report
from gpu_core.backends import open_device
from gpu_core.catalog import MODELS
from gpu_core.datasets import Dataset, load_dataset, save_dataset
from gpu_core.job import TASKS, rehearse
from gpu_core.observer import Observer, Progress
from gpu_core.planning import declare, plan, resolve
from gpu_core.spec import TrainingSpec
from gpu_core.training import train

GIB = 2**30
WINDOW_5: dict[str, Any] = {"model": "deepwalk", "params": {"window": 5}}


def quality(options: argparse.Namespace) -> Iterator[Row]:
    graph = DBLP if options.device == "cuda" else BLOGCATALOG
    fields = {
        "model": "deepwalk",
        "evaluate": {"labels": "given", "train_share": graph.train_share},
    }
    with tempfile.TemporaryDirectory() as folder:
        dataset = direct.parse(graph.edges(options.data), "graph", Path(folder))
        named = {"labels": direct.parse(graph.labels(options.data), "labels", Path(folder))}
        quarter = direct.plan_for(dataset, options.device, fields).device_bytes // 4
        variants: dict[str, dict[str, int]] = {
            "resident": {},
            "quarter": {"memory_limit": quarter},
            **{f"{count} partitions": {"partitions": count} for count in (3, 4, 7)},
            **{f"{count} devices": {"devices": count} for count in (2, 3)},
        }
        for name, resources in variants.items():
            keep = options.keep and options.keep / f"{graph.name}-{name.replace(' ', '-')}"
            spec = fields | {"resources": resources}
            planned, outcome = direct.run(dataset, options.device, spec, named, keep)
            figures = {"partitions": planned.partitions, "train s": outcome.timings["train"]}
            yield {"run": f"{graph.name}, {name}", **figures, **outcome.metrics}


class Narrator(Observer):
    """Shows that a long run is alive."""

    def __init__(self) -> None:
        self._started, self._due = time.perf_counter(), 0.0

    def progress(self, progress: Progress) -> None:
        if (elapsed := time.perf_counter() - self._started) >= self._due:
            rate = progress.samples_per_second / 1e6
            print(f"{elapsed:.1f} s: {progress.fraction:.0%}, {rate:.0f} M/s", file=sys.stderr)
            self._due = elapsed + 5


def train_only(name: str, dataset: Dataset, fields: dict[str, Any]) -> Row:
    """On the first GPU, with evaluation but no export."""
    spec = resolve(TrainingSpec(**fields), dataset.counts)
    planned = plan(spec, dataset.counts, "cuda")
    layout = declare(spec, dataset.counts, "cuda", planned.partitions, planned.limit_bytes)
    task = TASKS[MODELS[spec.model].task](spec, dataset, {})
    rehearse(spec, task.toy(), planned.partitions, "cuda:0")
    with closing(open_device("cuda:0", planned.device_bytes)) as device:
        started = time.perf_counter()
        trained = train(task, spec, layout, planned.host_buffers, [device], Narrator())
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


def speed(options: argparse.Namespace) -> Iterator[Row]:
    graph, fields = skewed_graph(), WINDOW_5 | {"evaluate": {"holdout": 0.02}}
    quarter = plan(TrainingSpec(**fields), graph.counts, "cuda").device_bytes // 4
    yield train_only("resident", graph, fields)
    yield train_only("quarter", graph, fields | {"resources": {"memory_limit": quarter}})
    biased = {"model": "node2vec", "params": {"window": 5, "p": 0.25, "q": 4}}
    yield train_only("resident, node2vec", graph, fields | biased)
    yield train_only("resident, weighted", skewed_graph(weighted=True), fields)


def huge(options: argparse.Namespace) -> Iterator[Row]:
    """The first call generates the graph, so that the second's memory is the job's alone."""
    if not (options.data / "dataset.json").exists():
        save_dataset(skewed_graph(50_000_000, 250_000_000), options.data)
        yield {"run": "generated the graph; run this again to train on it"}
        return
    fields = {"epochs": 120, "evaluate": {"holdout": 0.001}, "resources": {"memory_limit": "8GiB"}}
    row = train_only("50 M nodes", load_dataset(options.data), WINDOW_5 | fields)
    yield {**row, "host GiB": direct.peak_host_bytes() / GIB}


def main() -> None:
    parts = {part.__name__: part for part in (quality, speed, huge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cpu", help="for quality")
    parser.add_argument("--keep", type=Path, help="a folder for the artifacts of quality")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    report(list(parts[options.part](options)), options.json)


if __name__ == "__main__":
    main()
