"""Numbers for names, in order of first appearance.

All cores look blocks of names up in one hash table. Only those that were not found then go to the
single thread that adds names, in the order of the file.
"""

from collections import deque
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpu_core.data.columns import SpooledColumns
from gpu_core.data.context import BuildContext
from gpu_core.data.readers.byte_kernels import Strings, word_from
from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.threads import inlined, kernel
from gpu_core.spec.counts import MAX_NODES
from gpu_core.spec.errors import InputError

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_SLOT = np.dtype([("hash", np.uint64), ("length", np.int32), ("number_and_one", np.int32)])
_FULLEST = 0.7
_AHEAD = 16  # names between asking for a cache line and reading it
_MISSING = -1


class _Table(NamedTuple):
    """Later names may be written into its arrays while it is read. It has only the first `size`."""

    slots: np.ndarray
    """A power of two of them. An empty one is all zeros."""

    names: Strings
    size: int


class _Block(NamedTuple):
    names: Strings
    hashes: np.ndarray
    numbers: np.ndarray


class Vocabulary:
    """Each row has `width` names."""

    def __init__(self, executor: Executor, context: BuildContext, width: int) -> None:
        self._executor, self._adder, self._context = executor, ThreadPoolExecutor(1), context
        self._columns = SpooledColumns(context, width)
        none = Strings(np.zeros(1, np.int64), np.empty(0, np.uint8))
        self._table = _Table(np.zeros(1, _SLOT), none, 0)
        self._pending: deque[Future[None]] = deque()

    def add(self, names: pa.Array) -> None:
        if len(names):
            found = self._executor.submit(self._look_up, names)
            self._pending.append(self._adder.submit(self._complete, found))
            self._wait(self._context.threads)

    def take_numbers(self) -> SpooledColumns:
        """The numbers of the rows so far. Rows that are added afterwards have one name each."""
        self._wait(0)
        columns, self._columns = self._columns, SpooledColumns(self._context, 1)
        return columns

    def take_names(self) -> pa.LargeStringArray:
        """The distinct names, in the order of their numbers. This ends the vocabulary."""
        _, (offsets, text), size = self._table
        del self._table
        self._adder.shutdown()
        buffers = map(pa.py_buffer, (offsets[: size + 1], text[: offsets[size]]))
        return pa.LargeStringArray.from_buffers(size, *buffers)

    def _wait(self, most_pending: int) -> None:
        while len(self._pending) > most_pending:
            self._pending.popleft().result()

    def _look_up(self, names: pa.Array) -> tuple[_Block, np.ndarray]:
        room = np.empty(len(names), np.uint64), np.empty(len(names), np.int32)
        block = _Block(Strings.of(names), *room)
        return block, _look_up(self._table, block)

    def _complete(self, found: Future[tuple[_Block, np.ndarray]]) -> None:
        block, missing = found.result()
        if len(missing):
            first, last = block.names.offsets[[0, -1]]
            table = _with_room(self._table, len(missing), last - first)
            self._table = table._replace(size=_add(table, block, missing))
        if self._table.size > MAX_NODES:
            raise InputError(f"The file has over {MAX_NODES:,} distinct ids. Upload a part of it.")
        self._columns.add(block.numbers)


def _with_room(table: _Table, count: int, text_bytes: int) -> _Table:
    """The table, or a larger copy, with room for so many more names."""
    slots, (offsets, text), size = table
    if size + count > _FULLEST * len(slots):
        slots = np.zeros(2 ** int((size + count) / _FULLEST).bit_length(), _SLOT)
        _spread(table.slots, slots)
    names = Strings(_grown(offsets, size + 1, count), _grown(text, offsets[size], text_bytes))
    return _Table(slots, names, size)


def _grown(array: np.ndarray, used: int, more: int) -> np.ndarray:
    if used + more <= len(array):
        return array
    longer = np.empty(2 * used + more, array.dtype)
    longer[:used] = array[:used]
    return longer


@inlined
def _word(text: np.ndarray, start: int, stop: int) -> np.uint64:
    """The first eight bytes from `start` to `stop`, or as many as there are."""
    unused = np.uint64(8 * max(start + 8 - stop, 0))
    return word_from(text, start) << unused >> unused


@inlined
def _hash(text: np.ndarray, first: int, stop: int) -> np.uint64:
    """Fibonacci hashing. No two names of one length up to eight bytes have the same hash."""
    mixed = np.uint64(stop - first)
    for start in range(first, stop, 8):
        mixed = (mixed ^ _word(text, start, stop)) * _GOLDEN_RATIO
        mixed ^= mixed >> np.uint64(32)
    return mixed * _GOLDEN_RATIO


@inlined
def _first_slot(slots: np.ndarray, hashed: np.uint64) -> np.int64:
    return np.int64((hashed >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))


@inlined
def _next_likely(slots: np.ndarray, at: int, block: _Block, row: int) -> tuple[int, int]:
    """The next slot that is empty or has the name's hash and length, and its number."""
    length = block.names.offsets[row + 1] - block.names.offsets[row]
    while True:
        slot = slots[np.uint64(at)]
        number = slot.number_and_one - 1
        if (slot.hash == block.hashes[row] and slot.length == length) or number == _MISSING:
            return at, number
        at = (at + 1) & (len(slots) - 1)


@inlined
def _is_named(known: Strings, number: int, names: Strings, row: int) -> bool:
    """Whether two names of one hash and length are the same."""
    first, stop, is_equal = names.offsets[row], names.offsets[row + 1], True
    if stop - first > 8:
        shift = known.offsets[number] - first
        for start in range(first, stop, 8):
            word = _word(known.text, start + shift, stop + shift)
            is_equal &= word == _word(names.text, start, stop)
    return is_equal


@kernel
def _look_up(table: _Table, block: _Block) -> np.ndarray:
    """Fill in the hashes and the numbers. Returns the rows of the names that were not found."""
    (slots, known, size), (names, hashes, numbers) = table, block
    missing, count, last = np.empty(len(numbers), np.int32), 0, len(numbers) - 1
    for row in range(len(numbers)):
        hashes[row] = _hash(names.text, names.offsets[row], names.offsets[row + 1])
    for row in range(len(numbers)):
        simd.prefetch_item(slots, _first_slot(slots, hashes[min(row + _AHEAD, last)]))
        number = _next_likely(slots, _first_slot(slots, hashes[row]), block, row)[1]
        numbers[row] = number if number < size else _MISSING
    for row in range(len(numbers)):
        if names.offsets[row + 1] - names.offsets[row] > 8:
            simd.prefetch_item(known.offsets, numbers[min(row + 2 * _AHEAD, last)])
            simd.prefetch_item(known.text, known.offsets[max(numbers[min(row + _AHEAD, last)], 0)])
        if numbers[row] == _MISSING or not _is_named(known, numbers[row], names, row):
            missing[count], count = row, count + 1
    return missing[:count]


@kernel
def _add(table: _Table, block: _Block, rows: np.ndarray) -> int:
    """Fill in the numbers of these names, which may be new. Returns the table's new size."""
    (slots, known, size), (names, hashes, numbers) = table, block
    for index, row in enumerate(rows):
        coming = rows[min(index + _AHEAD, len(rows) - 1)]
        simd.prefetch_item(slots, _first_slot(slots, hashes[coming]))
        at, number = _next_likely(slots, _first_slot(slots, hashes[row]), block, row)
        while number != _MISSING and not _is_named(known, number, names, row):
            at, number = _next_likely(slots, (at + 1) & (len(slots) - 1), block, row)
        if number == _MISSING:
            start, length = names.offsets[row], names.offsets[row + 1] - names.offsets[row]
            for i in range(length):
                known.text[known.offsets[size] + i] = names.text[start + i]
            known.offsets[size + 1] = known.offsets[size] + length
            number, size, slot = size, size + 1, slots[at]
            slot.hash, slot.length, slot.number_and_one = hashes[row], length, size
        numbers[row] = number
    return size


@kernel
def _spread(slots: np.ndarray, larger: np.ndarray) -> None:
    for slot in slots:
        if slot.number_and_one:
            at = _first_slot(larger, slot.hash)
            while larger[at].number_and_one:
                at = (at + 1) & (len(larger) - 1)
            larger[at] = slot
