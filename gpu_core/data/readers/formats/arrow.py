"""Arrow's files (also called Feather) and streams, and JSON Lines through Arrow's parser."""

from collections.abc import Generator

import pyarrow as pa
from pyarrow import json

from gpu_core.data.readers.formats.batches import Batch
from gpu_core.data.readers.lines import place
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.data.readers.text import Block, read_blocks
from gpu_core.spec.errors import InputError

_FILE_MAGIC = b"ARROW1"


def arrow_batches(source: Source, _: list[str] | None) -> Generator[Batch]:
    for part, path in source.files():
        try:
            with pa.OSFile(str(path)) as file:
                if file.read_at(len(_FILE_MAGIC), 0) == _FILE_MAGIC:
                    reader = pa.ipc.open_file(file)
                    batches = map(reader.get_batch, range(reader.num_record_batches))
                else:
                    file.seek(0)
                    batches = pa.ipc.open_stream(file)
                for rows in batches:
                    rows.validate(full=True)
                    yield Batch(part, rows)
        except (pa.ArrowException, OSError, ValueError) as error:
            what = excerpt(part) if part else "The file"
            raise InputError(f"{what} is not readable Arrow ({error}). Write it again.") from error


def json_batches(source: Source, columns: list[str] | None) -> Generator[Batch]:
    for block in read_blocks(source):
        if block.data.isspace():
            continue
        table = _parse(block, None)
        # Arrow takes text such as `2024-01-31` for a time, which would respell an id.
        if dated := [field.name for field in table.schema if pa.types.is_timestamp(field.type)]:
            as_written = pa.schema([(name, pa.string()) for name in dated])
            table = _parse(block, as_written).select(table.schema.names)
        for name in set(columns or ()) - set(table.schema.names):
            if f"{name}=" not in block.part:
                table = table.append_column(name, pa.nulls(len(table)))
        for rows in table.to_batches():
            yield Batch(block.part, rows)


def _parse(block: Block, types: pa.Schema | None) -> pa.Table:
    whole = json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)
    try:
        return json.read_json(pa.BufferReader(block.data), whole, json.ParseOptions(types))
    except pa.ArrowException as error:
        raise InputError(
            f"Cannot read the JSON Lines whose row 0 is {place(block.first_line, block.parts)} "
            f"({error}). Each line needs one object, and each key one type of value."
        ) from error
