"""A Parquet file whose row groups are encoded on several threads.

Arrow encodes a column on one thread, and lists of numbers more slowly than a disk takes them. So
each group becomes a file in memory, and these are joined. Arrow can join their footers, but cannot
move the offsets in them, so that is done here, in their Thrift encoding.
"""

from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from gpu_core.data.threads import map_ahead

_MAGIC = b"PAR1"
# The ids of nested fields in parquet.thrift, from FileMetaData.row_groups on.
_DATA_PAGE_OFFSET, _GROUP_OFFSET, _GROUP_ORDINAL = (4, 1, 3, 9), (4, 5), (4, 7)
# The types of Thrift's compact protocol that a footer has.
_BOOLEANS, _BYTE, _INTEGERS, _BINARY, _LIST, _STRUCT = (1, 2), 3, (4, 5, 6), 8, 9, 12

FieldPath = tuple[int, ...]


def write_row_groups(
    file: BinaryIO, groups: Iterable[Callable[[], pa.Table]], threads: int, **options: Any
) -> None:
    """`groups` make their tables, and there is one at least. `options` are `pq.write_table`'s."""

    def encode(group: Callable[[], pa.Table]) -> pa.Buffer:
        table, memory = group(), pa.BufferOutputStream()
        plain = {"use_dictionary": False, "write_page_index": False}  # these have offsets too
        pq.write_table(table, memory, len(table), **plain, **options)
        return memory.getvalue()

    file.write(_MAGIC)
    written, joined = 0, None
    for number, encoded in enumerate(map_ahead(encode, groups, threads)):
        end = len(encoded) - 8 - int.from_bytes(encoded[-8:-4], "little")
        moves = {_DATA_PAGE_OFFSET: written, _GROUP_OFFSET: written, _GROUP_ORDINAL: number}
        footer = _added(BytesIO(encoded[end:]), _STRUCT, (), moves)
        own = pq.read_metadata(
            BytesIO(_MAGIC + footer + len(footer).to_bytes(4, "little") + _MAGIC)
        )
        if joined is None:
            joined = own
        else:
            joined.append_row_groups(own)
        written += file.write(memoryview(encoded)[len(_MAGIC) : end])
    assert joined is not None
    joined.write_metadata_file(ending := pa.BufferOutputStream())
    file.write(ending.getvalue()[len(_MAGIC) :])


def _added(source: BytesIO, kind: int, path: FieldPath, amounts: Mapping[FieldPath, int]) -> bytes:
    """The next value of `source`, with `amounts` added to the integers at those paths."""
    if kind in _INTEGERS:  # zigzag, which doubles all that are not negative
        return _varint(_read_varint(source) + 2 * amounts.get(path, 0))
    if kind in (*_BOOLEANS, _BYTE):  # a field's header holds its boolean
        return source.read(kind == _BYTE)
    if kind == _BINARY:
        return _varint(size := _read_varint(source)) + source.read(size)
    if kind == _LIST:
        size, item_kind = divmod((copy := source.read(1))[0], 16)
        if size == 15:
            copy += _varint(size := _read_varint(source))
        return copy + b"".join(_added(source, item_kind, path, amounts) for _ in range(size))
    assert kind == _STRUCT
    copy, field = b"", 0
    while (header := source.read(1)) != b"\0":
        step, field_kind = divmod(header[0], 16)
        field = field + step if step else _read_varint(source) // 2
        copy += header if step else header + _varint(2 * field)
        copy += _added(source, field_kind, (*path, field), amounts)
    return copy + header


def _read_varint(source: BytesIO) -> int:
    (byte,) = source.read(1)
    return byte if byte < 128 else byte - 128 + 128 * _read_varint(source)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([128 | number % 128]) + _varint(number // 128)
