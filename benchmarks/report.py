"""One table on the screen, and the same rows as JSON."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

Row = Mapping[str, object]


def report(rows: Sequence[Row], json_path: Path | None = None) -> None:
    def text(value: object) -> str:
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, *([text(row.get(name, "")) for name in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for cells in lines:
        print("  ".join(map(str.ljust, cells, widths)).rstrip(), flush=True)
    if json_path:
        json_path.write_text(json.dumps(rows, indent=2))
