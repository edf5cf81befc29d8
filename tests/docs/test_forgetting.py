"""Follows the page on forgetting, and then looks for the id in every byte that is stored."""

import gzip
import io
import os
import shlex
import sqlite3
import subprocess
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.harness.programs import eventually
from graphkiln.cli import main
from tests.docs.pages import all_blocks
from tests.service.support import running_service, until_training

PEOPLE, PROCEDURE = (code for _, code in all_blocks("forgetting.md"))
PERSON = PEOPLE.split()[1]
NEIGHBOUR = "bob@example.com"
"""Someone who stays, and whom the search must go on finding."""

QUICK = ["--dim", "4", "--epochs", "1"]


def inflated(content):
    """The bytes, and whatever they hold in a compressed form."""
    yield content
    if content.startswith(b"PAR1"):
        yield repr(pq.read_table(pa.BufferReader(content)).to_pydict()).encode()
    elif content.startswith(b"ARROW1"):
        yield repr(pa.ipc.open_file(content).read_all().to_pydict()).encode()
    elif content.startswith(b"\x1f\x8b"):
        yield from inflated(gzip.decompress(content))
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from inflated(archive.read(name))


def traces(folder, text):
    """The files that hold it. That includes deleted ones, if this process still maps them."""
    spellings = [text.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-32-le")]
    found = set()
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        with suppress(FileNotFoundError):
            forms = [os.fsencode(path), *inflated(read_elsewhere(path))]
            if any(spelling in form for form in forms for spelling in spellings):
                found.add(str(path.relative_to(folder)))
    return found


def read_elsewhere(path):
    """Closing a file would release the locks that this process's SQLite holds on it."""
    if ".db" not in path.name:
        return path.read_bytes()
    return subprocess.run(["cat", path], capture_output=True).stdout


def deleted_but_mapped(folder):
    maps = psutil.Process().memory_maps() if hasattr(psutil.Process, "memory_maps") else []
    return [
        it.path
        for it in maps
        if it.path.startswith(f"{folder}/storage/")
        and "/scratch/" not in it.path
        and not Path(it.path).exists()
    ]


def graphkiln(*words, status=0):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, words)))
    assert stopped.value.code == status, words


def test_the_search_sees_into_compressed_files(tmp_path):
    ids = pa.table({"id": ["aaa", *(f"{PERSON[:9]}{it}" for it in range(99)), PERSON, "zzz"]})
    pq.write_table(ids, tmp_path / "ids.parquet", compression="zstd")
    with pa.ipc.new_file(
        tmp_path / "ids.arrow", ids.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as file:
        file.write(ids)
    with zipfile.ZipFile(tmp_path / "ids.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ids.gz", gzip.compress(PERSON.encode()))
    assert not any(PERSON.encode() in path.read_bytes() for path in tmp_path.iterdir())
    assert traces(tmp_path, PERSON) == {"ids.parquet", "ids.arrow", "ids.zip"}


def test_no_stored_byte_has_the_id_afterwards(tmp_path, monkeypatch, stack, compiled_kernels):
    calls = stack.enter_context(running_service(data := tmp_path / "data"))
    monkeypatch.setenv("GRAPHKILN_URL", str(calls.base_url))
    monkeypatch.chdir(tmp_path)
    users = [PERSON, NEIGHBOUR, *(f"user{it}" for it in range(8))]

    def write(name, items):
        rows = (f"{user},item{(at + it) % 12}\n" for it in items for at, user in enumerate(users))
        Path(name).write_text("user,item\n" + "".join(rows))
        return name

    nightly = ["--model", "als", *QUICK, "--base", "@shop", "--promote", "shop", "--keep", 3]
    graphkiln("run", write("monday.csv", range(4)), *nightly, "--test", write("test.csv", [7]))
    graphkiln("run", write("tuesday.csv", [4]), *nightly, "--init-from", "@shop", "--topk", 3)
    calls.upload(f"node,label\n{PERSON},gold\n{NEIGHBOUR},gold\n".encode(), kind="labels")
    damaged = calls.post("/v1/datasets?wait=200", content=f"a,b,1\n{PERSON},c,oops\nb,c,2\n")
    assert PERSON in damaged.json()["detail"]
    friends = calls.upload("".join(f"{PERSON},{it}\n" for it in users[1:]).encode(), header=False)
    running = calls.submit(friends, dim=4, epochs=1e9, checkpoint_seconds=1)
    until_training(calls, running)
    answer = calls.post("/v1/jobs/@shop/recommend", json={"queries": [{"user": PERSON}]})
    assert "fallback" not in answer.raise_for_status().text.replace('"fallback":null', "")
    left_by_a_crash = data / "storage/scratch" / f"{friends}-0"
    left_by_a_crash.mkdir(parents=True)
    (left_by_a_crash / "ids.arrow").write_text(PERSON)

    before = {Path(it).name for it in traces(data, PERSON)}
    assert {"user_ids.arrow", "ids.arrow", "users.parquet", "topk.parquet"} <= before
    assert any(name.startswith("graphkiln.db") for name in before)
    graphkiln("purge", "--except", "@shop", "--yes", status=1)  # the alias still holds Monday's

    Path("people.csv").write_text(PEOPLE)
    removing, purging = (shlex.split(line)[1:] for line in PROCEDURE.splitlines())
    graphkiln(*removing, "--epochs", 1)
    graphkiln(*(word for word in purging if word != "--yes"))
    assert calls.job(running)["status"] == "running"
    graphkiln(*purging)
    with closing(sqlite3.connect(data / "graphkiln.db", timeout=60)) as database, database:
        database.execute("UPDATE cleanups SET due_at = 0, delay = 0")  # the minute has passed
    with suppress(TimeoutError):
        eventually(lambda: not traces(data, PERSON) and not deleted_but_mapped(data))
    assert (traces(data, PERSON), deleted_but_mapped(data)) == (set(), [])

    assert {"user_ids.arrow", "users.parquet", "topk.parquet"} <= {
        Path(it).name for it in traces(data, NEIGHBOUR)
    }
    graphkiln("recommend", "@shop", "--user", NEIGHBOUR)
