import shutil
import subprocess
import sys
from pathlib import Path

import gpu_core

KERNEL = """
from gpu_core.devices.cpu.threads import kernel
from gpu_core.probe_helper import helper

@kernel
def probe():
    return helper()
"""
HELPER = """
from gpu_core.devices.cpu.threads import inlined
from gpu_core.probe_constant import (
    ANSWER,
)

@inlined
def helper():
    return ANSWER
"""
CALL = "from gpu_core.probe import probe; print(probe(), len(probe.stats.cache_hits))"


def test_a_cached_kernel_follows_the_files_that_it_imports(tmp_path):
    package = tmp_path / "gpu_core"
    shutil.copytree(Path(gpu_core.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "probe.py").write_text(KERNEL)
    (package / "probe_helper.py").write_text(HELPER)

    def answer_and_hits(constant):
        (package / "probe_constant.py").write_text(f"ANSWER = {constant}")
        return subprocess.check_output(
            [sys.executable, "-c", CALL], cwd=tmp_path, text=True
        ).split()

    assert answer_and_hits(1) == ["1", "0"]
    assert answer_and_hits(1) == ["1", "1"]
    assert answer_and_hits(22) == ["22", "0"]
