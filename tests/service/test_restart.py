import signal

import psutil
import pytest

from benchmarks.harness.calls import Calls, community_graph
from benchmarks.harness.installation import Graphkiln
from benchmarks.harness.programs import eventually


@pytest.mark.slow
def test_a_job_resumes_after_the_embedded_service_is_killed(tmp_path, stack, compiled_kernels):
    # The lease is long, so the restarted service must see for itself that its worker has died.
    settings = {"devices": "cpu", "lease_seconds": 3600}
    options = ["--data-dir", str(tmp_path / "data")]
    serve = stack.enter_context(Graphkiln("serve", tmp_path / "log", settings, options))
    calls = stack.enter_context(Calls(serve.url))
    edges, labels = community_graph(2000)
    evaluate = {"labels": calls.upload(labels, kind="labels")}
    spec = {"dim": 32, "epochs": 4000, "checkpoint_seconds": 0.1, "evaluate": evaluate}
    graph = calls.upload(edges)
    job = calls.submit(graph, **spec)
    eventually(lambda: calls.job(job)["progress"]["fraction"] > 0.3)
    children = psutil.Process(serve.process.pid).children()
    serve.restart(signal.SIGKILL)
    assert psutil.wait_procs(children, timeout=30)[1] == []

    resumed, undisturbed = calls.finished(job), calls.finished(calls.submit(graph, **spec))
    assert (resumed["status"], resumed["attempt"]) == ("succeeded", 2)
    second = [event for event in calls.events(job) if event["attempt"] == 2 and event["progress"]]
    assert second[0]["progress"]["fraction"] > 0.1
    assert undisturbed["metrics"]["micro_f1"] > 0.9
    assert abs(resumed["metrics"]["micro_f1"] - undisturbed["metrics"]["micro_f1"]) <= 0.01
