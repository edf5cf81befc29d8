"""What a status read costs with 10,000 jobs stored against 10, while 100 clients poll.

python -m benchmarks.polling --database postgresql
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from sqlalchemy import insert, select

from benchmarks.harness.calls import Calls, community_graph
from benchmarks.harness.figures import print_figures
from benchmarks.harness.installation import Graphkiln
from benchmarks.harness.servers import Postgres
from jobstore.database.connection import Database
from jobstore.database.tables import EventRow, JobRow
from jobstore.settings import Settings
from worker.service import Worker

SIZES = (10, 10_000)
CLIENTS = 100
ROUNDS = 5


class Service:
    """An API process with `size` jobs: one that really ran, and copies of it and its events."""

    def __init__(
        self, stack: ExitStack, folder: Path, size: int, postgres: Postgres | None
    ) -> None:
        overrides = {"database_url": postgres.create_database()} if postgres else {}
        settings = Settings.embedded(folder / str(size), devices="cpu", **overrides)
        variables = settings.model_dump(include={"database_url", "broker_url", "storage_url"})
        self._api = stack.enter_context(Graphkiln("api", folder / f"{size}.log", variables))
        with Worker(settings), Calls(self._api.url) as calls:
            job_id = calls.submit(calls.upload(community_graph(100)[0]), epochs=1)
            calls.finished(job_id)
        self._jobs = [job_id, *(JobRow.new_id() for _ in range(size - 1))]
        with closing(Database(settings)) as database:
            for start in range(1, size, 500):
                _copy_job(database, job_id, self._jobs[start : start + 500])
        self.latencies: list[float] = []
        self.errors = 0

    def poll(self, seconds: float) -> None:
        with ThreadPoolExecutor(CLIENTS) as clients:
            self.errors += sum(clients.map(self._client, [time.monotonic() + seconds] * CLIENTS))

    def _client(self, deadline: float) -> int:
        # httpx would take more of the processor than the service does.
        errors = 0
        with closing(HTTPConnection(self._api.url.removeprefix("http://"), timeout=30)) as client:
            while (began := time.monotonic()) < deadline:
                try:
                    client.request("GET", f"/v1/jobs/{random.choice(self._jobs)}")
                    response = client.getresponse()
                    errors += b'"status":"succeeded"' not in response.read()
                except (OSError, HTTPException):
                    errors += 1
                    client.close()
                self.latencies.append(time.monotonic() - began)
        return errors


def _copy_job(database: Database, job_id: str, copies: Sequence[str]) -> None:
    with database.write() as session:
        columns = session.get_one(JobRow, job_id).columns()
        events = session.scalars(select(EventRow).filter_by(job_id=job_id)).all()
        session.execute(insert(JobRow), [columns | {"id": copy} for copy in copies])
        history = [{"job_id": c, "type": e.type, "data": e.data} for c in copies for e in events]
        session.execute(insert(EventRow), history)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("postgresql", "sqlite"), default="postgresql")
    parser.add_argument("--seconds", type=float, default=15, help="of polling, for each size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if options.database == "postgresql" else None
        few, many = services = [Service(stack, Path(folder), size, postgres) for size in SIZES]
        for service in services * ROUNDS:  # in turns, so that other load on the machine hits both
            service.poll(options.seconds / ROUNDS)
    for size, service in zip(SIZES, services, strict=True):
        percentiles = statistics.quantiles(service.latencies, n=100)
        figures = {
            "jobs_stored": size,
            "reads": len(service.latencies),
            "errors": service.errors,
            "median_ms": percentiles[49] * 1000,
            "99th_percentile_ms": percentiles[98] * 1000,
        }
        print_figures(figures)
    ratio = statistics.mean(many.latencies) / statistics.mean(few.latencies)
    print_figures({"ratio_of_mean_latencies": ratio})
    raise SystemExit(few.errors + many.errors > 0)


if __name__ == "__main__":
    main()
