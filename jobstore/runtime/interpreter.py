"""Running one of the service's modules in a process of its own."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path


def start_module(
    module: str, argument: str, environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """With pipes to its standard input and from its standard output."""
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return subprocess.Popen(
        # -P keeps a user's own api.py or worker.py from shadowing our packages.
        [sys.executable, "-P", "-m", module, argument],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths)), **environment},
        start_new_session=True,  # Ctrl-C is for the parent, which stops this one in good order
    )
