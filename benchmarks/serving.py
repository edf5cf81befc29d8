"""Queries beside their scans, and a service's throughput and memory under them.

python -m benchmarks.serving FOLDER train --data DATA
python -m benchmarks.serving FOLDER throughput latency strain
python -m benchmarks.serving OTHER train latency --data DATA --jobs com-dblp --source CHECKOUT

`train` gives a service's folder the jobs that the other parts ask, unless it has them. The service
runs as `graphkiln serve` does by default, and each client is a process with one connection.
"""

import argparse
import json
import multiprocessing
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import cache, partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import graphkiln
from benchmarks.harness.calls import Calls, Json
from benchmarks.harness.installation import ROOT, Graphkiln

K = 10
ASKED = 2000
"""How many different users or nodes the queries are about."""

WAYS = ("http", "client", "library", "scan", "command")
METHODS = {"neighbors": "neighbor_lists", "embed": "embed_nodes"}
FIELDS = {"neighbors": "ids", "score": "links", "embed": "nodes"}


class Case(NamedTuple):
    job: str
    route: str
    question: Callable[[str], object]
    exact: bool | None = None
    """None for a job or a query that has no index."""

    def __str__(self) -> str:
        return f"{self.job} {self.route}" + ", index" * (self.exact is False)

    @property
    def options(self) -> Json:
        return {} if self.route == "score" else {"k": K} | ({"exact": True} if self.exact else {})

    def body(self, name: str) -> bytes:
        questions = {FIELDS.get(self.route, "queries"): [self.question(name)]}
        return json.dumps(questions | self.options).encode()


def with_index(*fields: Any) -> list[Case]:
    return [Case(*fields)._replace(exact=it) for it in (False, True)]


CASES = [
    *with_index("gowalla", "recommend", lambda name: {"user": name}),
    *with_index("events", "recommend", lambda name: {"user": name}),
    Case("com-dblp", "predict", lambda name: {"head": name}),
    Case("blogcatalog", "predict", lambda name: {"head": name}),
    *with_index("graph", "predict", lambda name: {"head": name}),
    *with_index("graph", "neighbors", str),
    Case("graph", "score", lambda name: {"head": name, "tail": "0"}),
    Case("graph", "embed", lambda name: {"id": "new", "neighbors": [name, "0"]}),
    *with_index("triples", "predict", lambda name: {"relation": "0", "tail": name}),
]


def generated(rows: int, **counts: int) -> bytes:
    """A Parquet file whose ids are u² x count for uniform u, so that it has hubs."""
    random, sink = np.random.default_rng(0), pa.BufferOutputStream()
    columns = {
        name: (random.random(rows) ** 2 * it).astype(np.int32) for name, it in counts.items()
    }
    pq.write_table(pa.table(columns), sink, compression="none", use_dictionary=False)
    return sink.getvalue().to_pybytes()


def train(calls: Calls, _: psutil.Process, options: argparse.Namespace) -> None:
    n, data = options.nodes, options.data
    inputs = {
        "gowalla": ("als", "interactions", (data / "gowalla/train.tsv.gz").read_bytes),
        "com-dblp": ("deepwalk", "graph", (data / "com-dblp/edges.tsv.gz").read_bytes),
        "blogcatalog": ("deepwalk", "graph", (data / "blogcatalog/edges.tsv.gz").read_bytes),
        "events": ("als", "interactions", partial(generated, 30 * n, user=2 * n, item=n)),
        "graph": ("deepwalk", "graph", partial(generated, 10 * n, source=n, target=n)),
        "triples": ("complex", "triples", partial(generated, 10 * n, head=n, relation=100, tail=n)),
    }

    earlier = {it["name"]: it["id"] for it in calls.read("/v1/jobs")["items"]}

    def submit(name: str) -> str:
        model, kind, content = inputs[name]
        index = {"index": True} if any(it.job == name and it.exact for it in CASES) else {}
        return calls.submit(calls.upload(content(), kind=kind), model=model, name=name, **index)

    def run(name: str) -> None:
        job = calls.finished(earlier.get(name) or submit(name))
        timings = {stage: round(seconds, 2) for stage, seconds in job["timings"].items()}
        print(name, job["status"], f"dim {job['spec']['dim']}", job["metrics"], timings, flush=True)

    with ThreadPoolExecutor() as threads:
        list(threads.map(run, options.jobs or inputs))


def cases(calls: Calls, options: argparse.Namespace) -> Iterator[tuple[Case, str, Path, list[str]]]:
    """Each case that has its job, with the job's id and folder, and the names to ask about."""
    jobs = {it["name"]: it["id"] for it in calls.read("/v1/jobs", status="succeeded")["items"]}
    for case in CASES:
        if case.job in jobs and case.job in (options.jobs or jobs):
            (folder,) = options.folder.glob(f"data/storage/jobs/{jobs[case.job]}/*-result")
            stem = "users" if case.route == "recommend" else "embeddings"
            ids = pq.read_table(folder / f"{stem}.parquet", columns=["id"])["id"]
            names = ids.take(np.random.default_rng(0).integers(len(ids), size=ASKED)).to_pylist()
            yield case, jobs[case.job], folder, names


class Asker:
    """A connection that sends a case's queries, with less work than `httpx` would add."""

    def __init__(self, calls: Calls, job: str, case: Case) -> None:
        self._connection = HTTPConnection(calls.base_url.netloc.decode())
        self._path, self._case = f"/v1/jobs/{job}/{case.route}", case

    def __call__(self, name: str) -> Json:
        self._connection.request("POST", self._path, self._case.body(name))
        (answer,) = json.load(self._connection.getresponse())["items"]
        assert not answer.get("error"), answer
        return answer

    def close(self) -> None:
        self._connection.close()


def milliseconds(ask: Callable[[str], object], names: list[str], seconds: float) -> list[float]:
    """The time of each query, for so many seconds after the first."""
    times: list[float] = []
    for place in count():
        began = time.perf_counter()
        ask(names[place % len(names)])
        times.append(1000 * (time.perf_counter() - began))
        if not place:
            end = time.perf_counter() + seconds
        elif time.perf_counter() > end:
            break
    return times


def latency(calls: Calls, _: psutil.Process, options: argparse.Namespace) -> None:
    """In ms: the median, and in brackets the first. A job's first case opens it."""
    load = cache(graphkiln.load)

    def ways(case: Case, job: str, folder: Path) -> Iterator[tuple[str, Callable[[str], object]]]:
        def ask(of: object, *job: str, name: str) -> object:
            method = getattr(of, METHODS.get(case.route, case.route))
            return method(*job, [case.question(name)], **case.options)

        with closing(Asker(calls, job, case)) as asker:
            yield "http", asker
        with graphkiln.Client(str(calls.base_url)) as client:
            yield "client", lambda name: ask(client, job, name=name)
        yield "library", lambda name: ask(load(folder), name=name)
        if folder not in measured:
            table = np.load(folder / "embeddings.npy", "r")
            yield "scan", lambda _: np.argpartition(table @ table[0], -K)[-K:]

    measured = set[Path]()
    for case, job, folder, names in cases(calls, options):
        figures = []
        for way, ask in ways(case, job, folder):
            if way in options.ways:
                first, *times = milliseconds(ask, names, options.seconds)
                figures.append(f"{way} {statistics.median(times):.2f} ({first:.0f})")
        if folder not in measured and "command" in options.ways:
            figures.append(f"command {command_milliseconds(folder, case, names[0]):.0f}")
        measured.add(folder)
        print(f"{case!s:28}", "  ".join(figures), flush=True)
        time.sleep(0.1)  # until this process's BLAS threads have stopped spinning


def command_milliseconds(folder: Path, case: Case, name: str) -> float:
    question: Any = case.question(name)
    flags = [f"--{flag}={value}" for flag, value in question.items()]
    command = [sys.executable, "-m", "graphkiln", case.route, str(folder), "--exact", *flags]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return 1000 * (time.perf_counter() - began)


def throughput(calls: Calls, service: psutil.Process, options: argparse.Namespace) -> None:
    for case, job, _, names in cases(calls, options):
        if case.route != "recommend":
            continue
        for clients in options.clients:
            firsts, times = together(Asker(calls, job, case), names, clients, options.seconds)
            rate = len(times) / options.seconds
            print(
                f"{case!s:28} {clients:2} clients: {rate:.0f} a second, "
                f"median {np.median(times):.2f} ms, 99% {np.percentile(times, 99):.1f} ms, "
                f"slowest first {max(firsts):.0f} ms",
                flush=True,
            )
        if not case.exact:
            askers = [Asker(calls, job, case._replace(exact=it)) for it in (True, False)]
            print(f"{case!s:28} recall@{K} {recall(askers, names[: options.compared]):.3f}")
            for asker in askers:
                asker.close()


def together(
    ask: Asker, names: list[str], clients: int, seconds: float
) -> tuple[list[float], list[float]]:
    """Each client's first time, and all the times after every client has had an answer."""
    context = multiprocessing.get_context("fork")
    ready, results = context.Barrier(clients), context.SimpleQueue()

    def run(own: list[str]) -> None:
        began = time.perf_counter()
        ask(own[0])
        first = 1000 * (time.perf_counter() - began)
        ready.wait()
        results.put((first, milliseconds(ask, own, seconds)[1:]))

    for client in range(clients):
        context.Process(target=run, args=[names[client::clients]], daemon=True).start()
    firsts, times = zip(*(results.get() for _ in range(clients)), strict=True)
    return list(firsts), [each for own in times for each in own]


def recall(askers: list[Asker], names: list[str]) -> float:
    exact, found = ([{it["id"] for it in ask(name)["items"]} for name in names] for ask in askers)
    return sum(map(len, map(set.intersection, exact, found))) / sum(map(len, exact))


def private_mib(service: psutil.Process) -> float:
    """The memory of all the service's processes, apart from mapped files."""
    size = 0
    for process in (service, *service.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            size += sum(min(it.pss, it.anonymous) for it in process.memory_maps(grouped=False))
    return size / 2**20


def strain(calls: Calls, service: psutil.Process, options: argparse.Namespace) -> None:
    """What 48 large batches at once, and 300 event streams, do to a listing and to the service."""
    with ExitStack() as stack:
        case, job, _, names = next(cases(calls, options))
        body = {"queries": list(map(case.question, names[:128])), **case.options}

        def listings(is_over: Callable[[], bool]) -> str:
            times, memory = list[float](), 0.0
            while not (times and is_over()):
                times += milliseconds(lambda _: calls.get("/v1/jobs"), names, 0)
                memory = max(memory, private_mib(service))
            return (
                f"a listing {np.median(times):.1f} ms, at most {max(times):.0f}; {memory:.0f} MiB"
            )

        print("at rest:", listings(lambda: True))
        with ThreadPoolExecutor(48) as threads:
            ask = partial(calls.post, f"/v1/jobs/{job}/{case.route}", json=body)
            answers = [threads.submit(ask) for _ in range(48)]
            print("48 batches:", listings(lambda: all(it.done() for it in answers)))
            print("answered:", sum(it.result().is_success for it in answers))

        spec = {"model": "als", "dim": 16, "epochs": 1e8}
        endless = calls.submit(calls.job(job)["spec"]["dataset"], **spec)
        stack.callback(calls.post, f"/v1/jobs/{endless}/cancel")
        request = f"GET /v1/jobs/{endless}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        for _ in range(300):
            stream = socket.create_connection((calls.base_url.host, calls.base_url.port))
            stack.enter_context(stream).sendall(request)
            stream.recv(2**16)
        everyone = service, *service.children(recursive=True)
        apis = [it for it in everyone if it.cmdline() == service.cmdline()]
        for pause in (5, 0):
            percent = sum(process.cpu_percent() for process in apis)
            time.sleep(pause)
        print(f"300 event streams: {percent:.0f}% of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {each.__name__: each for each in (train, latency, throughput, strain)}
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, help="for `train`: the public data sets")
    parser.add_argument("--source", type=Path, default=ROOT, help="the service's checkout")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS, help="for `latency`")
    parser.add_argument("--jobs", nargs="+", choices=sorted({case.job for case in CASES}))
    parser.add_argument("--nodes", type=int, default=1_000_000, help="of the generated inputs")
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--seconds", type=float, default=2, help="for each figure")
    parser.add_argument("--compared", type=int, default=300, help="lists, for the recall")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    flags = ["--data-dir", str(options.folder / "data")]
    service = Graphkiln("serve", options.folder / "log", {}, flags, options.source)
    with service, Calls(service.url) as calls:
        for name in options.parts:
            parts[name](calls, psutil.Process(service.process.pid), options)


if __name__ == "__main__":
    main()
