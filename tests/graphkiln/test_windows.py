"""Windows, simulated: its `sys.platform`, and none of what the standard library lacks there."""

import subprocess
import sys

import pytest

import graphkiln
from graphkiln.cli import main
from tests.service.support import EDGES

ON_WINDOWS = """
import mmap, os, signal, sys
# These have Windows builds of their own, which are not here.
import httpx, numba, numpy, psutil, pyarrow.compute, pyarrow.parquet, rich.progress, scipy.sparse
import typer
httpx.Client().close()

sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
posix_only = "fork getuid geteuid killpg posix_fadvise pread sched_getaffinity statvfs sysconf"
for name in posix_only.split():
    vars(os).pop(name, None)
del signal.SIGKILL, signal.SIGHUP, signal.SIGSTOP, mmap.MAP_PRIVATE, mmap.PROT_READ

import graphkiln.cli

def command(*arguments):
    try:
        graphkiln.cli.main(list(arguments))
    except SystemExit as stopped:
        assert stopped.code == 0, arguments

url = sys.argv[1]
command("run", "edges.csv", "--url", url, "--dim", "8", "--epochs", "1")
command("neighbors", "embeddings", "7", "--exclude-linked", "--known", "edges.csv")
command("jobs", "list", "--url", url)
with graphkiln.Client(url) as client:
    vectors = client.embed([(0, 1), (1, 2)], dim=8, epochs=1, out="kept")

# A file that is mapped could not be removed there. It is not mapped if a change does not show.
before = vectors.to_numpy()
numpy.load("kept/embeddings.npy", mmap_mode="r+")[:] = 0
assert before.any() and (vectors.to_numpy() == before).all()
"""


def test_the_client_and_its_commands_work(service, tmp_path):
    (tmp_path / "edges.csv").write_bytes(EDGES)
    command = [sys.executable, "-c", ON_WINDOWS, str(service.base_url)]
    subprocess.run(command, cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "command", ["serve", "api", "worker", "demo", "run ds_1", "estimate --nodes 5 --edges 9"]
)
def test_a_command_that_needs_the_service_says_where_it_runs(
    command, monkeypatch, capsys, tmp_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit) as stopped:
        main(command.split())
    assert stopped.value.code == 1
    assert "needs Linux, macOS or WSL" in capsys.readouterr().err


def test_embed_names_the_client_as_the_way_to_go(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(graphkiln.GraphkilnError, match=r"Client\(url\)") as caught:
        graphkiln.embed([(0, 1)])
    assert caught.value.code == "unsupported_platform"
