"""Short versions of the admission and fault runs."""

from contextlib import ExitStack, contextmanager

import pytest

from benchmarks import admission, faults
from benchmarks.harness.installation import Graphkiln
from tests.service.support import required


@pytest.mark.slow
def test_two_workers_racing_on_postgresql_keep_within_one_capacity(
    settings, postgres, redis, tmp_path, compiled_kernels
):
    servers = {"database_url": postgres.create_database(), "broker_url": redis.url}
    settings = settings.model_copy(update=servers)
    logs = [tmp_path / "a.log", tmp_path / "b.log"]

    @contextmanager
    def two_workers(changes):
        variables = servers | changes | {"storage_url": settings.storage_url, "poll_seconds": 0.2}
        with ExitStack() as stack:
            yield [stack.enter_context(Graphkiln("worker", log, variables)) for log in logs]

    figures = admission.run(settings, "cpu", two_workers, count=15)
    assert figures.holds, figures
    assert all("attempt ended: succeeded" in log.read_text() for log in logs)


def test_every_job_ends_once_through_one_fault_of_each_kind(tmp_path, compiled_kernels):
    with required():
        figures = faults.run(tmp_path, jobs=8, faults=8, seed=1, epochs=600)
    assert figures.holds, figures
    assert len(figures.faults) == 8
    assert figures.attempts > figures.accepted >= 8
    assert figures.damage_reported
