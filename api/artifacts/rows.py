"""Looking into a Parquet artifact without downloading it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from jobstore.storage.published import Published

MAX_ROWS = 10_000
_ROWS_AT_ONCE = 64  # an id may be 16 KiB long
_BUFFER_BYTES = 2**16  # without a buffer, a whole row group would be read at once


class Rows(BaseModel):
    items: list[dict[str, Any]]


def first_rows(artifacts: Published, name: str, limit: int) -> Iterator[dict[str, Any]]:
    """Columns of vectors are left out."""
    with artifacts.open(name) as file:
        table = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        columns = [each.name for each in table.schema_arrow if not pa.types.is_nested(each.type)]
        batches = table.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False)
        yield from islice((row for batch in batches for row in batch.to_pylist()), limit)
