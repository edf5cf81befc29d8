import numpy as np
import pytest

from gpu_core.data.checksums import BLOCK_BYTES, write_checksums
from jobstore.errors import DamagedError
from jobstore.storage import open_storage
from jobstore.storage.base import Location
from jobstore.storage.published import Published
from worker.attempt.files import AttemptFiles

KEY = "jobs/job_1/1-result"
DATA = np.random.default_rng(0).bytes(9 * BLOCK_BYTES + 5)


@pytest.fixture
def storage(tmp_path):
    (folder := tmp_path / KEY).mkdir(parents=True)
    (folder / "file").write_bytes(DATA)
    write_checksums(folder)
    return open_storage(Location(str(tmp_path)))


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def test_ranges_across_blocks(storage):
    for start, stop in ((0, len(DATA)), (BLOCK_BYTES - 1, 2 * BLOCK_BYTES), (len(DATA) - 2, None)):
        chunks = Published(storage, KEY).read("file", start, stop or len(DATA))
        assert b"".join(chunks) == DATA[start:stop]


@pytest.mark.parametrize(
    ("name", "position"),
    [("file", 0), ("file", 8 * BLOCK_BYTES), ("file", -1), ("checksums.json", 0)],
)
def test_every_reader_finds_one_changed_bit(storage, tmp_path, name, position):
    flip(tmp_path / KEY / name, position)
    for read in (
        lambda files: files.fetch(tmp_path),
        lambda files: files.open("file"),
        lambda files: list(files.read("file", 0, len(DATA))),
    ):
        with pytest.raises(DamagedError, match=f"{name} of job_1"):
            read(Published(storage, KEY))


def test_an_attempt_publishes_nothing_if_an_input_changed_under_it(storage, tmp_path):
    lease = {"work_id": "job_2", "attempt": 1, "member": 0}
    files = AttemptFiles({"location": {"url": str(tmp_path)}, **lease})
    with pytest.raises(DamagedError), files.producing_result():
        flip(files.fetch_verified(KEY) / "file", 5)
    assert storage.folders("jobs/job_2") == []
