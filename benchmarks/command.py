"""The command line that the benchmarks of training share."""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from benchmarks.report import Row, report

Measure = Callable[[argparse.Namespace, Path], Iterable[Row]]
"""Is given the options and a scratch folder."""


class Command(argparse.ArgumentParser):
    def __init__(self, description: str | None, parts: Sequence[Measure]) -> None:
        """With several `parts`, the first argument names one."""
        super().__init__(description=description, formatter_class=argparse.RawTextHelpFormatter)
        self._parts = {part.__name__: part for part in parts}
        if len(parts) > 1:
            self.add_argument("part", choices=self._parts)
        else:
            self.set_defaults(part=parts[0].__name__)
        self.add_argument("data", type=Path, nargs="?", default=Path())
        self.add_argument("--device", choices=("cuda", "cpu"), default="cpu")
        self.add_argument("--keep", type=Path, help="a folder for the artifacts that are scored")
        self.add_argument("--json", type=Path)

    def run(self) -> tuple[argparse.Namespace, list[Row]]:
        options = self.parse_args()
        with tempfile.TemporaryDirectory() as scratch:
            return options, report(self._parts[options.part](options, Path(scratch)), options.json)


def changed(spec: Mapping[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """The spec after each `FIELD=VALUE` or `SECTION.FIELD=VALUE`, whose value is YAML."""
    result = dict(spec)
    for path, _, value in (each.partition("=") for each in assignments):
        section, _, name = path.rpartition(".")
        own = {name: yaml.safe_load(value)}
        result |= {section: result.get(section, {}) | own} if section else own
    return result
