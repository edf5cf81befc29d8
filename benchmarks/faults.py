"""Jobs under faults, on real Redis, PostgreSQL, an API and two workers.

python -m benchmarks.faults --jobs 100 --faults 40 --seed 1
"""

import argparse
import os
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import httpx
import psutil
from sqlalchemy import select

from benchmarks.harness.calls import Calls, Json, community_graph
from benchmarks.harness.clock import jump_clock
from benchmarks.harness.figures import print_figures
from benchmarks.harness.installation import Graphkiln
from benchmarks.harness.programs import eventually
from benchmarks.harness.servers import Postgres, Redis
from jobstore.database.connection import Database
from jobstore.database.tables import FINISHED, CleanupRow, JobRow, LeaseRow
from jobstore.settings import Settings

LEASE_SECONDS = 4
EDGES = community_graph(2000)[0]
SPEC: Json = {"model": "deepwalk", "dim": 32, "checkpoint_seconds": 0.2}


@dataclass(frozen=True)
class Figures:
    faults: dict[str, int]
    accepted: int
    stored: int
    succeeded: int
    ended_exactly_once: int
    attempts: int
    submissions_repeated: int
    artifacts: int
    artifacts_matching: int
    damaged_files: int
    damage_reported: int
    checkpoints_passed_over: int
    leases_at_end: int
    reserved_bytes_at_end: int
    stray_folders: int
    seconds: float

    @property
    def holds(self) -> bool:
        return (
            self.accepted == self.stored == self.succeeded == self.ended_exactly_once
            and self.artifacts == self.artifacts_matching >= self.succeeded
            and self.damaged_files == self.damage_reported
            and self.leases_at_end == self.reserved_bytes_at_end == self.stray_folders == 0
        )


class Installation:
    def __init__(self, folder: Path, stack: ExitStack, seed: int, epochs: int) -> None:
        self._random = random.Random(seed)
        self._postgres = stack.enter_context(Postgres())
        self._redis = stack.enter_context(Redis(folder))
        self.storage = folder / "storage"
        settings: Json = {
            "database_url": self._postgres.create_database(),
            "broker_url": self._redis.url,
            "storage_url": str(self.storage),
            "lease_seconds": LEASE_SECONDS,
            "max_attempts": 100,  # these faults are not the jobs' doing
            "devices": "cpu",
            "jobs_per_device": 1,
        }
        self._database = stack.enter_context(closing(Database(Settings(**settings))))
        self.api = stack.enter_context(Graphkiln("api", folder / "api.log", settings))
        self._workers = [
            stack.enter_context(Graphkiln("worker", folder / f"worker-{number}.log", settings))
            for number in (1, 2)
        ]
        self.calls = stack.enter_context(Calls(self.api.url))
        self.spec: Json = SPEC | {"dataset": self.calls.upload(EDGES), "epochs": epochs}
        self.added: list[str] = []
        self.doomed: dict[str, str] = {}
        """Jobs beside those that are counted, and the damaged dataset of each."""

        self.downloads: list[tuple[Json, str]] = []
        """What the download of a damaged artifact answered, and its job."""

    def faults(self, count: int) -> list[Callable[[], None]]:
        kinds = [
            self.kill_attempt,
            self.kill_worker,
            self.kill_api,
            self.freeze_worker,
            self.wipe_redis,
            self.restart_postgres,
            self.jump_clock,
            self.damage_files,
        ]
        return self._random.sample([kinds[index % len(kinds)] for index in range(count)], count)

    def kill_attempt(self) -> None:
        """Another one, if the first had just ended by itself."""
        before = self.logged("SIGKILL")
        while self.logged("SIGKILL") == before:
            _signal(self.busy_worker().attempts()[:1], signal.SIGKILL)
            with suppress(TimeoutError):
                eventually(lambda: self.logged("SIGKILL") > before, LEASE_SECONDS)

    def kill_worker(self) -> None:
        self.busy_worker().restart(signal.SIGKILL)

    def kill_api(self) -> None:
        self.api.restart(signal.SIGKILL)

    def freeze_worker(self) -> None:
        """Half the time its attempt is frozen too, and wakes up believing that it has a lease."""
        worker = self.busy_worker()
        frozen = [psutil.Process(worker.process.pid)]
        frozen += worker.attempts() if self._random.random() < 0.5 else []
        _signal(frozen, signal.SIGSTOP)
        time.sleep(1.5 * LEASE_SECONDS)
        _signal(frozen, signal.SIGCONT)

    def wipe_redis(self) -> None:
        self._redis.restart(signal.SIGKILL)

    def restart_postgres(self) -> None:
        self._postgres.restart()

    def jump_clock(self) -> None:
        """By a day, in the middle of an upload, which raises unless it is parsed."""

        def body() -> Iterator[bytes]:
            yield EDGES[:1000]
            eventually(lambda: set(self.storage.glob("datasets/*")) - earlier)
            jump_clock(self._database, 86_400)
            time.sleep(LEASE_SECONDS / 3)  # so that every process sweeps
            yield EDGES[1000:]

        earlier = set(self.storage.glob("datasets/*"))
        self.calls.upload(body())

    def damage_files(self) -> None:
        """The checkpoint that a job will resume from, a dataset, and an artifact."""
        eventually(self._damage_checkpoint)
        dataset = self.calls.upload(EDGES)
        _damage(next(self.storage.glob(f"datasets/{dataset}/*-result/neighbors.npy")))
        self.doomed[self.calls.submit(dataset, priority=1)] = dataset
        for job in self.calls.read("/v1/jobs", status="succeeded", limit=1)["items"]:
            path = next(self.storage.glob(f"jobs/{job['id']}/{job['attempt']}-result/*.npy"))
            intact = _damage(path)
            answer = self.calls.get(f"/v1/jobs/{job['id']}/artifacts/{path.name}")
            self.downloads.append((answer.json() if answer.is_error else {}, job["id"]))
            path.write_bytes(intact)

    def _damage_checkpoint(self) -> bool:
        with self._database.read() as session:
            jobs = session.scalars(select(JobRow)).all()
        running = [job for job in jobs if job.status == "running"]
        if not any(job.checkpoints for job in running):
            return all(job.status in FINISHED for job in jobs)
        attempts = [each for worker in self._workers for each in worker.attempts()]
        _signal(attempts, signal.SIGSTOP)
        for job in running:
            folders = self.storage.glob(f"jobs/{job.id}/*-checkpoint-*")
            with suppress(FileNotFoundError, ValueError):  # it has no checkpoint just now
                _damage(max(max(folders, key=os.path.getmtime).iterdir(), key=os.path.getsize))
        _signal(attempts, signal.SIGKILL)
        return True

    def logged(self, words: str) -> int:
        return sum(worker.log.read_text().count(words) for worker in self._workers)

    def count(self, table: type[LeaseRow | CleanupRow]) -> int:
        with self._database.read() as session:
            return len(session.scalars(select(table)).all())

    def busy_worker(self) -> Graphkiln:
        """If all jobs have ended before a fault could meet them, this submits another."""

        def busy() -> list[Graphkiln]:
            with self._database.read() as session:
                jobs = session.scalars(select(JobRow)).all()
            if jobs and all(job.status in FINISHED for job in jobs):
                self.added.append(self.calls.submit(**self.spec))
            return [worker for worker in self._workers if worker.attempts()]

        return self._random.choice(eventually(busy))


def _signal(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _damage(path: Path) -> bytes:
    """Invert a byte in the middle. Returns what the file held."""
    intact = path.read_bytes()
    with path.open("r+b") as file:
        file.write(bytes([intact[file.seek(len(intact) // 2)] ^ 0xFF]))
    return intact


class Submitter:
    """Submits as a careful client would: again with the same key, until it has an answer."""

    def __init__(self, calls: Calls, spec: Json) -> None:
        self.accepted: list[str] = []
        self.repeats = 0
        self._calls = calls
        self._spec = spec

    def submit_up_to(self, total: int) -> None:
        while (number := len(self.accepted)) < total:
            spec = self._spec | {"seed": number}
            headers = {"Idempotency-Key": f"job-{number}"}
            with suppress(httpx.TransportError):
                response = self._calls.post("/v1/jobs", json=spec, headers=headers)
                if response.status_code != 503:
                    self.accepted.append(response.raise_for_status().json()["id"])
            self.repeats += len(self.accepted) == number
            time.sleep(0.1)


def run(folder: Path, jobs: int, faults: int, seed: int, epochs: int = 2000) -> Figures:
    with ExitStack() as stack:
        installation = Installation(folder, stack, seed, epochs)
        calls = installation.calls
        submitter = Submitter(calls, installation.spec)
        began, done = time.monotonic(), Counter[str]()
        for number, fault in enumerate(installation.faults(faults), 1):
            # Each fault meets both running jobs and submissions under way.
            submitting = Thread(target=submitter.submit_up_to, args=[jobs * number // faults])
            submitting.start()
            installation.busy_worker()
            fault()
            submitting.join()
            done[fault.__name__] += 1
        accepted = submitter.accepted + installation.added
        ended = [calls.finished(job) for job in accepted]
        seconds = time.monotonic() - began
        succeeded = [job["id"] for job in ended if job["status"] == "succeeded"]
        matches = [match for job in succeeded for match in calls.checksums_match(job)]
        reports = installation.downloads + [
            (calls.finished(job)["error"] or {}, dataset)
            for job, dataset in installation.doomed.items()
        ]
        eventually(lambda: installation.count(CleanupRow) == 0)
        folders = [*installation.storage.glob("jobs/*/*"), *installation.storage.glob("scratch/*")]
        return Figures(
            faults=dict(done),
            accepted=len(set(accepted)),
            stored=len(calls.read("/v1/jobs", limit=1000)["items"]) - len(installation.doomed),
            succeeded=len(succeeded),
            ended_exactly_once=sum(_endings(calls, job) == 1 for job in ended),
            attempts=sum(job["attempt"] for job in ended),
            submissions_repeated=submitter.repeats,
            artifacts=len(matches),
            artifacts_matching=sum(matches),
            damaged_files=len(reports),
            damage_reported=sum(
                (error.get("code"), error.get("id")) == ("damaged", source)
                for error, source in reports
            ),
            checkpoints_passed_over=installation.logged("damaged checkpoint"),
            leases_at_end=installation.count(LeaseRow),
            reserved_bytes_at_end=calls.reserved_bytes(),
            stray_folders=len(folders) - len(succeeded),
            seconds=seconds,
        )


def _endings(calls: Calls, job: Json) -> int:
    events = calls.events(job["id"]) if job["status"] in FINISHED else []
    return sum(event["status"] in FINISHED for event in events)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--faults", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the logs")
    options = parser.parse_args()
    if not options.faults <= options.jobs <= 800:
        parser.error("give at least one job for each fault, and at most 800")
    with tempfile.TemporaryDirectory() as folder:
        where = Path(options.keep or folder).resolve()
        figures = run(where, options.jobs, options.faults, options.seed)
    print_figures(vars(figures))
    raise SystemExit(not figures.holds)


if __name__ == "__main__":
    main()
