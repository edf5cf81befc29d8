"""Numbers for names, in order of first appearance.

Among millions of names, Arrow's dictionary encoding waits on a cache miss for each one. So names
are dealt into shards whose hash tables stay in cache, which more than pays for the dealing.
"""

from concurrent.futures import Executor, Future
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BATCH_BYTES = 2**26
SHARDS = 32

Part = tuple[pa.LargeStringArray, np.ndarray]
"""Names, and their positions in the batch."""


class _Shard:
    def __init__(self) -> None:
        self.names = pa.array([], pa.large_string())
        self.numbers = np.empty(0, np.int32)

    def encode(self, parts: list[Part]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The parts' positions, their rows in `names`, and where each new name first appears."""
        known = len(self.names)
        positions = np.concatenate([part[1] for part in parts])
        # Arrow cannot add to a dictionary, but leading with the known names has that effect.
        encoded = pc.dictionary_encode(pa.concat_arrays([self.names, *(part[0] for part in parts)]))
        self.names = encoded.dictionary
        rows = encoded.indices.to_numpy()[known:]
        firsts = np.searchsorted(np.maximum.accumulate(rows), np.arange(known, len(self.names)))
        return positions, rows, positions[firsts]


class Vocabulary:
    """Encodes in batches, beside the parsing, so that all rows' text is never held at once."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._shards = [_Shard() for _ in range(SHARDS)]
        self._numbers: list[np.ndarray] = []
        self._running: Future[None] | None = None
        self._known_bytes = 0
        self._begin_batch()

    def add(self, names: pa.Array) -> None:
        """No name may be empty."""
        if not len(names):
            return
        names = names.cast(pa.large_string())
        shards = _byte_sums(names) % SHARDS
        order = np.argsort(shards, kind="stable").astype(np.int32)
        dealt, positions = names.take(order), order + self._waiting_count
        bounds = np.searchsorted(shards[order], np.arange(SHARDS + 1, dtype=np.uint8))
        for parts, (start, end) in zip(self._waiting, pairwise(bounds.tolist()), strict=True):
            if start < end:
                parts.append((dealt[start:end], positions[start:end]))
        self._waiting_count += len(names)
        self._waiting_bytes += names.nbytes
        # Each batch encodes the known names again, so it must outgrow them for linear time.
        outgrown = self._waiting_bytes > max(BATCH_BYTES, 3 * self._known_bytes)
        if outgrown or self._waiting_count > 2**30:
            self._start_encoding()

    def finish(self) -> tuple[pa.LargeStringArray, np.ndarray]:
        """The distinct names, and the number of each name that was added."""
        self._start_encoding().result()
        names = pa.concat_arrays([shard.names for shard in self._shards])
        order = _inverse(np.concatenate([shard.numbers for shard in self._shards]))
        numbers = np.concatenate(self._numbers)
        self._shards, self._numbers = [], []
        return names.take(order), numbers

    def _begin_batch(self) -> None:
        self._waiting: list[list[Part]] = [[] for _ in range(SHARDS)]
        self._waiting_count = self._waiting_bytes = 0

    def _start_encoding(self) -> Future[None]:
        if self._running:
            self._running.result()
        self._running = self._executor.submit(self._encode, self._waiting, self._waiting_count)
        self._begin_batch()
        return self._running

    def _encode(self, batch: list[list[Part]], count: int) -> None:
        busy = [(shard, parts) for shard, parts in zip(self._shards, batch, strict=True) if parts]
        found = [(shard, *shard.encode(parts)) for shard, parts in busy]
        del busy, batch[:]
        firsts = np.concatenate([np.empty(0, np.int32), *(each[-1] for each in found)])
        fresh = _inverse(np.argsort(firsts)) + sum(len(shard.numbers) for shard in self._shards)
        numbers = np.empty(count, np.int32)
        for shard, positions, rows, its_firsts in found:
            its_fresh, fresh = np.split(fresh, [len(its_firsts)])
            shard.numbers = np.concatenate([shard.numbers, its_fresh])
            numbers[positions] = shard.numbers[rows]
        self._numbers.append(numbers)
        self._known_bytes = sum(shard.names.nbytes for shard in self._shards)


def _byte_sums(names: pa.LargeStringArray) -> np.ndarray:
    _, offsets, data = names.buffers()
    bounds = np.frombuffer(offsets, np.int64)[names.offset :][: len(names) + 1]
    return np.add.reduceat(np.frombuffer(data, np.uint8, bounds[-1]), bounds[:-1], dtype=np.uint8)


def _inverse(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
