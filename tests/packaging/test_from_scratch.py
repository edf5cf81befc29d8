"""Real installations: pip fills an empty environment, which then runs a job on its own."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["wheel", "git URL"])
def requirement(request):
    if request.param == "wheel":
        return request.getfixturevalue("wheel").filename
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"  # which has only what is committed


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_job_runs_outside_the_checkout(requirement, tmp_path):
    venv.create(tmp_path / "environment", symlinks=True)
    programs = tmp_path / "environment/bin"
    own = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "NUMBA_CACHE"))}

    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=own, check=True)

    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    # `demo` goes through a service, so it also needs the migrations and the worker.
    run(programs / "graphkiln", "demo", "--holdout", "0.1", "--out", "vectors")
    manifest = json.loads((tmp_path / "vectors/manifest.json").read_text())
    assert manifest["metrics"]["auc"] > 0.7  # guessing gives 0.5
