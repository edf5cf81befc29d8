"""Printing results, as tables or as JSON."""

import json
from collections.abc import Iterable, Sequence

from pydantic import BaseModel
from rich.cells import cell_len

from graphkiln.workflow.terminal import plain, say


def print_json(value: BaseModel | Sequence[BaseModel], indent: int | None = 2) -> None:
    if isinstance(value, BaseModel):
        print(json.dumps(value.model_dump(mode="json"), indent=indent), flush=True)
    else:
        print(json.dumps([item.model_dump(mode="json") for item in value], indent=indent))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never wrapped or cut, so that ids can be copied."""
    cells = [
        ["-" if cell is None else plain(str(cell)) for cell in row] for row in [headings, *rows]
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        say("  ".join(padded).rstrip())
