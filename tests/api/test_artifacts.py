import io

import numpy as np
import pytest

from tests.service.support import problem


def test_artifacts_download_and_match_their_checksums(service, job):
    path = f"/v1/jobs/{job['id']}/artifacts"
    assert set(service.checksums_match(job["id"])) == {True}
    assert np.load(io.BytesIO(service.get(f"{path}/embeddings.npy").content)).shape == (200, 16)
    assert "embeddings.npy" in problem(service.get(f"{path}/other"), 404, "not_found")["detail"]


def test_a_tables_first_rows_come_without_vectors(service, job):
    path = f"/v1/jobs/{job['id']}/artifacts"
    rows = service.read(f"{path}/embeddings.parquet/rows", limit=70)["items"]
    assert rows == [{"id": each} for each in service.read(f"{path}/ids.json")[:70]]
    last = service.read(f"{path}/ids.json")[-1]
    assert service.read(f"{path}/embeddings.parquet/rows", id=last)["items"] == [{"id": last}]
    assert service.read(f"{path}/embeddings.parquet/rows", id="nobody")["items"] == []
    assert "context" in problem(service.get(f"{path}/ids.json/rows"), 404, "not_found")["detail"]


@pytest.mark.parametrize(
    ("header", "part"),
    [
        ("bytes=0-9", slice(10)),
        ("bytes=100-", slice(100, None)),
        ("bytes=-7", slice(-7, None)),
        ("bytes=5-99999999", slice(5, None)),
    ],
)
def test_ranges(service, job, header, part):
    path = f"/v1/jobs/{job['id']}/artifacts/embeddings.npy"
    whole = service.get(path)
    answer = service.get(path, headers={"Range": header, "If-Range": whole.headers["ETag"]})
    assert (answer.status_code, answer.content) == (206, whole.content[part])
    span = range(len(whole.content))[part]
    assert answer.headers["Content-Range"] == f"bytes {span[0]}-{span[-1]}/{len(whole.content)}"
    assert service.get(path, headers={"Range": header, "If-Range": '"old"'}).status_code == 200
    problem(service.get(path, headers={"Range": "bytes=99999999-"}), 416, "range_not_satisfiable")
