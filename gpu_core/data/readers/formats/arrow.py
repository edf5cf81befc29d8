"""Arrow's files (also called Feather) and streams, and JSON Lines through Arrow's parser."""

from collections.abc import Generator

import pyarrow as pa
import pyarrow.compute as pc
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
                    count = reader.num_record_batches
                    batches = ((reader.get_batch(at), (at + 1) / count) for at in range(count))
                else:
                    file.seek(0)
                    batches = ((it, file.tell() / file.size()) for it in pa.ipc.open_stream(file))
                for rows, fraction in batches:
                    rows.validate(full=True)
                    source.note_read(fraction)
                    yield Batch(part, rows)
        except (pa.ArrowException, OSError, ValueError) as error:
            what = excerpt(part) if part else "The file"
            raise InputError(f"{what} is not readable Arrow ({error}). Write it again.") from error


def json_batches(source: Source, columns: list[str] | None) -> Generator[Batch]:
    for block in read_blocks(source):
        if block.data.isspace():
            continue
        table = _parse(block, None)
        exact = {name: _exact_type(table[name]) for name in table.schema.names}
        if types := [(name, type_) for name, type_ in exact.items() if type_]:
            table = _parse(block, pa.schema(types)).select(table.schema.names)
        for name in set(columns or ()) - set(table.schema.names):
            if f"{name}=" not in block.part:
                table = table.append_column(name, pa.nulls(len(table)))
        for rows in table.to_batches():
            yield Batch(block.part, rows)


def _exact_type(column: pa.ChunkedArray) -> pa.DataType | None:
    """Arrow would respell an id such as `2024-01-31` as a time, and round a 64-bit hash."""
    if pa.types.is_timestamp(column.type):
        return pa.string()
    if pa.types.is_floating(column.type) and 2**63 <= pc.max(column).as_py() <= 2**64:
        return pa.uint64()
    return None


def _parse(block: Block, types: pa.Schema | None) -> pa.Table:
    whole = json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)
    try:
        return json.read_json(pa.BufferReader(block.data), whole, json.ParseOptions(types))
    except pa.ArrowException as error:
        raise InputError(
            f"Cannot read the JSON Lines whose row 0 is {place(block.first_line, block.parts)} "
            f"({error}). Each line needs one object, and each key one type of value."
        ) from error
