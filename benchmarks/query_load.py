"""The API's memory, and the time of a listing, under many queries and under long ids.

python -m benchmarks.query_load --model transe
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness.calls import Calls, Json
from benchmarks.harness.figures import print_figures
from benchmarks.harness.installation import Graphkiln

CALLS, QUERIES = 48, 128
NODES, DIM = 50_000, 128
LONG_NODES, LONG_ID_BYTES = 20_000, 8_000


@contextmanager
def serving(folder: Path) -> Iterator[tuple[Calls, psutil.Process]]:
    options = ["--data-dir", str(folder / "data")]
    with (
        Graphkiln("serve", folder / "log", {"devices": "cpu"}, options) as service,
        Calls(service.url) as calls,
    ):
        yield calls, psutil.Process(service.process.pid)


def train(calls: Calls, names: list[str], model: str) -> str:
    tails = np.random.default_rng(0).permutation(len(names))
    text = "".join(f"{head}\tr\t{names[tail]}\n" for head, tail in zip(names, tails, strict=True))
    dataset = calls.upload(text.encode(), kind="triples")
    return calls.finished(calls.submit(dataset, model=model, dim=DIM, epochs=1))["id"]


def under_load(folder: Path, call: Callable[[Calls], int], count: int) -> Json:
    """Of a service that has just started. `call` gives its answer's size."""
    with (
        serving(folder) as (calls, process),
        closing(HTTPConnection(calls.base_url.netloc.decode())) as lister,
        ThreadPoolExecutor(count) as clients,
    ):

        def listing() -> float:
            time.sleep(0.02)
            began = time.perf_counter()
            lister.request("GET", "/v1/jobs")
            lister.getresponse().read()
            return 1000 * (time.perf_counter() - began)

        idle = statistics.median(listing() for _ in range(200))
        before, began = process.memory_info(), time.perf_counter()
        answers = [clients.submit(call, calls) for _ in range(count)]
        listings, readings = [], []
        while not all(answer.done() for answer in answers):
            listings.append(listing())
            readings.append(process.memory_info())
        seconds = time.perf_counter() - began
    private = max(each.rss - each.shared for each in readings) - (before.rss - before.shared)
    return {
        "answered": sum(answer.exception() is None for answer in answers),
        "answers_MiB": sum(each.result() for each in answers if not each.exception()) / 2**20,
        "seconds": seconds,
        "growth_MiB": private / 2**20,
        "growth_with_mapped_files_MiB": (max(each.rss for each in readings) - before.rss) / 2**20,
        "idle_listing_ms": idle,
        "median_listing_ms": statistics.median(listings),
        "95th_percentile_listing_ms": float(np.percentile(listings, 95)),
        "slowest_listing_ms": max(listings),
    }


def ask(job: str, route: str, body: Json | None, calls: Calls) -> int:
    with calls.stream("POST" if body else "GET", f"/v1/jobs/{job}/{route}", json=body) as answer:
        return sum(map(len, answer.raise_for_status().iter_raw()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="transe")
    parser.add_argument("--long-ids", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    long_ids = [f"{row}-".ljust(LONG_ID_BYTES, "x") for row in range(LONG_NODES)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with serving(folder) as (calls, _):
            job = train(calls, list(map(str, range(NODES))), options.model)
            queries = [{"head": str(row), "relation": "r"} for row in range(QUERIES)]
            loads: list[tuple[int, str, str, Json]] = [
                (CALLS, job, "predict", {"queries": queries})
            ]
            if options.long_ids:
                job = train(calls, long_ids, options.model)
                queries = [{"head": head, "relation": "r"} for head in long_ids[:5]]
                loads += [
                    (1, job, "map", {"limit": LONG_NODES}),
                    (1, job, "predict", {"queries": queries, "k": 10_000}),
                    (1, job, "ids?like=77-x", {}),
                    (1, job, "artifacts/embeddings.txt", {}),
                ]
        for count, job, route, body in loads:
            figures = under_load(folder, partial(ask, job, route, body or None), count)
            print_figures({"calls": count, "route": route, **figures})


if __name__ == "__main__":
    main()
