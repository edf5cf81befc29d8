"""Quality against training time, for runs of several lengths.

python -m benchmarks.time_to_quality DATA --plot docs/time-to-quality.png
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from benchmarks import direct
from benchmarks.knowledge import SPECS
from benchmarks.public import BLOGCATALOG, DBLP
from benchmarks.report import Row, report
from gpu_core.datasets import load_dataset
from gpu_core.planning import resolve
from gpu_core.spec import TrainingSpec

LENGTHS = (0.15, 0.3, 0.6, 1, 2)
EPOCHS = (3, 10, 28)
REPEATS = 5

# Measured separately on an H100: seconds, and quality.
PEERS = {
    "blogcatalog": ("GraphVite", [(3.3, 0.388)]),
    "com-dblp": ("GraphVite", [(8.3, 0.707)]),
    "fb15k-237": ("PyTorch", [(4.5, 0.315), (21, 0.357), (82, 0.379)]),
}
TITLES = {
    "blogcatalog": "BlogCatalog, DeepWalk: micro-F1",
    "com-dblp": "com-DBLP, DeepWalk: micro-F1",
    "fb15k-237": "FB15k-237, ComplEx: MRR",
}


def measure(data: Path, scratch: Path) -> Iterator[Row]:
    for graph in (BLOGCATALOG, DBLP):
        dataset = direct.parse(graph.edges(data), "graph", scratch)
        named = {"labels": direct.parse(graph.labels(data), "labels", scratch)}
        evaluate = {"evaluate": {"labels": "given", "train_share": graph.train_share}}
        usual = resolve(TrainingSpec(model="deepwalk"), load_dataset(dataset).counts).epochs or 0
        for length in LENGTHS:
            fields = {"model": "deepwalk", "epochs": length * usual}
            seconds = direct.train_only(load_dataset(dataset), fields, repeats=REPEATS)["train s"]
            quality = direct.run(dataset, "cuda", fields | evaluate, named)[1].metrics["micro_f1"]
            yield {"data": graph.name, "train s": seconds, "quality": quality}
    train, valid, test = (
        direct.parse(data / "fb15k-237" / f"{split}.tsv.gz", "triples", scratch)
        for split in ("train", "valid", "test")
    )
    fields = yaml.safe_load((SPECS / "fb15k-237-complex-short.yaml").read_text())
    for epochs in EPOCHS:
        fields |= {"epochs": epochs, "evaluate": {"valid": "given", "test": "given"}}
        outcome = direct.run(train, "cuda", fields, {"valid": valid, "test": test})[1]
        seconds, quality = outcome.timings["train"], outcome.metrics["mrr"]
        yield {"data": "fb15k-237", "train s": seconds, "quality": quality}


def plot(rows: Sequence[dict[str, Any]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 3.2), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, len(TITLES)), TITLES.items(), strict=True):
        own = [(row["train s"], row["quality"]) for row in rows if row["data"] == name]
        peer, points = PEERS[name]
        axes.semilogx(*zip(*own, strict=True), "o-", color="#c2410c", label="graphkiln")
        axes.semilogx(*zip(*points, strict=True), "s--", color="#64748b", label=peer)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(title=title, xlabel="Seconds of training on an H100")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right", frameon=False)
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--json", type=Path, default=Path("time-to-quality.json"))
    parser.add_argument("--plot", type=Path, help="needs Matplotlib")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(measure(options.data, Path(scratch)), options.json)
    if options.plot:
        plot(json.loads(options.json.read_text()), options.plot)


if __name__ == "__main__":
    main()
