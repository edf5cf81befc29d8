"""Byte counts in messages."""

from pydantic import ByteSize


def readable(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")
