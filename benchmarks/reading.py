"""Time and memory of reading an edge list, beside DuckDB, pyarrow and pandas.

    python -m benchmarks.reading --edges 2000000 20000000
    python -m benchmarks.reading --edges 200000000 --only reader --repeats 1 --memory 4GiB

Each contender runs in a fresh process, in turn. DuckDB numbers the ids in any order and writes the
sorted targets of both directions, without merging repeats. pyarrow and pandas only number the ids.
`service` is the time from the start of an upload to a ready dataset. A peak is of all resident
memory, the pages of mapped files included.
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
from pydantic import ByteSize, TypeAdapter

from benchmarks.harness.calls import Calls
from benchmarks.harness.installation import Graphkiln
from benchmarks.report import Row, report
from gpu_core.data.checksums import write_checksums
from gpu_core.data.datasets import save_dataset
from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import read_dataset
from graphkiln import Client

Figures = dict[str, float]

EDGES_PER_NODE = 10
_ROWS_AT_ONCE = 2**20


def write_edges(path: Path, edges: int, weighted: bool, numeric: bool = False) -> None:
    """Ids such as `user_7` are drawn evenly. Numeric ones are shuffled, and a few are hubs."""
    random = np.random.default_rng(0)
    nodes = edges // EDGES_PER_NODE
    numbers = (
        random.choice(max(10**8, nodes), nodes, replace=False) if numeric else np.arange(nodes)
    )
    ids = pc.binary_join_element_wise(
        "" if numeric else "user_", pa.array(numbers).cast(pa.string()), ""
    )
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as file:
        for start in range(0, edges, _ROWS_AT_ONCE):
            rows = min(_ROWS_AT_ONCE, edges - start)
            ends = (random.random((2, rows)) ** (2 if numeric else 1) * nodes).astype(np.int64)
            columns = {"source": ids.take(ends[0]), "target": ids.take(ends[1])}
            if weighted:
                columns["weight"] = random.integers(1, 1000, rows) / 100
            csv.write_csv(pa.table(columns), file, options)


def with_duckdb(path: Path, memory: int) -> Figures:
    import duckdb

    with TemporaryDirectory() as folder:
        limits = {"memory_limit": f"{memory}B", "temp_directory": folder}
        database = duckdb.connect(config={**limits, "preserve_insertion_order": False})
        rows = database.read_csv(str(path), sep="\t", header=False, all_varchar=True)
        rows.select("column0 AS source, column1 AS target").create_view("edges")
        database.execute(
            "CREATE TABLE nodes AS SELECT name, row_number() OVER () - 1 AS number "
            "FROM (SELECT DISTINCT unnest([source, target]) AS name FROM edges)"
        )
        arcs = database.sql(
            "SELECT unnest([s.number << 32 | t.number, t.number << 32 | s.number]) AS arc "
            "FROM edges JOIN nodes s ON s.name = source "
            "JOIN nodes t ON t.name = target ORDER BY arc"
        )
        with Path(folder, "targets").open("wb") as file:
            for batch in arcs.to_arrow_reader(_ROWS_AT_ONCE):
                file.write(batch["arc"].to_numpy().astype(np.int32))
    return {}


def with_pyarrow(path: Path, _: int) -> Figures:
    unnamed = csv.ReadOptions(autogenerate_column_names=True)
    table = csv.read_csv(path, unnamed, csv.ParseOptions(delimiter="\t"))
    pc.dictionary_encode(pa.chunked_array(table[0].chunks + table[1].chunks))
    return {}


def with_pandas(path: Path, _: int) -> Figures:
    import pandas as pd

    frame = pd.read_csv(path, sep="\t", header=None)
    pd.factorize(pd.concat([frame[0], frame[1]]))
    return {}


def with_reader(path: Path, memory: int) -> Figures:
    with TemporaryDirectory() as folder:
        how = ReadOptions(), ReadLimits()
        reading = read_dataset(path, "graph", path.name, *how, scratch=Path(folder), memory=memory)
        save_dataset(reading.dataset, Path(folder, "dataset"))
        write_checksums(Path(folder, "dataset"))
        assert reading.dataset.counts.edges  # which a worker computes too
    return {}


def with_service(path: Path, memory: int) -> Figures:
    with (
        TemporaryDirectory() as folder,
        Graphkiln(
            "serve", Path(folder) / "log", {"devices": "cpu", "parse_memory": memory}
        ) as service,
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
    **({"duckdb": with_duckdb} if find_spec("duckdb") else {}),
    **({"pandas": with_pandas} if find_spec("pandas") else {}),
}


def _measure(contender: str, path: Path, memory: int) -> Figures:
    began, cpu_began = time.perf_counter(), time.process_time()
    if own_figures := CONTENDERS[contender](path, memory):
        return own_figures
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": time.process_time() - cpu_began,
        "peak_gib": peak * (1 if sys.platform == "darwin" else 1024) / 2**30,
    }


def compare(edges: int, options: argparse.Namespace) -> list[Row]:
    """The fastest run of each."""
    runs: dict[str, list[Figures]] = {name: [] for name in options.only}
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder) / "edges.tsv"
        fresh.submit(write_edges, path, edges, options.weighted, options.numeric).result()
        for name in list(runs) * options.repeats:
            runs[name].append(fresh.submit(_measure, name, path, int(options.memory)).result())
    best = {name: min(each, key=lambda run: run["seconds"]) for name, each in runs.items()}
    if yardstick := best.get("duckdb"):
        for figures in best.values():
            figures["against_duckdb"] = figures["seconds"] / yardstick["seconds"]
    return [{"edges": edges, "contender": name, **figures} for name, figures in best.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--weighted", action="store_true")
    parser.add_argument("--numeric", action="store_true", help="ids of up to eight digits")
    parser.add_argument("--memory", type=TypeAdapter(ByteSize).validate_python, default="4GiB")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(CONTENDERS), default=list(CONTENDERS))
    parser.add_argument("--json", type=Path, help="also write the rows here")
    options = parser.parse_args()
    report([row for edges in options.edges for row in compare(edges, options)], options.json)


if __name__ == "__main__":
    main()
