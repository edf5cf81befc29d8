"""Training on large generated data. `--share` scales it down.

python -m benchmarks.large models --device cuda --only synthetic/deepwalk points/largevis
python -m benchmarks.large generate FOLDER                 Twitter's size, as Parquet parts
python -m benchmarks.large read FOLDER                     within 32 GiB
python -m benchmarks.large train FOLDER --device cuda      with a holdout, to one Parquet file
"""

import tarfile
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks import direct, graphs
from benchmarks.command import Command, changed
from benchmarks.report import Row
from benchmarks.stages import tables
from gpu_core.catalog import task_of
from gpu_core.data.datasets import Dataset, Graph, load_dataset, save_dataset
from gpu_core.data.readers.read import read_dataset
from gpu_core.job.inputs import Inputs

_RUNS = ["synthetic/deepwalk", "triples/complex", "pairs/als", "points/largevis", "points/topk"]


def inputs_of(name: str, model: str, share: float) -> Inputs:
    """A recommender that takes features gets times, and eight tags for each item."""

    def scaled(*counts: float) -> Iterator[int]:
        return (round(share * count) for count in counts)

    dataset: Dataset
    if name == "pairs":
        users, items, pairs = scaled(10e6, 1e6, 200e6)
        tags = graphs.tags_of(items) if task_of(model).takes_features else None
        dataset = graphs.skewed_interactions(users, items, pairs, bool(tags))
        return Inputs(replace(dataset, weights=None), tags)
    if name == "triples":  # Wikidata5m's size
        entities, count = scaled(5e6, 21e6)
        return Inputs(graphs.skewed_triples(entities, 822, count))
    if name == "points":
        return Inputs(graphs.clusters(next(scaled(1e6)), 128, 100))
    nodes, edges = scaled(graphs.YOUTUBE_NODES, graphs.YOUTUBE_EDGES)
    return Inputs(graphs.skewed_graph(nodes, edges))


def models(options: Namespace, _: Path) -> Iterator[Row]:
    for run in options.only:
        name, model = run.split("/")
        inputs, fields = (
            inputs_of(name, model, options.share),
            changed({"model": model}, options.set),
        )
        yield {"run": run, **direct.train_only(inputs, fields, options.device, options.repeats)}


def generate(options: Namespace, _: Path) -> Iterator[Row]:
    """In groups of fewer nodes, repeats would leave under 2^31 arcs."""
    options.data.mkdir(parents=True, exist_ok=True)
    parts = tables.edges(round(options.share * 40e6), round(options.share * 1.2e9), group=1000)
    with tarfile.open(file := options.data / "parts.tar", "w") as archive:
        for number, table in enumerate(parts):
            pq.write_table(table, part := BytesIO(), compression="none", use_dictionary=False)
            member = tarfile.TarInfo(f"part-{number:05}.parquet")
            member.size = part.tell()
            part.seek(0)
            archive.addfile(member, part)
    yield {"GB": file.stat().st_size / 1e9}


def read(options: Namespace, scratch: Path) -> Iterator[Row]:
    file, started = options.data / "parts.tar", time.perf_counter()
    budget = round(32 * direct.GIB * options.share)
    graph = read_dataset(file, "graph", scratch=scratch, memory=budget).dataset
    save_dataset(graph, options.data / "dataset")
    seconds, peak = time.perf_counter() - started, direct.peak_host_bytes() / direct.GIB
    yield {"read s": seconds, "peak GiB": peak, "arcs": graph.counts.arcs}


def degree_auc(graph: Graph, count: int = 100_000) -> float:
    """Of the product of an edge's degrees, without that edge, against random pairs."""
    random, degrees = np.random.default_rng(0), np.diff(graph.offsets)
    arcs = np.sort(random.integers(len(graph.neighbors), size=count))
    ends = np.searchsorted(graph.offsets, arcs, "right") - 1, graph.neighbors[arcs]
    true = (degrees[ends[0]] - 1) * (degrees[ends[1]] - 1)
    false = np.sort(random.choice(degrees, (2, count)).prod(axis=0))
    return float(
        np.mean([np.searchsorted(false, true, side) for side in ("left", "right")]) / count
    )


def train(options: Namespace, _: Path) -> Iterator[Row]:
    folder, started = options.data / "dataset", time.perf_counter()
    fields = {"model": "deepwalk", "dim": 64, "outputs": ["embeddings.parquet"]}
    fields["evaluate"] = {"holdout": 0.001, "refit": False}
    outcome = direct.run(folder, options.device, changed(fields, options.set))[1]
    row = {"whole s": time.perf_counter() - started, **outcome.timings, **outcome.metrics}
    graph = load_dataset(folder)
    assert isinstance(graph, Graph)
    yield row | {"degree auc": degree_auc(graph), "GiB": direct.peak_host_bytes() / direct.GIB}


if __name__ == "__main__":
    command = Command(__doc__, [models, generate, read, train])
    command.add_argument("--only", nargs="+", default=_RUNS, metavar="DATA/MODEL")
    command.add_argument("--share", type=float, default=1, help="of the ids and rows")
    command.add_argument("--repeats", type=int, default=1)
    command.add_argument("--set", action="append", default=[], metavar="FIELD=VALUE")
    command.run()
