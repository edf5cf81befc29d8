import shutil
import subprocess
import sys

from benchmarks.harness.servers import Postgres
from tests.service.support import EDGES, problem, required


def test_readiness_names_what_is_down_and_jobs_do_not_need_the_broker(
    start_api, settings, redis, stack
):
    with required():
        postgres = stack.enter_context(Postgres())
    calls = start_api(database_url=postgres.create_database(), broker_url=redis.url)

    def failing():
        assert calls.get("/healthz").is_success
        return calls.get("/readyz").json().get("failing")

    assert failing() is None
    redis.stop()
    assert failing() == ["broker"]
    calls.submit(calls.upload(EDGES, wait=0))
    postgres.stop()
    shutil.rmtree(settings.storage_url)
    assert failing() == ["database", "broker", "storage"]
    assert str(postgres.port) not in problem(calls.get("/v1/jobs"), 503, "unavailable")["detail"]
    postgres.start()
    assert len(calls.read("/v1/jobs")["items"]) == 1


def test_unknown_routes_and_methods_are_problems_too(start_api):
    calls = start_api()
    problem(calls.get("/v2/jobs"), 404, "not_found")
    problem(calls.put("/v1/jobs"), 405, "method_not_allowed")
    problem(calls.get("/v1/jobs/%00"), 422, "invalid_request")


def test_schemathesis_finds_no_server_error(start_api, postgres, tmp_path):
    calls = start_api(database_url=postgres.create_database())
    # With no worker, nothing that it submits runs, and nothing that it waits for would end.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{calls.base_url}/openapi.json"]
    options = [
        "--checks=not_a_server_error,response_schema_conformance",
        "--phases=examples,fuzzing",
    ]
    options += ["--max-examples=10", "--seed=1", "--exclude-operation-id=stream_events"]
    run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
