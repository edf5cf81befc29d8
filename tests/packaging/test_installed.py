"""The wheel, installed, in a project that has its own `api` and `worker`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from benchmarks.harness.calls import Calls
from benchmarks.harness.programs import HOST, Program, eventually, free_port, is_listening
from jobstore.settings import Settings

ROOT = Path(__file__).parents[2]
THEIRS = ("api.routes", "api.server", "api.models.user", "worker.tasks", "worker.attempt")


@pytest.fixture(scope="module")
def python(wheel, compiled_kernels, tmp_path_factory):
    """Of a new environment, which borrows this one's dependencies and compiled kernels."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    wheel.extractall(site_packages)
    shutil.rmtree(site_packages / "gpu_core")
    (site_packages / "gpu_core").symlink_to(ROOT / "gpu_core")
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (site_packages / "borrowed.pth").write_text("\n".join(borrowed))
    (site_packages / "pathlib.py").write_text("raise ImportError('a backport for Python 2')")
    return folder / "bin/python"


@pytest.fixture(params=["namespace packages", "regular packages"])
def project(request, tmp_path, monkeypatch):
    for module in THEIRS:
        path = tmp_path / f"{module.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("WHOSE = 'theirs'")
        if request.param == "regular packages":
            (path.parent / "__init__.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


def test_their_modules_import_and_embed_works(python, project):
    script = (
        f"import graphkiln, {', '.join(THEIRS)}\n"
        "vectors = graphkiln.embed([(0, 1), (1, 2)], dim=8, epochs=1, progress=False)\n"
        f"print(len(vectors), *{{module.WHOSE for module in ({', '.join(THEIRS)})}})"
    )
    assert subprocess.check_output([python, "-c", script], text=True) == "3 theirs\n"


def test_the_service_and_its_health_check_run(python, project):
    port = free_port()
    serve = [python, "-m", "graphkiln", "serve", "--port", str(port), "--data-dir", "data"]
    with (
        Program(serve, project / "serve.log", lambda: is_listening(port)),
        Calls(f"http://{HOST}:{port}") as calls,
    ):
        eventually(lambda: calls.read("/v1/workers")["items"])
        settings = Settings.embedded(project / "data")
        urls = settings.model_dump(include={"database_url", "broker_url", "storage_url"})
        environment = os.environ | {f"GRAPHKILN_{name.upper()}": urls[name] for name in urls}
        # Python itself looks no further than a regular package, so theirs must be off the path.
        flags = ["-I"] if (project / "worker/__init__.py").exists() else []
        subprocess.run([python, *flags, "-m", "worker.health"], env=environment, check=True)
