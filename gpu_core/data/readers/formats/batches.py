"""Tables whose columns have names and types: Parquet, Arrow and JSON Lines."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpu_core.data.readers.guess.columns import choose_columns
from gpu_core.data.readers.guess.sample import SAMPLE_ROWS, Table
from gpu_core.data.readers.lines import Lines
from gpu_core.data.readers.roles import RowParser
from gpu_core.data.readers.rows import NODE_ROLES, Rows, interleave
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.data.threads import map_ahead
from gpu_core.spec.errors import InputError


class Batch(NamedTuple):
    part: str
    """The name of the archive's member, if there is one."""

    rows: pa.RecordBatch


ReadBatches = Callable[[Source, list[str] | None], Generator[Batch]]
"""May leave out the columns that are not listed. Without a list, the first rows come soon."""


def read_typed_table(read: ReadBatches, source: Source, _: object) -> Iterator[Rows]:
    table = sample_of(source, first_batch(read, source))
    chosen = choose_columns(source, table)
    names = {role: (table.names or [])[index] for role, index in chosen.items()}

    def convert(batch: Batch) -> tuple[str, pa.Array, pa.Array, dict[str, pa.Array]]:
        rows = _with_partition(batch)
        columns = {role: _column(rows, batch.part, name, role) for role, name in names.items()}
        nodes = [columns.pop(role) for role in NODE_ROLES[source.kind]]
        return batch.part, nodes[0], interleave(*nodes) if len(nodes) > 1 else nodes[0], columns

    batches = _checked(source, read(source, list(names.values())))
    parser, previous, done = RowParser(source), "", 0
    for part, shown, nodes, others in map_ahead(convert, batches, size=lambda it: it.rows.nbytes):
        previous, done = part, done if part == previous else 0
        lines = Lines(shown, done + 1 + np.arange(len(shown)), "row", [(1, part)])
        done += len(lines)
        source.report_progress()
        yield parser.parse(lines, nodes, others)


def first_batch(read: ReadBatches, source: Source) -> pa.RecordBatch:
    with closing(_checked(source, read(source, None))) as batches:
        for batch in batches:
            return _with_partition(batch)
    raise source.empty()


def rewrite_as_parquet(read: ReadBatches, source: Source) -> None:
    batches = _checked(source, read(source, None))
    if (first := next(batches, None)) is None:
        raise source.empty()
    schema = first.rows.schema
    with source.rewrite() as file, pq.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for part, rows in chain([first], batches):
            try:
                writer.write(rows.select(schema.names).cast(schema))
            except (KeyError, pa.ArrowException) as error:
                raise _other_columns(part, str(error)) from error


def sample_of(source: Source, rows: pa.RecordBatch) -> Table:
    source.read_as["header"] = True
    return Table(rows.schema.names, list(map(_sampled, rows[:SAMPLE_ROWS].columns)), "the table")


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


def _checked(source: Source, batches: Generator[Batch]) -> Generator[Batch]:
    size = 0
    with closing(batches):
        for batch in batches:
            source.check_decompressed(size := size + batch.rows.nbytes)
            if len(batch.rows):
                yield batch


def _with_partition(batch: Batch) -> pa.RecordBatch:
    """Spark and Hive keep a column in the names of folders, as in `day=3/part-0.parquet`."""
    rows = batch.rows
    for name, value in re.findall("([^/=]+)=([^/]*)/", batch.part):
        if name not in rows.schema.names:
            rows = rows.append_column(name, pa.repeat(unquote(value), len(rows)))
    return rows


def _sampled(column: pa.Array) -> list[str]:
    try:
        return column.cast(pa.string()).fill_null("").to_pylist()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid, UnicodeError):
        return ["?"] * len(column)


def _column(rows: pa.RecordBatch, part: str, name: str, role: str) -> pa.Array:
    """As text, unless the role can use its type."""
    if rows.schema.names.count(name) != 1:
        raise _other_columns(part, f"{excerpt(name)} is missing or there twice")
    type_ = (column := rows[name]).type
    is_number = pa.types.is_floating(type_) or pa.types.is_integer(type_)
    is_date = pa.types.is_timestamp(type_) or pa.types.is_date(type_)
    if (role == "weight" and is_number) or (role == "time" and (is_number or is_date)):
        return column
    try:
        return as_text(column)
    except pa.ArrowException as error:
        held = "lists or records" if pa.types.is_nested(type_) else "values that are not text"
        raise InputError(
            f"The column {excerpt(name)} holds {held}. Give each row one {role}, or set the "
            f"`{role}` option to another column."
        ) from error


def _other_columns(part: str, how: str) -> InputError:
    remedy = "Pick the parts of one table with the `member` option." if part else "Correct them."
    where = excerpt(part) if part else "some rows"
    return InputError(f"The columns of {where} do not fit the table's ({how}). {remedy}")
