"""The share of the GPU's limit that each kernel reaches, in real runs.

python -m benchmarks.kernels
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import cupy as cp
import numpy as np

from benchmarks import direct
from benchmarks.graphs import clusters, skewed_graph, skewed_triples
from benchmarks.report import Row, report
from gpu_core.data.datasets import Dataset
from gpu_core.devices.cuda.launch import Kernel, Repeater, SideStream
from gpu_core.devices.cuda.products import multiply
from gpu_core.engine.contrastive import cuda as knowledge
from gpu_core.job.inputs import Inputs
from gpu_core.tasks.nodes.tiles import MASKS, NEGATIVE_COUNT, NEGATIVES, SIDE, TAILS

NODES, EDGES = 10_000_000, 43_000_000
ENTITIES, RELATIONS, TRIPLES, DIM, BATCH = 14_505, 237, 272_115, 2000, 1000  # as FB15k-237
POINTS, FEATURES, NEGATIVES_OF_A_POINT = 250_000, 128, 512
REPEATS = 5
_BLOCKS, _THREADS, _SIDE = 2**19, 256, 8192
_LAUNCH = Kernel.__call__


def _seconds(work: Callable[[], object]) -> float:
    """The median of five, after one to warm up."""
    marks = [cp.cuda.Event() for _ in range(6)]
    for mark in marks:
        work()
        mark.record()
    marks[-1].synchronize()
    return median(map(cp.cuda.get_elapsed_time, marks[:-1], marks[1:])) / 1000


def limits(table_rows: int, graph_words: int) -> dict[str, float]:
    """What the GPU can do at best, a second, of each kind of work that bounds a kernel.

    Random access is measured on arrays of the given sizes.
    """
    module = cp.RawModule(code=Path(__file__).with_suffix(".cu").read_text())
    table = cp.zeros((table_rows, 128), np.float32)

    def per_thread(name: str, count: int) -> float:
        launch = ((_BLOCKS,), (_THREADS,), (table, np.int64(count)))
        return 4 * _BLOCKS * _THREADS / _seconds(lambda: module.get_function(name)(*launch))

    words, rows = per_thread("read_words", graph_words), per_thread("move_rows", table_rows) / 32
    one, other = table[: 2**21], table[2**21 : 2**22]
    floats = cp.asarray(np.random.default_rng(0).standard_normal((_SIDE, _SIDE), np.float32))
    halves, result = (floats.view(np.uint32) >> 16).astype(np.uint16), cp.empty_like(floats)
    product = (result, halves, halves, (1, _SIDE, _SIDE, _SIDE), (False, True))
    return {
        "random rows": rows,
        "random words": words,
        "bytes": 2 * one.nbytes / _seconds(lambda: one.data.copy_from(other.data, one.nbytes)),
        "bfloat16 operations": 2 * _SIDE**3 / _seconds(lambda: multiply(*product)),
        "float32 operations": 2
        * _SIDE**3
        / _seconds(lambda: cp.matmul(floats, floats, out=result)),
    }


class Demand(NamedTuple):
    """The least that a launch must do, of the work that bounds it."""

    limit: str
    amount: Callable[[tuple[Any, ...]], float]
    """Is given the launch's blocks and arguments."""


def distinct_rows(tiles: np.ndarray) -> float:
    """In a tile, on average. A row that it repeats is moved only once."""
    parts = np.hsplit(tiles[:, :MASKS], [TAILS, NEGATIVES])
    return sum(len(set(rows)) for part in parts for rows in part) / len(tiles)


def compared_pairs(chunk: np.ndarray) -> int:
    """Of a `SearchChunk`, as a launch packs it."""
    return math.prod(chunk.view(np.int32)[:2].tolist())


NODE_DEMANDS = {
    "train_tiles": Demand("random rows", lambda a: a[2] * distinct_rows(a[1][:64].get())),
    # A step reads a node's offsets, and then one of its neighbours.
    "sample_walks": Demand("random words", lambda a: a[2] * (2 * SIDE - 1 + NEGATIVE_COUNT)),
}
KNOWLEDGE_DEMANDS = {
    "products": Demand("bfloat16 operations", lambda a: 2 * math.prod(a[3])),
    # A gradient is read, values and state are read and written, and an operand is written.
    "update": Demand("bytes", lambda a: (a[2] - BATCH) * DIM * (4 + 8 + 8 + 2)),
    "loss_and_grad": Demand("bytes", lambda a: BATCH * (ENTITIES + 2 * RELATIONS) / 2 * (4 + 2)),
    "make_queries": Demand("bytes", lambda a: BATCH * DIM * (3 * 4 + 2 * 2)),
    "backward_samples": Demand("bytes", lambda a: BATCH * DIM * (5 + 2 + 2) * 4),
    "merge": Demand("bytes", lambda a: BATCH * DIM * 3 * 4),
}
LAYOUT_DEMANDS = {
    "screen": Demand("bfloat16 operations", lambda a: 2 * FEATURES * compared_pairs(a[5])),
    "add_gradient": Demand("float32 operations", lambda a: POINTS * NEGATIVES_OF_A_POINT * 19),
}


class Launch(NamedTuple):
    start: cp.cuda.Event
    end: cp.cuda.Event
    amount: float


def timed_run(
    dataset: Dataset, fields: dict[str, Any], demands: Mapping[str, Demand]
) -> dict[str, tuple[float, float]]:
    """For each kernel: its seconds and its amount of work."""
    launches: dict[str, list[Launch]] = defaultdict(list)

    def timed(name: str, function: Callable[..., None], *arguments: Any) -> None:
        start, end = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        function(*arguments)
        end.record()
        amount = demands[name].amount(arguments) if name in demands else 0
        launches[name].append(Launch(start, end, amount))

    def launch(kernel: Kernel, *arguments: Any) -> None:
        timed(kernel.name, partial(_LAUNCH, kernel), *arguments)

    with (
        patch.object(Kernel, "__call__", launch),
        patch.object(knowledge, "multiply", partial(timed, "products", multiply)),
        # Launches are timed one by one, so they are neither replayed nor run side by side.
        patch.object(Repeater, "repeat", lambda _, work, count: [work() for _ in range(count)]),
        patch.object(SideStream, "beside", lambda *_: nullcontext()),
        # The tiny job that loads the kernels would count as launches of full size.
        patch("gpu_core.job.fit.precompile"),
    ):
        direct.train_only(Inputs(dataset), fields)
    return {
        name: (
            sum(cp.cuda.get_elapsed_time(one.start, one.end) for one in own) / 1000,
            sum(one.amount for one in own),
        )
        for name, own in launches.items()
    }


def shares(
    best: Mapping[str, float], dataset: Dataset, fields: dict[str, Any], demands: dict[str, Demand]
) -> Iterator[Row]:
    runs = [timed_run(dataset, fields, demands) for _ in range(REPEATS)]
    seconds = {name: median(run[name][0] for run in runs) for name in runs[0]}
    for name in sorted(seconds, key=seconds.__getitem__, reverse=True):
        row = {"model": fields["model"], "kernel": name, "seconds": seconds[name]}
        row["share of time"] = seconds[name] / sum(seconds.values())
        if name in demands:
            limit, rate = demands[name].limit, runs[0][name][1] / seconds[name]
            row |= {"limit": limit, "a second": rate, "share of limit": rate / best[limit]}
        yield row


def measure(models: list[str]) -> Iterator[Row]:
    best = limits(table_rows=2 * NODES, graph_words=2 * NODES + 2 * EDGES)
    cp.get_default_memory_pool().free_all_blocks()
    yield from ({"limit": name, "a second": rate} for name, rate in best.items())
    if "deepwalk" in models:
        fields = {"model": "deepwalk", "epochs": 50, "params": {"window": 5}}
        yield from shares(best, skewed_graph(NODES, EDGES), fields, NODE_DEMANDS)
    if "complex" in models:
        params = {"loss": "softmax", "batch_size": BATCH, "n3": 0.05, "relation_weight": 4}
        fields = {"model": "complex", "dim": DIM, "epochs": 1, "params": params}
        triples = skewed_triples(ENTITIES, RELATIONS, TRIPLES)
        yield from shares(best, triples, fields, KNOWLEDGE_DEMANDS)
    if "largevis" in models:
        fields = {"model": "largevis", "params": {"negatives": NEGATIVES_OF_A_POINT}}
        yield from shares(best, clusters(POINTS, FEATURES, 100), fields, LAYOUT_DEMANDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["deepwalk", "complex", "largevis"])
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    report(measure(options.only), options.json)


if __name__ == "__main__":
    main()
