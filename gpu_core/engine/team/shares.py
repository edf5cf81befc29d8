"""Which worker's host keeps each row, and bringing a table's values together on the leader."""

import mmap
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from gpu_core.engine.partition.assignment import Assignment
from gpu_core.engine.tables import HostTable
from gpu_core.engine.team.team import Team, as_bytes
from gpu_core.planning.buffers import Column


class Shares:
    """Each worker is the home of a range of strips."""

    def __init__(self, assignment: Assignment, team: Team) -> None:
        assert assignment.row_of_node is not None
        self._team, self._row_of_node = team, assignment.row_of_node
        self.strip_rows, strips = assignment.strip_rows, assignment.rows // assignment.strip_rows
        self.homes = np.arange(strips) * team.size // strips
        """The worker of each strip."""

        first, end = np.searchsorted(self.homes, [team.rank, team.rank + 1]) * self.strip_rows
        self._first_row = int(first)
        is_own = (first <= self._row_of_node) & (self._row_of_node < end)
        self._nodes = np.flatnonzero(is_own).astype(np.int32)
        self._rows = self._row_of_node[self._nodes] - self._first_row

    def rows_of(self, strip: int) -> slice:
        """Where one of this worker's strips lies in its share."""
        first = strip * self.strip_rows - self._first_row
        return slice(first, first + self.strip_rows)

    def table(
        self, values: np.ndarray, dim: int, columns: Mapping[Column, np.ndarray]
    ) -> HostTable:
        return HostTable(values, len(self._nodes), dim, self._rows, columns, self._nodes)

    def gather(self, share: HostTable, scratch: Path | None) -> HostTable | None:
        """For the leader, the whole table's values in a mapped file, which the system can page."""
        team, values = self._team, share.values
        with TemporaryFile(dir=scratch) as file:
            for chunk in self._chunks(share):
                rows = np.empty((len(chunk.order) * team.leads, values.shape[1]), values.dtype)
                outbox = as_bytes(values[chunk.own_rows])
                team.swap(outbox, chunk.own_sizes, as_bytes(rows), chunk.leader_sizes)
                if team.leads:
                    rows[chunk.order] = rows.copy()
                    file.write(rows.data)
            if not team.leads:
                return None
            file.flush()
            whole = np.frombuffer(mmap.mmap(file.fileno(), 0), values.dtype)
        return HostTable(whole.reshape(-1, values.shape[1]), len(self._row_of_node), share.dim)

    def scatter(self, whole: HostTable | None, share: HostTable) -> None:
        """Give each share the values that the leader's `whole` now has."""
        values = share.values
        for chunk in self._chunks(share):
            outbox = as_bytes(whole.values[chunk.nodes][chunk.order] if whole else np.empty(0))
            rows = np.empty((len(chunk.own_rows), values.shape[1]), values.dtype)
            self._team.swap(outbox, chunk.leader_sizes, as_bytes(rows), chunk.own_sizes)
            values[chunk.own_rows] = rows

    def _chunks(self, share: HostTable) -> Iterator["_Chunk"]:
        team = self._team
        for nodes in share.chunks(len(self._row_of_node)):
            rows = self._row_of_node[nodes]
            homes = self.homes[rows // self.strip_rows]
            sizes = np.bincount(homes, minlength=team.size) * share.values[0].nbytes
            yield _Chunk(
                nodes,
                np.argsort(homes, kind="stable"),
                rows[homes == team.rank] - self._first_row,
                [int(sizes[team.rank])] + [0] * (team.size - 1),
                (sizes * team.leads).tolist(),
            )


class _Chunk(NamedTuple):
    """A range of nodes on its way between their homes and the leader."""

    nodes: slice
    order: np.ndarray
    """Their places in the range, sorted by home."""

    own_rows: np.ndarray
    own_sizes: list[int]
    leader_sizes: list[int]
    """The bytes that this worker exchanges with each other one, as a home and as the leader."""
