"""One table on the screen, and the same rows as JSON."""

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

Row = Mapping[str, object]


def report(measurements: Iterable[Row], json_path: Path | None = None) -> list[Row]:
    rows = []
    for row in measurements:
        print(dict(row), file=sys.stderr)  # at once, in case a long run is cut short
        rows.append(row)

    def text(value: object) -> str:
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, *([text(row.get(name, "")) for name in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for cells in lines:
        print("  ".join(map(str.ljust, cells, widths)).rstrip(), flush=True)
    if json_path:
        json_path.write_text(json.dumps(rows, indent=2))
    return rows
