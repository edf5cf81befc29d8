"""What a file's first bytes say about its packing, and so about the memory to read it."""

SIGNATURES = {
    "gzip": (b"\x1f\x8b",),
    "bz2": tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    "zstd": (b"\x28\xb5\x2f\xfd",),
    "parquet": (b"PAR1\x15",),
    "zip": (b"PK\x03\x04",),
}
SIGNATURE_BYTES = 16


def container_of(first_bytes: bytes) -> str | None:
    """The key in `SIGNATURES` of a file that begins so, or None for plain text."""
    return next((name for name, marks in SIGNATURES.items() if first_bytes.startswith(marks)), None)


def host_bytes_to_read(file_bytes: int, first_bytes: bytes | None = None) -> int:
    """The memory to reserve for reading a file, given its first `SIGNATURE_BYTES` if known.

    Reading takes at most 80 bytes an edge. An edge takes at least four bytes of plain text, and
    at least one of a compressed file unless the graph is as regular as a ring. Vectors take
    far less: four bytes a number.
    """
    is_plain = first_bytes is not None and container_of(first_bytes) is None
    return 512 * 2**20 + file_bytes * (20 if is_plain else 80)
