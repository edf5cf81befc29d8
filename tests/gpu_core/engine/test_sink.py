import errno
import hashlib
from pathlib import Path

import numpy as np
import pytest

from gpu_core.data.checksums import FileChecksums
from gpu_core.engine import sink


def test_pieces_reach_the_file_and_the_checksum_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(sink, "CHUNK_BYTES", 50_000)
    monkeypatch.setattr(sink, "_BATCH_BYTES", 20_000)
    monkeypatch.setattr("gpu_core.data.background._STEP_BYTES", 30_000)
    numbers = np.random.default_rng(0).random((10_000, 7), np.float32)
    with sink.Sink(tmp_path / "file") as file:
        for piece in np.split(numbers, [1, 2, 3000, 3001, 3500, 9000]):
            file.write(piece.data)
    assert (tmp_path / "file").read_bytes() == numbers.tobytes()
    assert (file.tell(), file.sha256.digest()) == (numbers.nbytes, hashlib.sha256(numbers).digest())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("size", [1, 2**20])
def test_a_failure_of_the_last_write_is_raised(size):
    with pytest.raises(OSError) as raised, sink.Sink(Path("/dev/full")) as file:
        file.write(bytes(size))
    assert raised.value.errno == errno.ENOSPC


@pytest.mark.parametrize("sizes", [[], [5, 0, 2**21, 7], [2**20 - 4, 4]])
def test_block_checksums_equal_those_of_the_file(tmp_path, sizes):
    with sink.Sink(tmp_path / "file") as written:
        for size in sizes:
            written.write(np.random.default_rng(size).random((size // 4, 1), np.float32).data)
    with (tmp_path / "file").open("rb") as file:
        assert written.blocks.result() == FileChecksums.of(file)
