"""Numbers for names, in order of first appearance. Each core encodes a shard of them at a time."""

from concurrent.futures import Executor, Future

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.background import Background
from gpu_core.data.columns import SpooledColumns, chunks
from gpu_core.data.context import BuildContext
from gpu_core.data.shards import MOST_SHARDS, Dealt, alike, as_text, deal
from gpu_core.data.threads import map_ahead
from gpu_core.spec.counts import MAX_NODES
from gpu_core.spec.errors import InputError

BATCH_BYTES = 2**28
DEALT_BYTES = 2**22
FEWEST_SHARDS = 1

_MOST_BATCH_BYTES = 2**33  # so that positions fit int32
_FILE_BYTES_A_SHARD = 2**18
_BYTES_A_NAME = 12  # beside its text: its position, its row in the shard, and its number


class _Shard:
    def __init__(self) -> None:
        self.names = pa.array([], pa.uint64())
        self.numbers = np.empty(0, np.int32)

    def encode(self, parts: list[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the parts' names in `names`, and where each new one first appears."""
        known = len(self.names)
        # Arrow cannot add to a dictionary, but leading with the known names has that effect.
        encoded = pc.dictionary_encode(pa.concat_arrays([self.names, *parts]))
        self.names = encoded.dictionary
        rows = encoded.indices.to_numpy()[known:]
        new_rows = np.arange(known, len(self.names), dtype=np.int32)
        return rows, np.searchsorted(np.maximum.accumulate(rows), new_rows)


class Vocabulary:
    """Gives names their numbers in batches, so that all rows' text is never held at once.

    Each row has `width` names. `file_bytes` hints at how many there will be.
    """

    def __init__(
        self, executor: Executor, context: BuildContext, width: int, file_bytes: int
    ) -> None:
        self._executor = executor
        self._context = context
        # Users and items, with one name a row each, share what a graph's two ends have.
        self._room = min(context.working_bytes * width // 2, _MOST_BATCH_BYTES)
        count = min(file_bytes // _FILE_BYTES_A_SHARD + 1, MOST_SHARDS)
        self._shards = [_Shard() for _ in range(max(count, FEWEST_SHARDS))]
        # Long batches pay only among many distinct names, which a short file cannot hold.
        self._usual_bytes = min(BATCH_BYTES, len(self._shards) * DEALT_BYTES)
        self._columns = SpooledColumns(context, width)
        self._waiting: list[pa.Array] = []
        self._batch: list[Future[Dealt]] = []
        self._waiting_bytes = self._batch_bytes = self._batch_names = 0
        self._encoder, self._encoding_bytes, self._known_bytes = Background(), 0, 0

    def add(self, names: pa.Array) -> None:
        if not len(names):
            return
        self._waiting.append(names)
        self._waiting_bytes += names.nbytes + _BYTES_A_NAME * len(names)
        if self._waiting_bytes < DEALT_BYTES:
            return
        self._deal()
        if self._batch_bytes + self._encoding_bytes > self._room:
            self._encoder.wait()
        # Each batch encodes the known names again, so it should outgrow them for linear time.
        if self._batch_bytes > min(max(self._usual_bytes, 8 * self._known_bytes), self._room):
            self._end_batch()

    def take_numbers(self) -> SpooledColumns:
        """The numbers of the rows so far. Rows that are added afterwards have one name each."""
        self._deal()
        self._end_batch()
        self._encoder.wait()
        columns, self._columns = self._columns, SpooledColumns(self._context, 1)
        return columns

    def take_names(self) -> pa.LargeStringArray:
        """The distinct names, in the order of their numbers. This ends the vocabulary."""
        names = pa.concat_arrays([shard.names for shard in self._shards])
        order = _inverse(np.concatenate([shard.numbers for shard in self._shards]))
        self._shards = []
        pa.default_memory_pool().release_unused()
        parts = map_ahead(lambda it: as_text(names.take(it)), chunks(order), self._context.threads)
        return pa.concat_arrays([as_text(names[:0]), *parts])

    def _deal(self) -> None:
        if self._waiting:
            work = deal, self._waiting, self._batch_names, len(self._shards)
            self._batch.append(self._executor.submit(*work))
            self._batch_names += sum(map(len, self._waiting))
            self._batch_bytes += self._waiting_bytes
            self._waiting, self._waiting_bytes = [], 0

    def _end_batch(self) -> None:
        """Start to encode the batch. The next one is read meanwhile, as far as both have room."""
        self._encoder.wait()
        if self._batch:
            self._encoding_bytes = self._batch_bytes
            self._encoder.start(self._encode, self._batch)
            self._batch, self._batch_bytes, self._batch_names = [], 0, 0

    def _encode(self, batch: list[Future[Dealt]]) -> None:
        """A name's place is where dealing has put it, and its position where it was before."""
        names, positions, counts = map(list, zip(*(it.result() for it in batch), strict=True))
        batch.clear()
        names = alike([*(shard.names for shard in self._shards), *names], self._context.threads)
        for shard in self._shards:
            shard.names = names.pop(0)
        position_at, lengths = np.concatenate(positions), np.stack(counts)  # [stretches, shards]
        starts = (np.cumsum(lengths) - lengths.ravel()).reshape(lengths.shape)
        known = sum(len(shard.numbers) for shard in self._shards)
        del positions

        def encode(shard: _Shard, its_starts: np.ndarray, its_lengths: np.ndarray) -> tuple:
            within = (its_starts - starts[:, 0]).tolist()
            parts = list(map(pa.Array.slice, names, within, its_lengths.tolist()))
            rows, firsts = shard.encode(parts)
            return rows, position_at[_ranges(its_starts, its_lengths)[firsts]]

        found = list(self._executor.map(encode, self._shards, starts.T, lengths.T))
        names.clear()
        appearances = np.concatenate([firsts for _, firsts in found], dtype=np.int64)
        order = np.sort(appearances << 32 | np.arange(len(appearances))).astype(np.int32)
        if known + len(order) > MAX_NODES:
            raise InputError(f"The file has over {MAX_NODES:,} distinct ids. Upload a part of it.")
        fresh = np.split(known + _inverse(order), np.cumsum([len(firsts) for _, firsts in found]))
        numbers = np.empty(len(position_at), np.int32)

        def number(index: int) -> None:
            shard, (rows, _) = self._shards[index], found[index]
            shard.numbers = np.concatenate([shard.numbers, fresh[index]])
            numbers[_ranges(starts[:, index], lengths[:, index])] = shard.numbers.take(rows)

        def as_columns(start: int, length: int) -> np.ndarray:
            """A stretch's numbers, back in the order of its rows."""
            own, by_row = numbers[start : start + length], np.empty(length, np.int32)
            by_row[position_at[start : start + length] - start] = own
            columns = own.reshape(len(self._columns), -1)
            columns[:] = by_row.reshape(-1, len(columns)).T
            return columns

        list(self._executor.map(number, range(len(self._shards))))
        found.clear()
        for columns in self._executor.map(as_columns, starts[:, 0], lengths.sum(axis=1)):
            for spool, column in zip(self._columns, columns, strict=True):
                spool.append(column)
        self._known_bytes = sum(shard.names.nbytes for shard in self._shards)
        self._encoding_bytes = 0


def _inverse(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation), dtype=np.int32)
    return inverse


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The numbers of each range in turn."""
    return np.repeat(starts + lengths - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
