"""Read a file as a dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gpu_core.datasets import Dataset
from gpu_core.errors import InputError
from gpu_core.readers.build import build_graph, build_labels, build_triples
from gpu_core.readers.options import SIGNATURE_BYTES, ReadLimits, ReadOptions, container_of


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    read_as: dict[str, Any]
    warnings: list[str]
    weighted: bool
    """The file has weights."""

    total_weight: float
    """The sum over the file's rows."""


def read_dataset(
    path: Path, kind: str, name: str, options: ReadOptions, limits: ReadLimits
) -> Reading:
    """`name` is what the user calls the file. Raises InputError."""
    with path.open("rb") as file:
        compression = container_of(file.read(SIGNATURE_BYTES))
    try:
        sample = pa.input_stream(path, compression).read(4096).decode(errors="replace")
        delimiter = options.delimiter or next((d for d in "\t,;|" if d in sample), " ")
        table = csv.read_csv(
            pa.input_stream(path, compression),
            csv.ReadOptions(autogenerate_column_names=True, skip_rows=int(bool(options.header))),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(column_types={f"f{i}": pa.string() for i in range(3)}),
        )
        weighted = kind == "graph" and table.num_columns > 2
        weights = table[2].cast(pa.float64()).to_numpy() if weighted else None
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a delimited table: {error}") from error
    if table.num_columns < (3 if kind == "triples" else 2):
        raise InputError(f"{name} has too few columns on line 1. Set the `delimiter` option.")
    dataset: Dataset
    if kind == "graph":
        ids, (sources, targets) = _encode(table[0], table[1])
        dataset = build_graph(ids, sources, targets, weights, bool(options.directed))
    elif kind == "triples":
        ids, (heads, tails) = _encode(table[0], table[2])
        relation_ids, (relations,) = _encode(table[1])
        dataset = build_triples(ids, relation_ids, heads, relations, tails)
    else:
        (ids, (nodes,)), (label_ids, (labels,)) = _encode(table[0]), _encode(table[1])
        dataset = build_labels(ids, label_ids, nodes, labels)
    read_as = {"format": "table", "delimiter": delimiter, "header": bool(options.header)}
    total = table.num_rows if weights is None else weights.sum()
    return Reading(dataset, read_as, [], weighted, float(total))


def _encode(*columns: pa.ChunkedArray) -> tuple[pa.Array, list[np.ndarray]]:
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    encoded = pc.dictionary_encode(cells).combine_chunks()
    return encoded.dictionary, np.split(encoded.indices.to_numpy(), len(columns))
