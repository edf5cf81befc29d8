"""Rows of a Parquet artifact, read a few at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpu_core.spec.errors import SpecError
from jobstore.storage.published import Published

_ROWS_AT_ONCE = 64  # an id may be 16 KiB long
_IDS_AT_ONCE = 1024
_BUFFER_BYTES = 2**16  # without a buffer, a whole row group would be read at once


def first_rows(
    artifacts: Published, name: str, limit: int, id_: str | None = None
) -> Iterator[dict[str, Any]]:
    """The first rows, or the first of those that have this id, without the columns of vectors."""
    with artifacts.open(name) as file:
        table = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        if id_ is None:
            batches = _batches(table)
        elif "id" in table.schema_arrow.names:
            batches = (
                batch.filter(pc.equal(batch["id"], id_))
                for group in range(table.num_row_groups)
                if _has_id(table, group, id_)
                for batch in _batches(table, [group])
            )
        else:
            raise SpecError("id", f"{name} has no column of ids. Leave this out.")
        yield from islice((row for batch in batches for row in batch.to_pylist()), limit)


def _batches(table: pq.ParquetFile, groups: list[int] | None = None) -> Iterator[pa.RecordBatch]:
    columns = [each.name for each in table.schema_arrow if not _is_vector(each.type)]
    return iter(table.iter_batches(_ROWS_AT_ONCE, groups, columns, use_threads=False))


def _is_vector(type_: pa.DataType) -> bool:
    return bool(pa.types.is_nested(type_) and pa.types.is_floating(type_.value_type))


def _has_id(table: pq.ParquetFile, group: int, id_: str) -> bool:
    batches = table.iter_batches(_IDS_AT_ONCE, [group], ["id"], use_threads=False)
    return any(pc.equal(batch["id"], id_).true_count for batch in batches)
