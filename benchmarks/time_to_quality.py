"""Quality against training time, for runs of several lengths.

python -m benchmarks.time_to_quality DATA --device cuda --plot docs/time-to-quality.png
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from benchmarks import direct
from benchmarks.command import Command
from benchmarks.knowledge import SPECS
from benchmarks.public import BLOGCATALOG, DBLP, Labelled
from benchmarks.report import Row
from gpu_core.data.datasets import load_dataset
from gpu_core.job.plan import resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.spec.spec import DeviceKind

LENGTHS = (0.15, 0.3, 0.6, 1, 2)
EPOCHS = (3, 10, 28)
REPEATS = 5

# Measured separately, on the same kind of machine: seconds, and quality.
PEERS: dict[tuple[str, str], tuple[str, list[tuple[float, float]]]] = {
    ("cuda", "blogcatalog"): ("GraphVite", [(3.3, 0.388)]),
    ("cuda", "com-dblp"): ("GraphVite", [(8.3, 0.707)]),
    ("cuda", "fb15k-237"): ("PyTorch", [(4.5, 0.315), (21, 0.357), (82, 0.379)]),
    ("cpu", "blogcatalog"): ("gensim", [(40, 0.360)]),
}
TITLES = {
    "blogcatalog": "BlogCatalog, DeepWalk: micro-F1",
    "com-dblp": "com-DBLP, DeepWalk: micro-F1",
    "fb15k-237": "FB15k-237, ComplEx: MRR",
}


def classified(graph: Labelled, data: Path, kind: DeviceKind, scratch: Path) -> Iterator[Row]:
    folder, named = direct.parse_labelled(graph, data, scratch)
    evaluate = {"evaluate": {"labels": "given", "train_share": graph.train_share}}
    dataset = load_dataset(folder)
    usual = resolve(TrainingSpec(model="deepwalk"), dataset.counts).epochs
    assert usual is not None
    for length in LENGTHS:
        fields = {"model": "deepwalk", "epochs": length * usual}
        seconds = direct.train_only(dataset, fields, kind, REPEATS)["train s"]
        quality = direct.run(folder, kind, fields | evaluate, named)[1].metrics["micro_f1"]
        yield {"data": graph.name, "train s": seconds, "quality": quality}


def ranked(data: Path, scratch: Path) -> Iterator[Row]:
    train, named = direct.parse_splits(data / "fb15k-237", scratch)
    fields = yaml.safe_load((SPECS / "fb15k-237-complex-short.yaml").read_text())
    for epochs in EPOCHS:
        fields |= {"epochs": epochs, "evaluate": {"valid": "given", "test": "given"}}
        outcome = direct.run(train, "cuda", fields, named)[1]
        seconds, quality = outcome.timings["train"], outcome.metrics["mrr"]
        yield {"data": "fb15k-237", "train s": seconds, "quality": quality}


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    data, kind = options.data, options.device
    yield from classified(BLOGCATALOG, data, kind, scratch)
    if kind == "cuda":
        yield from classified(DBLP, data, kind, scratch)
        yield from ranked(data, scratch)


def plot(rows: Sequence[Mapping[str, Any]], kind: DeviceKind, file: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    names = list(dict.fromkeys(row["data"] for row in rows))
    figure = Figure((2 + 3.2 * len(names), 3.2), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        own = [(row["train s"], row["quality"]) for row in rows if row["data"] == name]
        peer, points = PEERS[kind, name]
        axes.semilogx(*zip(*own, strict=True), "o-", color="#c2410c", label="graphkiln")
        axes.semilogx(*zip(*points, strict=True), "s--", color="#64748b", label=peer)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.set(title=TITLES[name], xlabel=f"Seconds of training ({kind})")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right", frameon=False)
    figure.savefig(file, dpi=110)


def main() -> None:
    command = Command(__doc__, [measure])
    command.add_argument("--plot", type=Path, help="needs Matplotlib")
    options, rows = command.run()
    if options.plot:
        plot(rows, options.device, options.plot)


if __name__ == "__main__":
    main()
