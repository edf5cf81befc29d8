"""Tables whose columns have names and types: what Parquet, Arrow and JSON Lines share."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpu_core.data.readers.formats.typed_columns import (
    BATCH_ROWS,
    as_ids,
    as_one,
    as_text,
    decoded_bytes,
    pieces_of,
    sampled,
    share_of_batch,
)
from gpu_core.data.readers.gathering import gathered
from gpu_core.data.readers.guess.sample import SAMPLE_ROWS, Table
from gpu_core.data.readers.naming import columns_of
from gpu_core.data.readers.rows import NODE_ROLES, NamedRows, RowParser, interleave
from gpu_core.data.readers.source import Source, excerpt, partitions
from gpu_core.data.readers.text import Lines
from gpu_core.data.threads import map_ahead
from gpu_core.spec.errors import InputError

FEW_ROWS = 2**11
"""Short parts are joined until they have this many rows."""


class PartBatch(NamedTuple):
    part: str
    """The name of the archive's member, if there is one."""

    rows: pa.RecordBatch


ReadBatches = Callable[[Source, list[str] | None], Generator[PartBatch]]
"""Gives those of the listed columns that a part has. Without a list, only the first rows count."""


def read_typed_table(read: ReadBatches, source: Source, _: object) -> Iterator[NamedRows]:
    table = sample_of(source, first_batch(read, source))
    chosen = columns_of(source, table)
    names = {role: (table.names or [])[index] for role, index in chosen.items()}

    def convert(run: list[PartBatch]) -> tuple[list[PartBatch], pa.Array, pa.Array, dict]:
        batch = PartBatch(run[0].part, as_one([rows for _, rows in run]))
        columns = {role: _column(batch, name, role) for role, name in names.items()}
        nodes = [columns.pop(role) for role in NODE_ROLES[source.kind]]
        return run, nodes[0], interleave(*nodes) if len(nodes) > 1 else nodes[0], columns

    pieces = _pieces(read, source, list(names.values()))
    runs = gathered(pieces, lambda it: share_of_batch(FEW_ROWS, it.rows), lambda it: it.rows.schema)
    parser, done = RowParser(source), 0
    parts: list[tuple[int, str]] = []
    for run, shown, nodes, others in map_ahead(convert, runs, size=lambda run: run[-1].rows.nbytes):
        lines = Lines(shown, done + 1 + np.arange(len(shown)), "row", parts)
        for part, rows in run:
            if not parts or part != parts[-1][1]:
                parts.append((done + 1, part))
            done += len(rows)
        source.report_progress()
        yield parser.parse(lines, nodes, others)


def first_batch(read: ReadBatches, source: Source) -> pa.RecordBatch:
    with closing(read(source, None)) as batches:
        for part, rows in batches:
            if len(rows):
                return _with_partitions(rows[:SAMPLE_ROWS], part)
    raise source.empty()


def sample_of(source: Source, rows: pa.RecordBatch) -> Table:
    source.read_as["header"] = True
    source.note_headings(rows.schema.names)
    return Table(rows.schema.names, list(map(sampled, rows[:SAMPLE_ROWS].columns)), "the table")


def rewrite_as_parquet(read: ReadBatches, source: Source) -> None:
    """Write one file, in which each column has a type that holds the values of all parts."""
    names = first_batch(read, source).schema.names
    with source.rewrite() as file:
        written, needed = _write(_pieces(read, source, names), names, None, file)
        if written != needed:
            file.seek(0)
            file.truncate()
            _write(_pieces(read, source, names), names, needed, file)


def _write(
    batches: Iterator[PartBatch], names: list[str], schema: pa.Schema | None, file: IO[bytes]
) -> tuple[pa.Schema, pa.Schema]:
    """Write rows until some need wider types. Returns the file's schema, and the one all need."""
    with ExitStack() as stack:
        writer = None
        for part, rows in batches:
            try:
                rows = rows.select(names)
                schema = _widened(schema or rows.schema, rows.schema)
                writer = writer or stack.enter_context(
                    pq.ParquetWriter(file, schema, use_dictionary=False)
                )
                if writer.schema == schema:
                    columns = list(map(_cast, rows.columns, schema.types))
                    writer.write(pa.record_batch(columns, schema=schema))
            except (KeyError, pa.ArrowException) as error:
                raise _other_columns(part, str(error)) from error
        return writer and writer.schema, schema


def _widened(schema: pa.Schema, other: pa.Schema) -> pa.Schema:
    """Whole numbers give way to fractions, and values of different kinds to text."""

    def wider(*fields: pa.Field) -> pa.Field:
        if {field.type for field in fields} == {pa.int64(), pa.uint64()}:
            return fields[0].with_type(pa.uint64())  # such as hashes, of which some are small
        try:
            schemas = [pa.schema([field]) for field in fields]
            return pa.unify_schemas(schemas, promote_options="permissive").field(0)
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            return fields[0].with_type(pa.string())

    return schema if schema == other else pa.schema(map(wider, schema, other), schema.metadata)


def _cast(column: pa.Array, type_: pa.DataType) -> pa.Array:
    return as_text(column) if type_ == pa.string() != column.type else column.cast(type_)


def _with_partitions(rows: pa.RecordBatch, part: str) -> pa.RecordBatch:
    for name, value in partitions(part).items():
        if name not in rows.schema.names:
            indices = np.zeros(len(rows), np.int8)
            column = pa.DictionaryArray.from_arrays(indices, pa.array([value], pa.string()))
            rows = rows.append_column(name, column)
    return rows


def _pieces(read: ReadBatches, source: Source, names: list[str]) -> Generator[PartBatch]:
    size = 0
    with closing(read(source, names)) as batches:
        for part, rows in batches:
            try:
                for start in range(0, len(rows), BATCH_ROWS):
                    for piece in pieces_of(_with_partitions(rows.slice(start, BATCH_ROWS), part)):
                        source.check_decompressed(size := size + decoded_bytes(piece))
                        yield PartBatch(part, piece)
            except pa.ArrowException as error:
                raise unreadable_part(part, "as a table", error) from error


def unreadable_part(part: str, form: str, error: Exception) -> InputError:
    what = excerpt(part) if part else "The file"
    return InputError(f"{what} is not readable {form} ({error}). Write it again.")


def _column(batch: PartBatch, name: str, role: str) -> pa.Array:
    """The column of a role, as text unless the role can use its type."""
    part, rows = batch
    if rows.schema.names.count(name) != 1:
        raise _other_columns(part, f"{excerpt(name)} is missing or there twice")
    type_ = (column := rows[name]).type
    is_number = pa.types.is_floating(type_) or pa.types.is_integer(type_)
    is_date = pa.types.is_timestamp(type_) or pa.types.is_date(type_)
    if (role == "weight" and is_number) or (role == "time" and (is_number or is_date)):
        return column
    if role == "weight" and pa.types.is_boolean(type_):
        return column.cast(pa.int8())
    if role in ("weight", "time") and pa.types.is_decimal(type_):
        return column.cast(pa.float64())
    try:
        return as_ids(column, name)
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
