"""The least that a stage could take on this machine, from bare library calls and the disk.

Each is timed on a sample and scaled up. A sample fits the caches better, so floors err low.
"""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.harness.timing import timed
from gpu_core.data.threads import cores

_SAMPLE_BYTES = 2**26
_SAMPLE_IDS = 2**20
_ID_COLUMNS = ("source", "target", "user", "item", "head", "relation", "tail", "id", "node")


class Reading(NamedTuple):
    seconds: float
    rows: int
    cells: int


@cache
def reading(path: Path) -> Reading:
    """pyarrow reads the file on all cores and numbers its ids, and NumPy sorts a key a row."""
    if path.is_dir():
        (table, seconds), share = timed(lambda: pq.read_table(path, partitioning=None)), 1.0
    else:
        with path.open("rb") as file:
            start = pa.py_buffer(file.read(_SAMPLE_BYTES) + file.readline())
        (table, seconds), share = timed(lambda: csv.read_csv(start)), len(start) / bytes_in(path)
    sample = table[:_SAMPLE_IDS]
    ids = sample.select([name for name in sample.column_names if name in _ID_COLUMNS])
    keys = np.random.default_rng(0).integers(2**62, size=len(sample))
    rest = _best(lambda: list(map(pc.dictionary_encode, ids.columns)), 1) + _best(keys.sort, 1)
    rows = round(len(table) / share)
    return Reading(seconds / share + rest * rows / len(sample), rows, rows * table.num_columns)


def bytes_in(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())


class Floors:
    """Each method gives seconds. Each rate is measured when it is first needed."""

    def __init__(self, device: str, scratch: Path) -> None:
        self._device, self._scratch = device, scratch

    def writing(self, size: int) -> float:
        """A file that is synced to the disk."""
        return size * self._a_synced_byte

    def hashing(self, size: int) -> float:
        """SHA-256, which every artifact has, and which one core must compute in order."""
        return size * self._a_hashed_byte

    def copying(self, size: int) -> float:
        return size * self._a_copied_byte

    def matching(self, ids: int) -> float:
        """Arrow finds each of these ids among as many others."""
        return ids * self._a_matched_id

    def products(self, queries: int, nodes: int, dim: int) -> float:
        """One matrix product on the job's device, in 16 bits on a GPU."""
        return queries * nodes * dim * self._a_multiplication

    def scanning(self, nodes: int, dim: int) -> float:
        """NumPy multiplies a table with one vector."""
        return nodes * dim * self._a_scanned_number

    def formatting(self, numbers: int) -> float:
        """Arrow spells them on all cores, and their text is hashed."""
        return numbers * self._a_spelled_number

    @cached_property
    def starting(self) -> float:
        """Python imports NumPy and Arrow."""
        command = [sys.executable, "-c", "import numpy, pyarrow.parquet"]
        return _best(lambda: subprocess.run(command, check=True), 2)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((_SAMPLE_BYTES // 512, 128), np.float32)

    @cached_property
    def _a_synced_byte(self) -> float:
        def write() -> None:
            with (self._scratch / "floor").open("wb") as file:
                file.writelines([self._numbers.data] * 4)
                file.flush()
                os.fsync(file.fileno())

        seconds = _best(write, 1)
        (self._scratch / "floor").unlink()
        return seconds / (4 * self._numbers.nbytes)

    @cached_property
    def _a_hashed_byte(self) -> float:
        numbers = self._numbers
        return _best(lambda: hashlib.sha256(numbers.data)) / numbers.nbytes

    @cached_property
    def _a_copied_byte(self) -> float:
        return _best(self._numbers.copy) / self._numbers.nbytes

    @cached_property
    def _a_matched_id(self) -> float:
        ids = pa.array(np.arange(_SAMPLE_IDS // 2)).cast(pa.string())
        return _best(lambda: pc.index_in(ids, ids), 1) / len(ids)

    @cached_property
    def _a_multiplication(self) -> float:
        square = self._numbers.reshape(4096, 4096)
        if self._device == "cpu":
            return _best(lambda: square[:1024] @ square) / (1024 * square.size)
        import cupy

        square = cupy.asarray(square.astype(np.float16))
        return _best(lambda: (square @ square).device.synchronize()) / len(square) ** 3

    @cached_property
    def _a_scanned_number(self) -> float:
        numbers = self._numbers
        return _best(lambda: numbers @ numbers[0]) / numbers.size

    @cached_property
    def _a_spelled_number(self) -> float:
        numbers = pa.array(self._numbers[:2048].ravel())
        text, seconds = timed(lambda: numbers.cast(pa.string()))
        return max(seconds / cores(), self.hashing(text.buffers()[2].size)) / len(numbers)


def _best(work: Callable[[], object], repeats: int = 3) -> float:
    return min(timed(work)[1] for _ in range(repeats))
