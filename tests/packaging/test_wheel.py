import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("api", "gpu_core", "graphkiln", "jobstore", "worker")


def test_a_wheel_built_through_the_sdist_has_every_file_of_the_packages(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}

    sources = {
        path.relative_to(ROOT).as_posix()
        for package in PACKAGES
        for path in (ROOT / package).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert shipped == sources
    assert any(name.endswith(".cu") for name in shipped)
    assert any(name.startswith("jobstore/database/migrations/versions/") for name in shipped)
