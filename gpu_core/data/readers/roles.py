"""From a table's chosen columns to rows, whether the table was text or had types."""

from collections.abc import Mapping

import pyarrow as pa

from gpu_core.data.readers.lines import Lines, lengths
from gpu_core.data.readers.rows import TAG_ROLES, Rows
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.times import parse_times
from gpu_core.data.readers.weights import WeightParser


class RowParser:
    def __init__(self, source: Source) -> None:
        self._tag = TAG_ROLES.get(source.kind, "")
        self._weights = WeightParser(source, source.read_as.get("delimiter"))

    def parse(self, lines: Lines, nodes: pa.Array, others: Mapping[str, pa.Array]) -> Rows:
        """`others` has a column for each role that is not a node's."""
        weights = times = None
        if lengths(nodes).all():  # a row without its nodes is reported as that
            if "weight" in others:
                weights = self._weights.parse(others["weight"], lines)
            if "time" in others:
                times = parse_times(others["time"], lines)
        return Rows(lines, nodes, others.get(self._tag), weights, times=times)
