"""Parquet files."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gpu_core.data.readers.formats.batches import Batch, sample_of
from gpu_core.data.readers.guess.sample import SAMPLE_ROWS, Table
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.spec.errors import InputError

_BATCH_ROWS = 2**16


def parquet_batches(source: Source, columns: list[str] | None) -> Generator[Batch]:
    for part, path in source.files():
        with open_parquet(source, path, part) as file:
            present = columns and [name for name in file.schema_arrow.names if name in columns]
            done, count = 0, file.metadata.num_rows
            for rows in file.iter_batches(_BATCH_ROWS if columns else SAMPLE_ROWS, columns=present):
                done += len(rows)
                source.note_read(done / max(count, 1))
                yield Batch(part, rows)


@contextmanager
def open_parquet(
    source: Source, path: Path | None = None, part: str = ""
) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path or source.path, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            source.check_decompressed(sum(group.total_byte_size for group in groups))
            yield file
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        what = excerpt(part) if part else "The file"
        raise InputError(f"{what} is not readable Parquet ({error}). Write it again.") from error


def sample_table(source: Source, file: pq.ParquetFile) -> Table:
    if (sample := next(file.iter_batches(SAMPLE_ROWS), None)) is None:
        raise source.empty()
    return sample_of(source, sample)
