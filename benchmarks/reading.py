"""Time and memory of reading an edge list with text ids, beside pyarrow and pandas.

    python -m benchmarks.reading --edges 2000000 20000000

Each contender runs in a fresh process, in turn. `service` is the time from the start of an upload
to a ready dataset, and its memory is that of the API process.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.harness.calls import Calls
from benchmarks.harness.installation import Graphkiln
from benchmarks.report import Row, report
from gpu_core.data.datasets import save_dataset
from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import read_dataset
from graphkiln import Client

Figures = dict[str, float]

EDGES_PER_NODE = 10
_ROWS_AT_ONCE = 2**20


def write_edges(path: Path, edges: int, weighted: bool) -> None:
    random = np.random.default_rng(0)
    numbers = pa.array(np.arange(edges // EDGES_PER_NODE)).cast(pa.string())
    ids = pc.binary_join_element_wise("user_", numbers, "")
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as file:
        for start in range(0, edges, _ROWS_AT_ONCE):
            rows = min(_ROWS_AT_ONCE, edges - start)
            columns = {end: ids.take(random.integers(len(ids), size=rows)) for end in "ab"}
            if weighted:
                columns["weight"] = random.integers(1, 1000, rows) / 100
            csv.write_csv(pa.table(columns), file, options)


def with_pyarrow(path: Path) -> Figures:
    unnamed = csv.ReadOptions(autogenerate_column_names=True)
    table = csv.read_csv(path, unnamed, csv.ParseOptions(delimiter="\t"))
    pc.dictionary_encode(pa.chunked_array(table[0].chunks + table[1].chunks))
    return {}


def with_pandas(path: Path) -> Figures:
    import pandas as pd

    frame = pd.read_csv(path, sep="\t", header=None)
    pd.factorize(pd.concat([frame[0], frame[1]]))
    return {}


def with_reader(path: Path) -> Figures:
    reading = read_dataset(path, "graph", path.name, ReadOptions(), ReadLimits())
    with TemporaryDirectory() as folder:
        save_dataset(reading.dataset, Path(folder))
    return {}


def with_service(path: Path) -> Figures:
    with (
        TemporaryDirectory() as folder,
        Graphkiln("serve", Path(folder) / "log", {"devices": "cpu"}) as service,
        Client(service.url) as client,
        Calls(service.url) as calls,
        ThreadPoolExecutor(1) as beside,
    ):
        api = psutil.Process(service.process.pid)
        calls.upload(b"a,b\n")
        while sum(child.cpu_percent(0.5) for child in api.children()) > 5:
            pass  # a service that is already up has started its spare processes

        def upload_and_wait() -> Figures:
            began = time.perf_counter()
            stored = client.upload(path)
            uploaded = time.perf_counter()
            if error := client.wait_for_dataset(stored.id).error:
                raise RuntimeError(error.detail)
            return {"seconds": time.perf_counter() - began, "upload_seconds": uploaded - began}

        resident, latencies = [api.memory_info().rss], [0.0]
        timing = beside.submit(upload_and_wait)
        while not wait([timing], 0.1).done:
            latencies.append(calls.get("/healthz").raise_for_status().elapsed.total_seconds())
            resident.append(api.memory_info().rss)
    return timing.result() | {
        "api_growth_mib": (max(resident) - resident[0]) / 2**20,
        "slowest_healthz_ms": max(latencies) * 1000,
    }


CONTENDERS = {
    "pyarrow": with_pyarrow,
    "reader": with_reader,
    "service": with_service,
    **({"pandas": with_pandas} if find_spec("pandas") else {}),
}


def _measure(contender: str, path: Path, edges: int) -> Figures:
    began, cpu_began = time.perf_counter(), time.process_time()
    if own_figures := CONTENDERS[contender](path):
        return own_figures
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": time.process_time() - cpu_began,
        "peak_bytes_per_edge": peak * (1 if sys.platform == "darwin" else 1024) / edges,
    }


def compare(edges: int, weighted: bool, repeats: int, contenders: list[str]) -> list[Row]:
    """The fastest run of each."""
    runs: dict[str, list[Figures]] = {name: [] for name in ("pyarrow", *contenders)}
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder) / "edges.tsv"
        fresh.submit(write_edges, path, edges, weighted).result()
        for name in list(runs) * repeats:
            runs[name].append(fresh.submit(_measure, name, path, edges).result())
    best = {name: min(each, key=lambda run: run["seconds"]) for name, each in runs.items()}
    bare = best["pyarrow"]["seconds"]
    return [
        {"edges": edges, "contender": name, "ratio": figures["seconds"] / bare, **figures}
        for name, figures in best.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--weighted", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(CONTENDERS), default=list(CONTENDERS))
    parser.add_argument("--json", type=Path, help="also write the rows here")
    arguments = parser.parse_args()
    rows = []
    for edges in arguments.edges:
        rows += compare(edges, arguments.weighted, arguments.repeats, arguments.only)
    report(rows, arguments.json)


if __name__ == "__main__":
    main()
