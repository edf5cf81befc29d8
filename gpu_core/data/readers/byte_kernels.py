"""Kernels over the bytes of text. Each does in one call, without Python's lock, what takes Arrow
or NumPy several. A *word* is eight bytes as one uint64, with the first byte lowest.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.threads import inlined, kernel, read_only

_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)


class Strings(NamedTuple):
    """String i is `text[offsets[i] : offsets[i + 1]]`."""

    offsets: np.ndarray
    text: np.ndarray

    @classmethod
    def of(cls, strings: pa.Array) -> "Strings":
        _, offsets, text = (strings := strings.cast(pa.large_string())).buffers()
        own = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
        return cls(read_only(own), read_only(np.frombuffer(text or b"", np.uint8)))


@inlined
def word_from(text: np.ndarray, start: int) -> np.uint64:
    """Zeros stand for bytes beyond the end."""
    if start + 8 <= len(text):
        return simd.load_word(text, start)
    word = np.uint64(0)
    for at in range(start, len(text)):
        word |= np.uint64(text[at]) << np.uint64(8 * (at - start))
    return word


@kernel
def count(text: np.ndarray, byte: int) -> int:
    found, wanted = 0, np.uint8(byte)
    for at in range(len(text)):
        found += text[at] == wanted
    return found


@kernel
def mark(text: np.ndarray, is_present: np.ndarray) -> None:
    for at in range(len(text)):
        is_present[text[at]] = True


@kernel
def split(strings: Strings, byte: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each string's first part, and the offsets and the text of all parts."""
    bounds, text = strings
    whole, pattern = text[bounds[0] : bounds[-1]], _LOW_BITS * np.uint64(byte)
    starts, kept = np.zeros(len(bounds), np.int32), np.empty(len(whole) + 8, np.uint8)
    offsets, parts, end = np.zeros(len(bounds) + count(whole, byte), np.int32), 0, 0
    for row in range(1, len(bounds)):
        at, stop = bounds[row - 1], bounds[row]
        while at < stop:
            word = word_from(text, at)
            simd.store_word(kept, end, word)
            # The first byte that equals the separator has the lowest of these bits.
            marks = ((word ^ pattern) - _LOW_BITS) & ~(word ^ pattern) & _HIGH_BITS
            before = int(np.int64(simd.lowest_bit(marks))) >> 3
            length = min(before, stop - at)
            is_found = before < min(8, stop - at)
            end, at = end + length, at + length + is_found
            offsets[parts + 1] = end
            parts += is_found
        parts += 1
        starts[row], offsets[parts] = parts, end
    return starts, offsets, kept[:end]
