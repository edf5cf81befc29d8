"""Parquet tables."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpu_core.data.readers.lines import Lines
from gpu_core.data.readers.roles import RowParser
from gpu_core.data.readers.rows import (
    NODE_ROLES,
    Numbered,
    Rows,
    interleave,
    number_rows,
)
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.data.readers.tables.columns import choose_columns
from gpu_core.data.readers.tables.sample import SAMPLE_ROWS, Table
from gpu_core.data.readers.text import Block
from gpu_core.spec.errors import InputError

_BATCH_ROWS = 2**16


def read_parquet(source: Source, _: list[Block]) -> Numbered:
    with open_parquet(source) as file:
        columns = choose_columns(source, sample_table(source, file))
        names = {role: file.schema_arrow.names[index] for role, index in columns.items()}
        return number_rows(source, _rows(source, file, names))


@contextmanager
def open_parquet(source: Source) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(source.path, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            source.check_decompressed(sum(group.total_byte_size for group in groups))
            yield file
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"The file is not readable Parquet ({error}). Write it again.") from error


def sample_table(source: Source, file: pq.ParquetFile) -> Table:
    sample = next(file.iter_batches(SAMPLE_ROWS), None)
    if sample is None:
        raise source.empty()
    source.read_as["header"] = True
    return Table(sample.schema.names, list(map(_sampled, sample.columns)), "the table")


def _sampled(column: pa.Array) -> list[str]:
    try:
        return column.cast(pa.string()).fill_null("").to_pylist()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return ["?"] * len(column)


def _text(batch: pa.RecordBatch, name: str) -> pa.Array:
    if pa.types.is_nested(batch[name].type):
        raise InputError(
            f"The column {excerpt(name)} holds lists or records. Give each edge or label a row."
        )
    return as_text(batch[name])


def as_text(column: pa.Array) -> pa.Array:
    """A missing value is empty."""
    column.validate(full=True)
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(
            pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2**53))
        ).as_py():
            column = column.cast(pa.int64())  # whole numbers that a data frame turned into floats
    return column.cast(pa.string()).fill_null("")


def _rows(source: Source, file: pq.ParquetFile, names: dict[str, str]) -> Iterator[Rows]:
    parser = RowParser(source)
    done = size = 0
    for batch in file.iter_batches(_BATCH_ROWS, columns=list(names.values())):
        size += batch.nbytes
        source.check_decompressed(size)
        nodes = [_text(batch, names[role]) for role in NODE_ROLES[source.kind]]
        lines = Lines(nodes[0], done + 1 + np.arange(len(batch)), "row")
        done += len(batch)
        others = {
            role: batch[name] if _is_taken_as_typed(role, batch[name].type) else _text(batch, name)
            for role, name in names.items()
            if role not in NODE_ROLES[source.kind]
        }
        yield parser.parse(lines, interleave(*nodes) if len(nodes) > 1 else nodes[0], others)


def _is_taken_as_typed(role: str, type_: pa.DataType) -> bool:
    if pa.types.is_floating(type_) or pa.types.is_integer(type_):
        return role in ("weight", "time")
    return role == "time" and (pa.types.is_timestamp(type_) or pa.types.is_date(type_))
