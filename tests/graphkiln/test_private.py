"""The service behind `graphkiln.embed` and `graphkiln run`."""

import os
import subprocess
import sys

import pytest

import graphkiln
from benchmarks.harness.programs import eventually


def test_a_script_may_have_modules_with_the_names_of_ours(compiled_kernels, tmp_path):
    for name in ("api", "worker"):
        (tmp_path / f"{name}.py").write_text("WHOSE = 'mine'")
    script = (
        "import api, graphkiln\n"
        "vectors = graphkiln.embed([(0, 1), (1, 2)], dim=8, epochs=1, progress=False)\n"
        "import worker\n"
        "print(len(vectors), api.WHOSE, worker.WHOSE)"
    )
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
    assert printed == "3 mine mine\n"


def test_a_killed_caller_leaves_nothing_behind(tmp_path):
    script = (
        "import graphkiln.private\n"
        "with graphkiln.private.private_client():\n"
        "    print('started', flush=True)\n"
        "    input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as caller:
        assert caller.stdout.readline() == b"started\n"
        assert list(tmp_path.iterdir())
        caller.kill()
    eventually(lambda: not list(tmp_path.iterdir()))


def test_the_reason_why_it_cannot_start_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("GRAPHKILN_DEVICES", "cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(graphkiln.ServiceError, match="GRAPHKILN_DEVICES=auto") as caught:
        graphkiln.embed([(0, 1)])
    assert caught.value.code == "device_unavailable"
