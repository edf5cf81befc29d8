"""One job on several workers, through the service: quality, speed, memory, and faults.

python -m benchmarks.cluster quality DATA --workers 2               on CPUs, with one core each
python -m benchmarks.cluster quality DATA --workers 2 4 --device cuda
python -m benchmarks.cluster memory
python -m benchmarks.cluster faults --runs 20

`memory` and `faults` put each worker on a host of its own, in namespaces, which takes root.
"""

import argparse
import random
import shutil
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import product
from pathlib import Path

import psutil
from sqlalchemy import select

from benchmarks.command import Command
from benchmarks.graphs import skewed_endpoints
from benchmarks.harness.calls import Calls, Json, community_graph, edge_list
from benchmarks.harness.cluster import Cluster, Network
from benchmarks.harness.programs import eventually
from benchmarks.public import PublicSet
from benchmarks.report import Row
from jobstore.database.connection import Database
from jobstore.database.tables import FINISHED, LeaseRow
from jobstore.runtime.daemon import repeating
from jobstore.settings import Settings

MIB, GIB = 2**20, 2**30
SETS = ("com-dblp", "fb15k-237")
_SPLITS = ("train", "valid", "test")
TIMEOUT_SECONDS = 4
FAULTS = ("kill worker", "kill process", "freeze worker", "freeze process", "unplug", "isolate")


def quality(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Each team is compared with one worker in as many partitions, and with one in a single one."""
    on_cpu, count = options.device == "cpu", max(*options.workers, options.cores)
    settings = {"devices": options.device, "jobs_per_device": 1, "standby_processes": 0}
    settings["patience_seconds"] = 86_400  # so that no core rests while a team waits for another
    with ExitStack() as stack:
        cluster = Cluster(scratch, stack, count, settings, None, options.sqlite, on_cpu)
        jobs = (cluster.calls.submit(**spec) for spec in _public_specs(cluster.calls, options))
        for job_id in list(jobs) if on_cpu else jobs:  # with a core each, they may run side by side
            job = _succeeded(cluster, job_id)
            plan, metrics, timings = job["plan"], job["metrics"], job["timings"]
            run = f"{job['name']}-{plan['workers']}x{plan['partitions']}-{job['spec']['seed']}"
            if options.keep:
                result = next(cluster.storage.glob(f"jobs/{job_id}/*-result"))
                others = shutil.ignore_patterns("*.npy", "context.*")
                shutil.copytree(result, options.keep / run, ignore=others)
            yield {
                "set, workers x partitions, seed": run,
                "micro-F1 or MRR": metrics.get("micro_f1") or metrics["mrr"],
                "train s": timings["train"],
                "all stages s": sum(timings.values()) - timings["queue"],
                "MB a sweep": metrics.get("sent_bytes_per_sweep", 0) / 1e6,
                "MB": metrics.get("sent_bytes", 0) / 1e6,
                "waiting s": metrics.get("waiting_seconds", 0),
                "attempts": job["attempt"],
            }


def _public_specs(calls: Calls, options: argparse.Namespace) -> Iterator[Json]:
    def upload(file: Path, kind: str) -> str:
        return calls.upload(file.read_bytes(), kind=kind, name=file.name)

    data, teams = options.data, [{"workers": workers} for workers in options.workers]
    for name in options.sets:
        spec: Json = {"name": name, "preset": "fast"}
        if (public := PublicSet(data / name)).kind == "graph":
            labels = upload(public.evaluation["labels"], "labels")
            spec |= {"model": "deepwalk", "dataset": upload(public.source, "graph")}
            spec["evaluate"] = public.evaluation | {"labels": labels}
            spec |= {"epochs": options.epochs, "outputs": ["embeddings.parquet"]}
        else:
            splits = {it: upload(data / name / f"{it}.tsv.gz", "triples") for it in _SPLITS}
            spec |= {"model": "complex", "dataset": splits.pop("train"), "evaluate": splits}
        plans = (calls.post("/v1/jobs/estimate", json=spec | {"resources": it}) for it in teams)
        alone = [{"partitions": plan.json()["partitions"]} for plan in plans] + [{}]
        variants = teams if options.only_teams else teams + alone
        for seed, resources in product(range(options.seeds), variants):
            yield spec | {"seed": seed, "resources": resources}


def _succeeded(cluster: Cluster, job_id: str) -> Json:
    while (job := cluster.calls.finished(job_id))["status"] not in FINISHED:
        pass
    assert job["status"] == "succeeded", job["error"]
    return job


def memory(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Four workers, each on a host that allows it half of what the tables and their state take."""
    dim, columns = 1024, 6  # two tables, each with Adam's two moments
    nodes = int(options.gib * GIB) // (4 * dim * columns)
    tables = 4 * dim * columns * nodes
    capacity = int(tables / options.times)
    settings = {"devices": "cpu", "host_memory_capacity": capacity, "standby_processes": 0}
    with ExitStack() as stack:
        cluster = Cluster(scratch, stack, 4, settings, Network(), options.sqlite)
        calls, peaks = cluster.calls, Counter[tuple[int, str]]()
        spec: Json = {"model": "deepwalk", "dim": dim, "epochs": 2, "optimizer": {"name": "adam"}}
        spec["dataset"] = calls.upload(edge_list(*skewed_endpoints(nodes, 3 * nodes)))
        spec["evaluate"] = {"holdout": 0.0002, "refit": False}
        spec["outputs"] = ["embeddings.parquet", "embeddings.npy", "context.parquet"]
        print("On one worker:", calls.post("/v1/jobs/estimate", json=spec).json()["refusal"])

        def sample() -> None:
            for number, worker in enumerate(cluster.workers):
                with suppress(psutil.NoSuchProcess):
                    for used in (process.memory_info() for process in worker.attempts()):
                        now = {(number, "own"): used.rss - used.shared, (number, "all"): used.rss}
                        peaks.update(Counter(now) - peaks)

        with repeating(sample, 0.05):
            job = _succeeded(cluster, calls.submit(**spec, resources={"workers": 4}))
        plan = job["plan"]
        reserved = plan["host_bytes"] + plan["device_bytes"] + plan["overhead_bytes"]
        yield {
            "tables MiB": tables / MIB,
            "capacity MiB": capacity / MIB,
            "partitions": plan["partitions"],
            "attempts": job["attempt"],
            **job["timings"],
            **job["metrics"],
        }
        for number in range(4):
            yield {
                "worker": number,
                "reserved MiB": reserved / MIB,
                "peak MiB": peaks[number, "own"] / MIB,
                "with mapped files": peaks[number, "all"] / MIB,
            }


def faults(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Jobs on two of three hosts. A fault comes at a random moment, and ends the attempt."""
    settings: Json = {"devices": "cpu", "standby_processes": 0, "patience_seconds": 1}
    settings |= dict.fromkeys(("lease_seconds", "cluster_timeout_seconds"), TIMEOUT_SECONDS)
    choose, network = random.Random(options.seed), Network()
    with ExitStack() as stack:
        cluster = Cluster(scratch, stack, 3, settings, network, options.sqlite)
        database = stack.enter_context(closing(Database(Settings(**cluster.settings))))
        calls, (edges, labels) = cluster.calls, community_graph(2000)
        spec: Json = {"dim": 32, "epochs": 3000, "checkpoint_seconds": 0.2}
        spec |= {"dataset": calls.upload(edges), "resources": {"workers": 2}}
        spec["evaluate"] = {"labels": calls.upload(labels, kind="labels")}

        def leases() -> list[LeaseRow]:
            with database.read() as session:
                return list(session.scalars(select(LeaseRow)))

        def undisturbed() -> float:
            started = time.monotonic()
            _succeeded(cluster, calls.submit(**spec))
            return time.monotonic() - started

        def disturbed(fault: str, delay: float) -> Row | None:
            """None if the fault came too late to end an attempt."""
            job_id = calls.submit(**spec, seed=choose.randrange(2**16))
            time.sleep(delay)
            if not (busy := [n for n, each in enumerate(cluster.workers) if each.attempts()]):
                _succeeded(cluster, job_id)
                return None
            before, struck = calls.job(job_id), time.monotonic()
            with _struck(cluster, network, choose.choice(busy), fault):
                eventually(lambda: all(it.attempt > before["attempt"] for it in leases()))
                noticed = time.monotonic() - struck
            job, events = _succeeded(cluster, job_id), calls.events(job_id)
            assert sum(event["status"] in FINISHED for event in events) == 1
            assert all(calls.checksums_match(job_id)) and not leases()
            eventually(lambda: not calls.reserved_bytes())
            if job["attempt"] == 1:
                return None
            later = (it for it in events if it["type"] == "progress" and it["attempt"] > 1)
            return {
                "fault": fault,
                "stage": before["stage"],
                "at": before["progress"]["fraction"],
                "ended on all after s": noticed,
                "resumed at": next((it["progress"]["fraction"] for it in later), ""),
                "attempts": job["attempt"],
                "micro-F1": job["metrics"]["micro_f1"],
            }

        seconds = min(undisturbed(), undisturbed())  # the first may compile
        for run in range(options.runs):
            fault = FAULTS[run % len(FAULTS)]
            while not (row := disturbed(fault, choose.uniform(0, seconds))):
                pass
            yield row


@contextmanager
def _struck(cluster: Cluster, network: Network, number: int, fault: str) -> Iterator[None]:
    worker = cluster.workers[number]
    victims = worker.attempts() + [psutil.Process(worker.process.pid)] * fault.endswith("worker")

    def send(number: signal.Signals) -> None:
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                victim.send_signal(number)

    if fault == "unplug":
        network.unplug(number)
    elif fault == "isolate":
        network.isolate()
    else:
        send(signal.SIGKILL if fault.startswith("kill") else signal.SIGSTOP)
    yield
    network.mend()
    send(signal.SIGCONT)
    if fault == "kill worker":
        worker.restart()


def main() -> None:
    command = Command(__doc__, [quality, memory, faults])
    command.add_argument("--sqlite", action="store_true", help="in place of PostgreSQL and Redis")
    command.add_argument("--workers", type=int, nargs="+", default=[2])
    command.add_argument(
        "--cores", type=int, default=1, help="how many to use for jobs side by side"
    )
    command.add_argument("--only-teams", action="store_true")
    command.add_argument("--sets", nargs="+", default=SETS)
    command.add_argument("--epochs", type=float, help="for com-DBLP, in place of the preset's")
    command.add_argument("--seeds", type=int, default=1)
    command.add_argument("--gib", type=float, default=9, help="the size of `memory`'s tables")
    command.add_argument("--times", type=float, default=2, help="that size over a host's capacity")
    command.add_argument("--runs", type=int, default=20)
    command.add_argument("--seed", type=int, default=1)
    command.run()


if __name__ == "__main__":
    main()
