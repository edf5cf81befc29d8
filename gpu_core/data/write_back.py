"""Sending a growing file to the disk early, which leaves little for the sync that publishes it."""

import os
from typing import BinaryIO

_STEP_BYTES = 2**23


def write_back(file: BinaryIO, added: int) -> None:
    """Call it after each write of `added` bytes. It does not wait, and the pages stay cached."""
    first, end = ((file.tell() - back) // _STEP_BYTES * _STEP_BYTES for back in (added, 0))
    if first < end and hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), first, end - first, os.POSIX_FADV_DONTNEED)
