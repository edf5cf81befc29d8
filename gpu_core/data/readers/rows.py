"""What the formats produce: rows of names, and those rows with numbers for names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.columns import SlicedColumn, Spool, chunks, selected
from gpu_core.data.readers.source import Source, past_limit
from gpu_core.data.readers.spelling import absent_spellings, is_among
from gpu_core.data.readers.text import Lines, lengths
from gpu_core.data.readers.times import Times, TypedTimes, typed_times
from gpu_core.data.readers.values import WeightParser

NODE_ROLES = {
    "graph": ("source", "target"),
    "triples": ("head", "tail"),
    "interactions": ("user",),
    "labels": ("node",),
}
TAG_ROLES = {"triples": "relation", "interactions": "item", "labels": "label"}
"""The role of each kind that has ids of its own, apart from the nodes'."""

_WEIGHTLESS = {
    "graph": "Left out edges of weight 0 ({}). Their nodes stay.",
    "triples": "Left out triples of weight 0 or less ({}). Their entities stay.",
    "interactions": "Read rows of weight 0 or less ({}) as seen, but not liked. If they are likes "
    "too, set the `weight` option to `none`.",
}


@dataclass(frozen=True)
class NamedRows:
    """A block of rows as a format reads them, with ids as text."""

    lines: Lines
    nodes: pa.Array
    """The `NODE_ROLES` of each row in turn."""

    tags: pa.Array | None = None
    """Each row's relation, item or label."""

    weights: np.ndarray | None = None
    lone_nodes: pa.Array | None = None
    """Nodes that are named without an edge."""

    times: TypedTimes | None = None
    """As `typed_times` gives them."""

    incomplete: int = 0
    """How many further rows had no user or no item."""

    are_names_checked: bool = False


@dataclass(frozen=True)
class Numbered:
    """All rows of a file, with each id replaced by its place in `ids` or `tag_ids`."""

    ids: pa.Array
    nodes: Sequence[SlicedColumn]
    """One for each of the `NODE_ROLES`."""

    tag_ids: pa.Array
    tags: SlicedColumn
    edge_weights: "EdgeWeights"
    lone_nodes: SlicedColumn = field(default_factory=lambda: np.empty(0, np.int32))
    times: SlicedColumn | None = None
    incomplete: int = 0
    question: str = ""
    """What the user has to say before the times can be read."""

    def __len__(self) -> int:
        return len(self.nodes[0])

    @classmethod
    def of_edges(
        cls, ids: pa.Array, nodes: Sequence[SlicedColumn], weights: "EdgeWeights"
    ) -> "Numbered":
        return cls(ids, nodes, pa.array([], pa.string()), np.empty(0, np.int32), weights)


class EdgeWeights:
    """The weights of a file's edges, gathered block by block."""

    def __init__(self, source: Source) -> None:
        self.total = 0.0
        self.zeros = 0
        self.in_file = False
        self._source = source
        self._spool = Spool(source.context, np.float32)

    @property
    def column(self) -> SlicedColumn | None:
        return self._spool if self.in_file else None

    def add(self, lines: Lines, weights: np.ndarray | None) -> None:
        if weights is None:
            self.total += len(lines)
            self._spool.repeat(1, len(lines))
            return
        self.total += float(weights.sum())
        self.in_file = True
        zero = weights == 0
        self.zeros += int(np.count_nonzero(zero))
        lines.totals(self._source, zero, _WEIGHTLESS[self._source.kind])
        self._spool.append(np.where(zero, 0, np.maximum(weights, np.finfo(np.float32).tiny)))

    def select(self, keep: Callable[[slice], np.ndarray]) -> "EdgeWeights":
        """The weights of the rows that `keep` marks."""
        kept = EdgeWeights(self._source)
        kept.in_file, kept._spool = self.in_file, selected(self._spool, keep, self._source.context)
        for chunk in chunks(kept._spool):
            kept.total += float(chunk.sum(dtype=np.float64))
            kept.zeros += int(np.count_nonzero(chunk == 0))
        return kept


def row_numbers(count: int, first: int = 0) -> pa.Array:
    """The ids of nodes or vectors that a file only numbers."""
    return pa.array(np.arange(first, first + count, dtype=np.int32)).cast(pa.large_string())


def interleave(first: pa.Array, second: pa.Array) -> pa.Array:
    """The two columns' values, row after row."""
    order = np.arange(2 * len(first)).reshape(2, -1).T.ravel()
    return pa.concat_arrays([first, second]).take(order)


def number_rows(source: Source, blocks: Iterable[NamedRows]) -> Numbered:
    from gpu_core.data.readers.vocabulary import Vocabulary  # a look at a header needs no Numba

    weights, times = EdgeWeights(source), Times(source)
    lone_nodes, incomplete = [], 0
    with ThreadPoolExecutor(source.context.threads) as executor:
        nodes, tags = (
            Vocabulary(executor, source.context, width)
            for width in (len(NODE_ROLES[source.kind]), 1)
        )
        for rows in blocks:
            if source.kind == "labels":
                rows = _without_unlabelled(source, _one_label_a_row(source, rows))
            nodes.add(_checked(source, rows).nodes)
            if rows.tags is not None:
                tags.add(rows.tags)
            if rows.lone_nodes is not None:
                lone_nodes.append(rows.lone_nodes)
            if rows.times is not None:
                times.add(rows.lines, rows.times)
            incomplete += rows.incomplete
            weights.add(rows.lines, rows.weights)
        numbers, (tag_numbers,) = nodes.take_numbers(), tags.take_numbers()
        for names in lone_nodes:
            nodes.add(names)
        (lone,) = nodes.take_numbers()
    ids, tag_ids = nodes.take_names(), tags.take_names()
    pa.default_memory_pool().release_unused()
    numbered = Numbered(ids, numbers, tag_ids, tag_numbers, weights, lone, times.finish())
    return replace(numbered, incomplete=incomplete, question=times.question)


def check_name_lengths(source: Source, lines: Lines, sizes: np.ndarray) -> None:
    """`sizes` has the length of each line's longest name."""
    limit = source.limits.id_bytes
    lines.refuse(sizes > limit, past_limit("it has a very long name", "id_bytes", limit))


def _checked(source: Source, rows: NamedRows) -> NamedRows:
    if rows.are_names_checked:
        return rows
    _check_names(source, rows.lines, rows.nodes, NODE_ROLES[source.kind])
    if rows.tags is not None:
        _check_names(source, rows.lines, rows.tags, (TAG_ROLES[source.kind],))
    return replace(rows, are_names_checked=True)


def _check_names(source: Source, lines: Lines, names: pa.Array, roles: tuple[str, ...]) -> None:
    sizes = lengths(names).reshape(-1, len(roles))
    if not sizes.all():
        row, column = np.argwhere(sizes == 0)[0]
        raise lines.error(
            row,
            f"the {roles[column]} is missing. Complete or remove this {lines.unit}, or check the "
            f"`delimiter` and `{roles[column]}` options.",
        )
    if sizes.max(initial=0) > source.limits.id_bytes:
        check_name_lengths(source, lines, sizes.max(axis=1))


def _one_label_a_row(source: Source, rows: NamedRows) -> NamedRows:
    if not source.options.splits_at:
        return rows
    lists = pc.split_pattern(rows.tags, source.options.splits_at)
    row = pc.list_parent_indices(lists).to_numpy()
    nodes = rows.nodes.cast(pa.large_string()).take(row)
    return NamedRows(rows.lines.at(row, nodes), nodes, pc.utf8_trim_whitespace(lists.flatten()))


def _without_unlabelled(source: Source, rows: NamedRows) -> NamedRows:
    labelled = lengths(rows.tags) > 0
    rows.lines.totals(source, ~labelled, "Left out rows with an empty label ({}).")
    nodes, tags = pc.filter(rows.nodes, labelled), pc.filter(rows.tags, labelled)
    return NamedRows(rows.lines.select(labelled), nodes, tags)


class RowParser:
    """Turns a table's chosen columns into rows, whether the table was text or had types."""

    def __init__(self, source: Source) -> None:
        self._source, self._tag = source, TAG_ROLES.get(source.kind, "")
        self._options, self._absent = source.options, ["", *absent_spellings(source.options)]
        self.weights = WeightParser(source, source.read_as.get("delimiter"))

    def parse(self, lines: Lines, nodes: pa.Array, others: Mapping[str, pa.Array]) -> NamedRows:
        """`others` has a column for each role that is not a node's."""
        weights, incomplete = None, 0
        if self._tag == "item" and (lacking := self._lacking(nodes, others)).any():
            lines, nodes, incomplete = lines.select(~lacking), nodes.filter(~lacking), lacking.sum()
            others = {role: column.filter(~lacking) for role, column in others.items()}
        # A row without its nodes is reported as that.
        if "weight" in others and lengths(nodes).all() and len(lines):
            weights = self.weights.parse(others["weight"], lines)
        tags = others.get(self._tag)
        times = typed_times(others["time"], self._options) if "time" in others else None
        rows = NamedRows(lines, nodes, tags, weights, times=times, incomplete=int(incomplete))
        return (
            rows if self._tag == "label" else _checked(self._source, rows)
        )  # labels are split first

    def _lacking(self, users: pa.Array, others: Mapping[str, pa.Array]) -> np.ndarray:
        """The rows with an empty user or item. An outer join's `NULL,NULL` is as good as empty."""
        items = others["item"]
        lacking = (lengths(users) == 0) | (lengths(items) == 0)
        for role in others.keys() - {"item"}:
            if (is_blank := self._is_blank(others[role])).any():
                lacking |= is_blank & (self._is_blank(users) | self._is_blank(items))
        return lacking

    def _is_blank(self, column: pa.Array) -> np.ndarray:
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            return is_among(column, self._absent)
        return column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
