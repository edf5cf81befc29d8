import subprocess
import sys
import zipfile

import pytest

from jobstore.runtime.interpreter import ROOT


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built through the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", folder, ROOT], check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        yield archive
