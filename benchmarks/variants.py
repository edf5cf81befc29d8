"""DeepWalk by default, in 16 bits, shortened, and in partitions.

python -m benchmarks.variants DATA --device cuda
GRAPHKILN_CUDA_CAPABILITY=80 python -m benchmarks.variants DATA --device cuda --only default
python -m benchmarks.variants DATA --device cuda --only default float16 --graphs cora ppi
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from benchmarks import direct
from benchmarks.command import Command
from benchmarks.knowledge import SPECS
from benchmarks.public import DBLP, SMALL
from benchmarks.report import Row

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "float16": {"params": {"precision": "float16"}},
    "short": yaml.safe_load((SPECS / "com-dblp-short.yaml").read_text()),
    "partitions": {"resources": {"partitions": 4}},
}
GRAPHS = {graph.name: graph for graph in (DBLP, *SMALL)}
SEEDS = range(1, 6)


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    for graph, name in product(map(GRAPHS.__getitem__, options.graphs), options.only):
        dataset, labels = direct.parse_labelled(graph, options.data, scratch)
        evaluate = {"labels": "given", "train_share": graph.train_share}
        fields = {"model": "deepwalk", "evaluate": evaluate, "outputs": ["embeddings.parquet"]}
        runs = []
        for seed in SEEDS:
            spec = fields | VARIANTS[name] | {"seed": seed}
            keep = options.keep and options.keep / f"{graph.name}-{name}-{seed}"
            _, outcome = direct.run(dataset, options.device, spec, labels, keep)
            runs.append({"train s": outcome.timings["train"], **outcome.metrics})
        medians = {key: median(run[key] for run in runs) for key in runs[0]}
        yield {"graph": graph.name, "variant": name, **medians}


def main() -> None:
    command = Command(__doc__, [measure])
    command.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS)
    command.add_argument("--graphs", nargs="+", choices=GRAPHS, default=[DBLP.name])
    command.run()


if __name__ == "__main__":
    main()
