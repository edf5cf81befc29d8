"""Long tables are read in pieces, which bounds the memory of every query."""

from collections.abc import Iterator

CHUNK_NUMBERS = 2**22


def chunks(count: int, width: int) -> Iterator[slice]:
    """Ranges of `count` rows, each small enough to hold `width` numbers a row."""
    size = max(1, CHUNK_NUMBERS // width)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
