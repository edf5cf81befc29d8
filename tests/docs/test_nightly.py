"""Runs the nightly page's commands as they are printed, against an S3 server."""

import os
import re
import subprocess
import sys
from pathlib import Path

import obstore.store
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.harness.calls import community_graph

PAGE = (Path(__file__).parents[2] / "docs/nightly.md").read_text()
FIRST, LATER = (f"{each} --dim 16" for each in re.findall(r"(?ms)^```sh\n(.*?)\n^```", PAGE))
ROWS = community_graph(300, degree=24)[0].splitlines(keepends=True)
CHECKS, TRAINED = ROWS[::12], [row for number, row in enumerate(ROWS) if number % 12]
PARTS = [
    TRAINED[:2000],
    TRAINED[2000:2400],
    TRAINED[2300:2800],
    TRAINED[2800:],
    ROWS[1:9],
    ROWS[9:11],
]


@pytest.fixture
def lake(s3):
    s3.create_bucket("lake")
    config = {name.lower(): s3.variables[name] for name in s3.variables if "METADATA" not in name}
    del config["aws_default_region"]
    return obstore.store.S3Store("lake", config=config, client_options={"allow_http": True})


@pytest.fixture
def night(service, s3, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment |= s3.variables | {"GRAPHKILN_URL": str(service.base_url)}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def start(day, command=LATER):
        return subprocess.Popen(
            ["bash", "-euc", f"exec {command}"],
            cwd=tmp_path,
            env=environment | {"today": str(day), "yesterday": str(day - 1)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def finish(process, status=0):
    printed = process.communicate()[0]
    assert process.returncode == status, printed
    return printed


def stored(service, dataset):
    (folder,) = Path(service.settings.storage_url).glob(f"datasets/{dataset}/*-result")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_three_nights_with_a_kill_end_with_the_dataset_of_one_upload(
    night, lake, service, tmp_path
):
    for number, rows in enumerate(PARTS):
        day = 1 + number // 2
        lake.put(f"edges/day={day}/part-{number}.csv", b"source,target\n" + b"".join(rows))
        lake.put(f"edges/day={day}/_SUCCESS", b"")
        lake.put(f"checks/day={day}/part-0.csv", b"source,target\n" + b"".join(CHECKS))

    finish(night(1, FIRST))
    with night(2) as killed:
        assert any("Submitted" in line for line in killed.stdout)
        killed.kill()
    finish(night(2))
    assert "No results were written" in finish(night(3, LATER.replace("0.7", "1.1")), status=1)
    assert not lake.list("vectors/3").collect()
    finish(night(3))

    datasets, jobs = (service.read(f"/v1/{route}")["items"] for route in ("datasets", "jobs"))
    assert (len(datasets), len(jobs)) == (6, 6)  # each night: edges and checks, vectors and lists
    last, before = (next(job for job in jobs if job["name"] == f"links-{day}") for day in (3, 2))
    assert last["spec"]["init_from"]["job"] == before["id"]
    whole = service.upload(b"source,target\n" + b"".join(row for rows in PARTS for row in rows))
    assert stored(service, last["spec"]["dataset"]) == stored(service, whole)

    for name, rows in (("embeddings", 300), ("topk", 300 * 20)):
        content = pa.BufferReader(bytes(lake.get(f"vectors/3/{name}.parquet").bytes()))
        assert len(pq.read_table(content)) == rows
    assert not list(tmp_path.iterdir())


def test_a_bucket_that_will_not_do_is_found_before_anything_is_uploaded(night, lake, service):
    lake.put("one.csv", b"a,b\n")
    before = service.read("/v1/datasets")
    command = "graphkiln run s3://lake/one.csv --out s3://no-lake/out"
    assert "does not exist" in finish(night(1, command), status=1)
    assert "credentials" in finish(night(1, f"env AWS_SECRET_ACCESS_KEY=wrong {command}"), status=1)
    assert service.read("/v1/datasets") == before
