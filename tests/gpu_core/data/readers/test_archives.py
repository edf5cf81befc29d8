import gzip
import io
import tarfile
import zipfile

import pandas as pd
import pytest

from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import read_dataset

PATH = {("a", "b"), ("b", "c"), ("c", "d")}
EDGES = pd.DataFrame(sorted(PATH), columns=["source", "target"])


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def tarred(members, mode="w"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if content is None:
                info.type, info.linkname, content = tarfile.SYMTYPE, "elsewhere", b""
            info.size = len(as_bytes(content))
            archive.addfile(info, io.BytesIO(as_bytes(content)))
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PARTS = {
    "one file": {"README.md": "About", "data/edges.csv": EDGES.to_csv(), "__MACOSX/x": "?"},
    "headers": {
        "p-0.csv": "from,to\n",
        "p-1.csv": "from,to\na,b",
        "p-2.csv": "from,to\nb,c\nc,d\n",
    },
    "split": {"x00": "from\tto\na\tb\n", "x01": "b\tc\n", "x02": "", "x03": "c\td\n"},
    "compressed": {"0.csv.gz": gzip.compress(b"a,b\nb,c\n"), "1.csv": "c,d\n"},
    "spark": {
        "_SUCCESS": "{}",
        "day=1/.part-0-9f3a.parquet.crc": "crc",
        "day=1/part-0-9f3a.parquet": EDGES[:0].to_parquet(),
        "day=1/part-1-beef.parquet": EDGES[:1].to_parquet(),
        "day=2/part-0-77c1.parquet": EDGES[1:].iloc[:, ::-1].to_parquet(),
        "_temporary/part-0.parquet": "unfinished",
    },
    "json": {
        f"{row}.json": EDGES[row : row + 1].to_json(orient="records", lines=True)
        for row in range(3)
    },
}


@pytest.mark.parametrize("form", PARTS)
@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: tarred(members, "w:gz")])
def test_parts_are_one_dataset(read, form, pack):
    result = read(pack(PARTS[form]))
    assert (result.rows, result.ids) == (PATH, list("abcd"))
    assert not result.warns("`member`") and not result.warns("header")


def test_a_folder_may_name_a_column(read):
    parts = {f"relation={name}/part.parquet": EDGES[:1].to_parquet() for name in ("r", "s%20t")}
    assert read(tarred(parts), "triples").rows == {("a", "r", "b"), ("a", "s t", "b")}


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_vectors_and_text_come_in_parts_too(read, write):
    frame = pd.DataFrame({"id": ["a", "b"], "x": [0.5, 1.5], "y": [2.5, 3.5]})
    parts = {f"{row}": write(frame[row : row + 1], index=False) for row in range(2)}
    assert read(zipped(parts), "vectors").dataset.values.tolist() == [[0.5, 2.5], [1.5, 3.5]]
    text = zipped({"1.txt": "a b", "2.txt": "b c d"})
    assert read(text, "text", window=1, min_count=1).rows == PATH


@pytest.mark.parametrize(
    "names",
    [
        ("kg/train.txt", "kg/test.txt"),
        ("split=train/0.csv", "split=valid/0.csv"),
        ("edges.csv", "labels.csv"),
        ("cora.cites", "cora.content"),
    ],
)
def test_different_things_need_the_member_option(read, refusal, names):
    archive = tarred(dict(zip(names, ["a,b\n", "c,d\n"], strict=True)))
    message = refusal(archive)
    assert "`member`" in message and all(name in message for name in names)
    assert read(archive, member=names[1].removeprefix("kg/")).rows == {("c", "d")}
    assert len(read(archive, member="*").rows) == 2
    assert names[0] in refusal(archive, member="other")


def test_names_that_differ_in_words_get_a_warning(read):
    assert read(zipped({"monday.csv": "a,b\n", "friday.csv": "b,c\n"})).warns("`member`")


@pytest.mark.parametrize(
    ("first", "second", "mentions"),
    [
        ("from,to\na,b\nb,c\n", "from,to\nc,d\ne\n", "line 3 of 'p2'"),
        ("from,to\na,b\n", "to,from\nc,b\n", "another header"),
        (EDGES.to_parquet(), EDGES.assign(target=None).to_parquet(), "row 1 of 'p2'"),
        (EDGES.to_parquet(), EDGES[["source"]].to_parquet(), "columns of 'p2'"),
        ("a,b\nb,a\n", "from,to\nb,c\n", "another header, or none"),
        (EDGES.to_parquet(), "a,b\n", "'p2' is not readable Parquet"),
        ("% sym unweighted\n1 2\n", "% sym unweighted\n2 3\n", "several `konect` files"),
    ],
    ids=lambda value: "",
)
def test_an_error_names_the_part(refusal, first, second, mentions):
    assert mentions in refusal(tarred({"p1": first, "p2": second}))


def test_paths_are_never_written_and_links_never_followed(tmp_path):
    members = {"../up/1": EDGES.to_parquet(), f"{tmp_path}/2": EDGES.to_parquet(), "link": None}
    (scratch := tmp_path / "scratch").mkdir()
    (path := tmp_path / "upload").write_bytes(tarred(members))
    options = ReadOptions(member="*")
    reading = read_dataset(path, "graph", "upload", options, ReadLimits(), scratch=scratch)
    assert reading.total_weight == 6 and "never followed" in reading.warnings[0]
    assert sorted(tmp_path.rglob("*")) == [scratch, path]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_the_limits_hold_for_all_parts_together(read, refusal, pack):
    archive = pack({f"{part}.gz": gzip.compress(b"a,b\n" * 5000) for part in range(3)})
    assert read(archive, limits={"decompressed_bytes": 60_000}).total_weight == 15_000
    assert "decompressed_bytes" in refusal(archive, limits={"decompressed_bytes": 50_000})


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_that_is_cut_short_is_refused(refusal, pack):
    archive = pack({"edges": "".join(f"{node},{node * 7}\n" for node in range(2000))})
    assert "cut short" in refusal(archive[: len(archive) // 2])
