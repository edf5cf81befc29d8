"""What is sent for a folder, a glob, a list of paths and a pyarrow dataset."""

import io
import os
import tarfile

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from benchmarks.harness.bucket import SlowBucket
from graphkiln import InputError
from graphkiln.client import parts
from graphkiln.client.body import Body

LONG = "day=2/" + "é" * 120 + ".csv"
FILES = ["day=1/a.csv", "day=1/b c.csv", "day=1/_SUCCESS", LONG, "x[1].csv", "y.csv.gz"]


@pytest.fixture(autouse=True)
def lake(tmp_path, monkeypatch):
    for name in [*FILES, "day=1/.a.csv.crc", ".git/config"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(name.encode())
    monkeypatch.chdir(tmp_path)


def members(body):
    content = b"".join(body)
    assert body.size in (None, len(content))
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {each.name: archive.extractfile(each).read() for each in archive}


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (".", sorted(FILES)),
        ("day=1/", sorted(FILES[:3])),
        ("day=?/*.csv", [*FILES[:2], LONG]),
        ("day=*", sorted(FILES[:4])),
        ("**/*.csv", [*FILES[:2], LONG, "x[1].csv"]),
        (["y.csv.gz", "x[1].csv", "./y.csv.gz"], ["y.csv.gz", "x[1].csv"]),
    ],
)
def test_parts_are_sent_as_they_are_stored(data, expected, tmp_path):
    sent = members(Body(data))
    assert [content.decode() for content in sent.values()] == expected
    assert all(content.decode().endswith(name) for name, content in sent.items())
    if isinstance(data, str):
        assert members(Body(f"file://{tmp_path}/{data}")) == sent


def test_a_bucket_gives_the_same_bytes_in_ranges(tmp_path, monkeypatch):
    monkeypatch.setattr("graphkiln.client.body._RANGE_BYTES", 7)
    (tmp_path / "day=1/empty.csv").touch()
    with SlowBucket(tmp_path, delay=0).serving():
        for data in ("day=*", "y.csv.gz"):
            assert b"".join(Body(f"s3://bucket/{data}")) == b"".join(Body(data))
        body = Body("s3://bucket/day=1")
        (tmp_path / "day=1/a.csv").write_text("longer than it was")
        with pytest.raises(InputError, match=r"a\.csv changed"):
            list(body)


def test_a_single_match_is_sent_as_a_file():
    body = Body("*.gz")
    assert (body.name, b"".join(body)) == ("y.csv.gz", b"y.csv.gz")


def test_the_bytes_depend_on_nothing_but_names_and_contents():
    before = b"".join(Body("day=1"))
    os.utime("day=1/a.csv", (0, 0))
    os.rename("day=1", "moved")  # noqa: PTH104
    assert b"".join(Body("moved")) == before


@pytest.mark.parametrize("content", ["", "longer than it was"])
def test_a_part_that_changes_meanwhile_is_an_error(tmp_path, content):
    body = Body("day=1")
    (tmp_path / "day=1/a.csv").write_text(content)
    with pytest.raises(InputError, match=r"a\.csv changed"):
        list(body)


def test_what_names_no_file_is_an_error(tmp_path):
    (tmp_path / "empty").mkdir()
    for data in ("missing.csv", "*.tsv", "empty", ["y.csv.gz", "missing.csv"]):
        with pytest.raises(FileNotFoundError, match="There is no file"):
            Body(data)
    with pytest.raises(InputError, match="s3://"):
        Body("nonsense://lake/edges.csv")


def test_a_pyarrow_dataset_keeps_its_filter_and_its_partition_columns(monkeypatch):
    monkeypatch.setattr(parts, "_PART_BYTES", 100)
    table = pa.table({"head": list("abcd"), "tail": list("bcda"), "relation": list("rrst")})
    ds.write_dataset(table, "kg", format="parquet", partitioning=["relation"])
    dataset = ds.dataset("kg", partitioning=["relation"]).filter(ds.field("head") != "b")
    sent = [pq.read_table(pa.BufferReader(each)) for each in members(Body(dataset)).values()]
    assert len(sent) == 3
    assert pa.concat_tables(sent).to_pylist() == table.take([0, 2, 3]).to_pylist()
