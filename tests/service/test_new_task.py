"""A task is one folder and one registration."""

import io
import shutil
from pathlib import Path

import numpy as np

from benchmarks.harness.calls import Calls
from benchmarks.harness.installation import Graphkiln

ROOT = Path(__file__).parents[2]


def test_a_task_without_an_optimizer_runs_through_the_api(tmp_path):
    source = tmp_path / "source"
    for package in ("api", "gpu_core", "graphkiln", "jobstore", "worker"):
        shutil.copytree(ROOT / package, source / package)
    shutil.copytree(ROOT / "tests/gpu_core/degree_task", source / "gpu_core/tasks/degree")
    catalog = source / "gpu_core/catalog.py"
    registration = "from gpu_core.tasks import degree\nTASKS = (degree.TASK,"
    catalog.write_text(catalog.read_text().replace("TASKS = (", registration))

    settings = {"devices": "cpu", "data_dir": tmp_path / "data"}
    service = Graphkiln("serve", tmp_path / "log", settings, source=source)
    with service, Calls(service.url) as calls:
        assert "degree" in [model["name"] for model in calls.read("/v1/models")["items"]]
        dataset = calls.upload(b"hub,a\nhub,b\nhub,c\n")
        job = calls.finished(calls.submit(dataset, model="degree"))
        assert job["status"] == "succeeded", job["error"]
        assert job["metrics"] == {"largest": 3}
        assert job["plan"]["buffers"] == {"degrees": 512}
        assert (job["spec"]["params"], job["spec"]["epochs"]) == ({"scale": 0.25}, None)

        path = f"/v1/jobs/{job['id']}"
        vectors = np.load(io.BytesIO(calls.get(f"{path}/artifacts/embeddings.npy").content))
        assert (4 * vectors).tolist() == [[3, 1], [1, 3], [1, 3], [1, 3]]
        nearest = calls.read(f"{path}/neighbors", id="a")["items"]
        assert [item["id"] for item in nearest] == ["b", "c", "hub"]

        spec = {"dataset": dataset, "model": "degree", "optimizer": {"lr": 0.1}}
        refusal = calls.post("/v1/jobs", json=spec)
        assert refusal.status_code == 422
        assert "degree has no `optimizer`" in refusal.text
