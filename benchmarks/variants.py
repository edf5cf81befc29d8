"""DeepWalk on com-DBLP: by default, in 16 bits, shortened, and in partitions.

python -m benchmarks.variants DATA --device cuda
GRAPHKILN_CUDA_CAPABILITY=80 python -m benchmarks.variants DATA --device cuda --only default
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from benchmarks import direct
from benchmarks.command import Command
from benchmarks.knowledge import SPECS
from benchmarks.public import DBLP
from benchmarks.report import Row

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "float16": {"params": {"precision": "float16"}},
    "short": yaml.safe_load((SPECS / "com-dblp-short.yaml").read_text()),
    "partitions": {"resources": {"partitions": 4}},
}
SEEDS = range(1, 6)


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    dataset, labels = direct.parse_labelled(DBLP, options.data, scratch)
    evaluate = {"labels": "given", "train_share": DBLP.train_share}
    for name in options.only:
        fields = {"model": "deepwalk", "evaluate": evaluate, "outputs": ["embeddings.parquet"]}
        runs = []
        for seed in SEEDS:
            spec = fields | VARIANTS[name] | {"seed": seed}
            keep = options.keep and options.keep / f"{DBLP.name}-{name}-{seed}"
            _, outcome = direct.run(dataset, options.device, spec, labels, keep)
            runs.append({"train s": outcome.timings["train"], **outcome.metrics})
        yield {"variant": name, **{key: median(run[key] for run in runs) for key in runs[0]}}


def main() -> None:
    command = Command(__doc__, [measure])
    command.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS)
    command.run()


if __name__ == "__main__":
    main()
