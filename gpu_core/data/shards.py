"""Finding names among others, by dealing both into shards by their hashes.

Among millions of names, Arrow's hash table waits on a cache miss for each one. A shard's table
stays in cache, and each core takes a shard. Names of up to eight bytes are dealt as *words*: a
uint64 of those bytes, which is several times as quick to move and to compare.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.threads import map_ahead

MOST_SHARDS = 256

_STRETCH = 2**18
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)


class _Dealt(NamedTuple):
    """A stretch of names in the order of the shards, and the `positions` that they had."""

    names: pa.LargeStringArray | pa.UInt64Array
    positions: np.ndarray
    counts: np.ndarray
    """The number of names that each shard gets."""


def _deal(parts: list[pa.Array], first_position: int, shard_count: int) -> _Dealt:
    names = pa.concat_arrays([part.cast(pa.large_string()) for part in parts])
    hashes, words = _hashes(names)
    shards = ((hashes >> 32) * shard_count >> 32).astype(np.uint8)
    order = np.argsort(shards, kind="stable")
    dealt = names.take(order) if words is None else pa.array(words.take(order))
    positions = np.add(order, first_position, dtype=np.int32)
    return _Dealt(dealt, positions, np.bincount(shards, minlength=shard_count))


def _as_text(names: pa.LargeStringArray | pa.UInt64Array) -> pa.LargeStringArray:
    if names.type == pa.large_string():
        return names
    words = names.to_numpy()
    offsets, text = np.r_[0, _LOW_BYTES.searchsorted(words).cumsum()], words.view(np.uint8)
    buffers = pa.py_buffer(offsets), pa.py_buffer(text[text > 0])
    return pa.LargeStringArray.from_buffers(len(words), *buffers)


def _alike(lists: Iterable[pa.Array]) -> list[pa.Array]:
    """The lists of names, all as words or else all as text."""
    lists = list(lists)
    is_mixed = len({names.type for names in lists}) > 1
    return list(map_ahead(_as_text, lists)) if is_mixed else lists


def places_by_shard(
    names: pa.Array | pa.ChunkedArray, others: pa.Array | pa.ChunkedArray, shard_count: int
) -> np.ndarray:
    """int32: the first place of each name in `others`, or -1."""
    both = pa.chunked_array(
        chunk.cast(pa.large_string())
        for each in (others, names)
        for chunk in getattr(each, "chunks", [each])
    )
    starts = range(0, len(both), _STRETCH)
    dealt = list(map_ahead(lambda at: _deal(both[at:][:_STRETCH].chunks, at, shard_count), starts))
    stretches = list(zip(_alike(it.names for it in dealt), dealt, strict=True))
    bounds = np.cumsum([[0, *it.counts] for it in dealt], axis=1)
    places = np.empty(len(names), np.int32)

    def match(shard: int) -> None:
        spans = zip(stretches, map(slice, *bounds[:, shard : shard + 2].T.tolist()), strict=True)
        pieces, at = zip(*((own[it], of.positions[it]) for (own, of), it in spans), strict=True)
        joined, positions = pa.concat_arrays(pieces), np.concatenate(at)
        known = positions.searchsorted(len(others))
        found = pc.index_in(joined[known:], joined[:known]).fill_null(-1).to_numpy()
        places[positions[known:] - len(others)] = np.append(positions[:known], -1)[found]

    list(map_ahead(match, range(shard_count)))
    return places


def _hashes(names: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray | None]:
    """Fibonacci hashing, eight bytes at a time. The high bits are the well mixed ones.

    It also gives the names' words, unless one is too long or has a NUL, which pads words.
    """
    _, offsets, data = names.buffers()
    bounds = np.frombuffer(offsets, np.int64)[names.offset :][: len(names) + 1]
    text = np.pad(np.frombuffer(data, np.uint8, bounds[-1]), (0, 8))
    words = np.ndarray(len(text) - 7, "<u8", text, strides=[1])  # one starts at each byte
    starts, left = bounds[:-1], np.diff(bounds)
    first = words[starts] & _LOW_BYTES.take(left, mode="clip")
    hashes, longer, done = first * _GOLDEN_RATIO, np.flatnonzero(left > 8), 8
    are_words = not len(longer) and np.count_nonzero(text) == bounds[-1]
    while len(longer):
        rest = left[longer] - done
        word = words[starts[longer] + done] & _LOW_BYTES.take(rest, mode="clip")
        hashes[longer] = (hashes[longer] + word) * _GOLDEN_RATIO
        longer, done = longer[rest > 8], done + 8
    return hashes, first if are_words else None
