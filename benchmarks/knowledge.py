"""The knowledge-graph models on the public benchmarks and on a large generated graph.

python -m benchmarks.knowledge quality DATA --device cuda [--only wn18rr-transe ...]
python -m benchmarks.knowledge stopping DATA --device cuda
python -m benchmarks.knowledge epoch DATA --device cuda
python -m benchmarks.knowledge large

DATA has the folders fb15k-237, wn18rr and umls. A GPU runs each file in benchmarks/specs, and a CPU
runs every model with its defaults on UMLS.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import yaml

from benchmarks import direct
from benchmarks.command import Command
from benchmarks.graphs import skewed_triples
from benchmarks.report import Row
from gpu_core.data.datasets import Triples, load_dataset
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS

SPECS = Path(__file__).with_name("specs")
DATA_SETS = ("fb15k-237", "wn18rr", "umls")


def quality(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    specs = {path.stem: yaml.safe_load(path.read_text()) for path in sorted(SPECS.glob("*.yaml"))}
    specs |= {f"umls-{model}": {"model": model} for model in KNOWLEDGE_MODELS}
    # The larger sets would take hours on a CPU.
    usual = [
        run for run in specs if run.startswith("umls" if options.device == "cpu" else DATA_SETS[:2])
    ]
    for run in options.only or usual:
        name, fields = next(name for name in DATA_SETS if run.startswith(name)), specs[run]
        fields["evaluate"] = {"valid": "given", "test": "given", **fields.get("evaluate", {})}
        train, named = direct.parse_splits(options.data / name, scratch)
        keep = options.keep and options.keep / run
        _, outcome = direct.run(train, options.device, fields, named, keep)
        metrics = {
            key: outcome.metrics[key] for key in ("valid_mrr", "mrr", "hits_at_10", "best_epoch")
        }
        yield {"spec": run, "train s": outcome.timings["train"], **metrics}


def stopping(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """The test set is ranked by a second job, so that the first has `valid` alone."""
    train, named = direct.parse_splits(options.data / "umls", scratch)
    for seed in range(1, 6):
        fields, row = {"model": "complex", "seed": seed}, {"seed": float(seed)}
        for name, given in (("without", {}), ("with valid", {"valid": named["valid"]})):
            keep, spec = (
                scratch / f"{name}-{seed}",
                fields | {"evaluate": dict.fromkeys(given, "given")},
            )
            direct.run(train, options.device, spec, given, keep)
            scoring = {
                "epochs": 0,
                "init_from": {"job": "it"},
                "evaluate": dict.fromkeys(named, "given"),
            }
            row[name] = direct.run(train, options.device, fields | scoring, named, init_from=keep)[
                1
            ].metrics["mrr"]
        yield dict(row)


def epoch(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    from benchmarks.torch_peer import BATCH, torch_epoch_seconds

    train = direct.parse_split(options.data / "fb15k-237", "train", scratch)
    data, on_gpu = load_dataset(train), options.device == "cuda"
    assert isinstance(data, Triples)
    dim, epochs = (2000, 2) if on_gpu else (256, 0.1)
    params = {"loss": "softmax", "batch_size": BATCH, "n3": 0.05, "relation_weight": 4}
    fields = {"model": "complex", "dim": dim, "epochs": epochs, "params": params}
    peer = torch_epoch_seconds(data, dim, options.device, min(epochs, 1))
    next(peer)  # to warm up
    turns = [
        (direct.run(train, options.device, fields)[1].timings["train"] / epochs, next(peer))
        for _ in range(5)
    ]
    for trainer, seconds in zip(("graphkiln", "PyTorch"), zip(*turns, strict=True), strict=True):
        yield {"trainer": trainer, "epoch s": median(seconds)}


def large(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Wikidata5m's size. A triple is two samples, one in each direction."""
    data = skewed_triples(5_000_000, 822, 21_000_000)
    fields = {"model": "complex", "dim": 512, "epochs": 5, "params": {"negatives": 1024}}
    for name, resources in (("resident", {}), ("4 GiB", {"memory_limit": "4GiB"})):
        yield {"run": name, **direct.train_only(data, fields | {"resources": resources}, repeats=3)}


def main() -> None:
    command = Command(__doc__, [quality, stopping, epoch, large])
    command.add_argument("--only", nargs="+", help="names of specs")
    command.run()


if __name__ == "__main__":
    main()
