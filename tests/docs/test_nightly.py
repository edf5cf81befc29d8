"""Runs the nightly page's commands as they are printed, against an S3 server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import obstore.store
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.docs.pages import blocks
from tests.service.support import sales_of_days

NIGHTLY, QUERIES, ROLLBACK, *_ = map(str.strip, blocks("nightly.md", "sh"))
SALES = sales_of_days(users=500, days=12)


def table(rows):
    return b"user,item,time\n" + b"".join(b"%d,%d,%d\n" % tuple(row) for row in rows.tolist())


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

    def start(day, command=f"{NIGHTLY} --dim 8"):
        return subprocess.Popen(
            ["bash", "-euc", f"exec {command}"],
            cwd=tmp_path,
            env=environment | {"today": str(day)},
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


def test_three_nights_with_a_kill_and_a_miss_end_with_the_dataset_of_one_upload(
    night, lake, service, tmp_path
):
    days = SALES.reshape(3, -1, 3)
    for day, rows in enumerate(days, 1):
        lake.put(f"checks/day={day}/part-0.csv", table(rows[:500]))
        for number, part in enumerate((rows[500:600], rows[600:])):
            lake.put(f"sales/day={day}/part-{number}.csv", table(part))
        lake.put(f"sales/day={day}/_SUCCESS", b"")

    assert "There is no @shop yet" in finish(night(1))
    with night(2) as killed:
        assert any("Submitted" in line for line in killed.stdout)
        killed.kill()
    finish(night(2))
    before = service.read("/v1/aliases/shop")
    too_strict = f"{NIGHTLY.replace('0.9*', '9*')} --dim 8"
    assert "No results were written" in finish(night(3, too_strict), status=1)
    assert not lake.list("vectors/3").collect()
    assert service.read("/v1/aliases/shop") == before
    finish(night(3))

    datasets, jobs = (service.read(f"/v1/{route}")["items"] for route in ("datasets", "jobs"))
    # Each night has sales and checks, vectors and lists, and after the first a comparison.
    assert (len(datasets), len(jobs)) == (6, 8)
    last = service.job("@shop")
    assert last["spec"]["init_from"]["job"] == before["job"]
    whole = service.upload(table(days[:, 500:].reshape(-1, 3)), kind="interactions")
    assert stored(service, last["spec"]["dataset"]) == stored(service, whole)
    lists = bytes(lake.get("vectors/3/topk.parquet").bytes())
    assert len(pq.read_table(pa.BufferReader(lists))) == 500 * 20
    assert not list(tmp_path.iterdir())

    recommend, download = QUERIES.splitlines()
    assert len(json.loads(finish(night(3, recommend)))["items"][0]["items"]) == 10
    finish(night(3, download))
    assert (tmp_path / "topk.parquet").read_bytes() == lists
    finish(night(3, ROLLBACK))
    assert service.read("/v1/aliases/shop") == before


def test_a_bucket_that_will_not_do_is_found_before_anything_is_uploaded(night, lake, service):
    lake.put("one.csv", b"a,b\n")
    before = service.read("/v1/datasets")
    command = "graphkiln run s3://lake/one.csv --out s3://no-lake/out"
    assert "does not exist" in finish(night(1, command), status=1)
    assert "credentials" in finish(night(1, f"env AWS_SECRET_ACCESS_KEY=wrong {command}"), status=1)
    assert service.read("/v1/datasets") == before
