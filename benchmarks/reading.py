"""Time and memory of reading an edge list with text ids, beside pyarrow and pandas.

    python -m benchmarks.reading --edges 2000000 20000000

Each contender runs in a fresh process, in turn. `service` is the time from the start of an upload
to a ready dataset, and its memory is that of the API process.
"""

import argparse
import json
import resource
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gpu_core.datasets import save_dataset
from gpu_core.readers.options import ReadLimits, ReadOptions
from gpu_core.readers.read import read_dataset
from graphkiln.client import Client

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
    from graphkiln.embedded import private_service

    latencies, resident, done = [], [], threading.Event()

    def probe(url: str) -> None:
        with httpx.Client(trust_env=False) as http:
            while not done.wait(0.1):
                latencies.append(http.get(f"{url}/healthz").raise_for_status().elapsed)
                resident.append(psutil.Process().memory_info().rss)

    with private_service() as url, Client(url) as client:
        client.estimate({"model": "line", "counts": {"nodes": 2, "edges": 1}})
        time.sleep(5)  # a service that is already up has its processes started
        before = psutil.Process().memory_info().rss
        prober = threading.Thread(target=probe, args=[url])
        prober.start()
        began = time.perf_counter()
        dataset = client.wait_for_dataset(client.upload(path).id)
        seconds = time.perf_counter() - began
        done.set()
        prober.join()
    if dataset.error:
        raise RuntimeError(dataset.error.detail)
    return {
        "seconds": seconds,
        "api_growth_bytes": max(resident, default=before) - before,
        "slowest_healthz_seconds": max((each.total_seconds() for each in latencies), default=0),
    }


def _measure(contender: Callable[[Path], Figures], path: Path) -> Figures:
    began, cpu_began = time.perf_counter(), time.process_time()
    figures = contender(path)
    if figures:
        return figures
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": time.process_time() - cpu_began,
        "peak_bytes": peak if sys.platform == "darwin" else peak * 1024,
    }


def compare(edges: int, weighted: bool, repeats: int, contenders: list[str]) -> dict[str, Figures]:
    """The fastest run of each."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder) / "edges.tsv"
        fresh.submit(write_edges, path, edges, weighted).result()
        for name in contenders * repeats:
            runs[name].append(fresh.submit(_measure, CONTENDERS[name], path).result())
    return {name: min(each, key=lambda run: run["seconds"]) for name, each in runs.items()}


CONTENDERS = {
    "pyarrow": with_pyarrow,
    "reader": with_reader,
    "service": with_service,
    **({"pandas": with_pandas} if find_spec("pandas") else {}),
}


def _describe(edges: int, figures: Figures) -> str:
    if "peak_bytes" in figures:
        return (
            f"CPU {figures['cpu_seconds']:.1f} s, peak {figures['peak_bytes'] / edges:.0f} B/edge"
        )
    return (
        f"API grew {figures['api_growth_bytes'] / 2**20:.0f} MiB, slowest /healthz "
        f"{figures['slowest_healthz_seconds'] * 1000:.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--weighted", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(CONTENDERS), default=list(CONTENDERS))
    parser.add_argument("--json", type=Path, help="also write the figures here")
    arguments = parser.parse_args()
    contenders = list(dict.fromkeys(["pyarrow", *arguments.only]))
    results = {}
    for edges in arguments.edges:
        results[edges] = compare(edges, arguments.weighted, arguments.repeats, contenders)
        for name, figures in results[edges].items():
            seconds = figures["seconds"]
            ratio = seconds / results[edges]["pyarrow"]["seconds"]
            details = _describe(edges, figures)
            print(f"{edges:>12,}  {name:8} {seconds:6.2f} s {ratio:5.2f}x  {details}", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
