"""Byte counts in messages."""

import math

from pydantic import ByteSize


def readable(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")


def rounded_up(size: int) -> int:
    """The next size that `readable` spells exactly, so that a user can type it back."""
    unit = 1024 ** ((size.bit_length() - 1) // 10)
    return int(math.ceil(10 * size / unit) / 10 * unit)
