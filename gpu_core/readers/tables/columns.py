"""Which column of a table plays which role."""

import re
from dataclasses import dataclass
from itertools import combinations

from gpu_core.errors import InputError
from gpu_core.readers.source import Source, excerpt
from gpu_core.readers.tables import names
from gpu_core.readers.tables.sample import all_numbers, counts_rows, overlap
from gpu_core.readers.weights import is_number

_EPOCH_TIME = r"(?:[3-9]\d{8}|[12]\d{9})(?:\d{3}){0,3}(?:\.\d*)?|1[.,]\d+[eE]\+?(?:0?9|12)"
_CALENDAR_TIME = r"(?:19|20)\d\d(?:(?:0\d|1[012])[0-3]\d(?:\d{6})?)?|\d\d?\.\d\d?\.\d{4}"
_NO_VALUE = {"nan", "inf", "-inf", "infinity", "na", "n/a", "null", "none"}
_ALIASES = {"node": "source", "label": "target"}


@dataclass(frozen=True)
class Table:
    names: list[str] | None
    values: list[list[str]]
    """A sample of each column."""

    first_row: str
    """Where the sample starts, and its text, for messages."""

    @property
    def headings(self) -> dict[int, str]:
        """The names that say something."""
        if self.names is None or all(map(names.is_generic, filter(None, self.names))):
            return {}
        return {index: name for index, name in enumerate(self.names) if name}

    def title(self, index: int) -> str | int:
        return self.names[index] if self.names and self.names[index] else index + 1

    def describe(self, indices: list[int]) -> str:
        titles = [self.title(index) for index in indices[:8]]
        shown = [excerpt(title) if isinstance(title, str) else str(title) for title in titles]
        return ", ".join(shown) + (", ..." if len(indices) > 8 else "")

    def unclear(self, problem: str) -> InputError:
        return InputError(f"Cannot tell how to read {self.first_row}: {problem}")


def choose_columns(source: Source, table: Table) -> dict[str, int]:
    """The 0-based column of each of the kind's roles, and of `weight` if there is one."""
    roles = names.ROLES[source.kind]
    chosen = _picked(source, table)
    guided = bool(chosen) or source.options.weight is not None
    if not guided and source.kind == "graph":
        _refuse_matrix(table)
    _choose_by_name(source.kind, table, chosen)
    if missing := [role for role in roles if role not in chosen]:
        spare = _spare_columns(table, chosen, len(missing))
        if len(spare) < len(missing):
            raise table.unclear(
                f"it has too few columns for {', '.join(roles)}. Check the dataset's kind and the "
                "`delimiter` option."
            )
        if not guided and not table.headings:
            _DOUBTS[source.kind](table, [table.values[index] for index in spare])
        elif len(missing) == 2 and source.kind == "graph":
            spare = _sharing_ids(table, spare) or spare
        chosen.update(zip(missing, spare, strict=False))
        if source.kind != "labels":
            _refuse_measures(table, {role: chosen[role] for role in missing})
    if source.kind == "graph" and source.options.weight is None:
        chosen.update(_weight_column(source, table, chosen))

    chosen = {role: chosen[role] for role in (*roles, "weight") if role in chosen}
    source.read_as["columns"] = {role: table.title(index) for role, index in chosen.items()}
    if unused := _spare_columns(table, chosen, len(table.values)):
        options = ", ".join(f"`{role}`" for role in roles + ("weight",) * (source.kind == "graph"))
        source.warn(
            f"Read {', '.join(chosen)} from columns {table.describe(list(chosen.values()))}, and "
            f"left out {table.describe(unused)}. The options {options} pick others."
        )
    return chosen


def _picked(source: Source, table: Table) -> dict[str, int]:
    chosen: dict[str, int] = {}
    for role in (*names.ROLES[source.kind], "weight"):
        pick = getattr(source.options, role) or getattr(source.options, _ALIASES.get(role, role))
        if pick is None or (role == "weight" and pick.lower() == "none"):
            continue
        index = _find(table, pick)
        if index is None:
            raise InputError(
                f"The `{role}` option is {excerpt(pick)}, but the file's columns are "
                f"{table.describe(list(range(len(table.values))))}. Give one of them, by name or "
                "by number from 1."
            )
        if index in chosen.values():
            raise InputError(f"The `{role}` option picks a column that another option has picked.")
        chosen[role] = index
    return chosen


def _find(table: Table, pick: str) -> int | None:
    if pick.isdecimal() and 1 <= int(pick) <= len(table.values):
        return int(pick) - 1
    for fold in (str, str.casefold):
        folded = [fold(name) for name in table.names or []]
        if fold(pick) in folded:
            return folded.index(fold(pick))
    return None


def _choose_by_name(kind: str, table: Table, chosen: dict[str, int]) -> None:
    def free() -> dict[int, str]:
        return {i: name for i, name in table.headings.items() if i not in chosen.values()}

    roles = names.ROLES[kind]
    for role in roles:
        if role not in chosen and (index := names.named(role, free())) is not None:
            chosen[role] = index
            if role == "label" and _is_caption(table.values[index]):
                other = names.named(role, free())
                chosen[role] = index if other is None else other
    ends = (roles[0], roles[-1])
    if kind != "labels" and chosen.keys().isdisjoint(ends) and (pair := names.paired(free())):
        chosen.update(zip(ends, pair, strict=True))


def _is_caption(values: list[str]) -> bool:
    """Gephi's `Label` is each node's display name, and no class."""
    return len(set(values)) == len(values)


def _spare_columns(table: Table, chosen: dict[str, int], wanted: int) -> list[int]:
    """Columns without a role; only the likely ones, if there are `wanted` of those."""
    spare = [
        index
        for index, values in enumerate(table.values)
        if index not in chosen.values()
        and any(values)
        and not (table.names and (index == 0 or table.names[index]) and _is_index(table, index))
    ]
    likely = [index for index in spare if not names.is_aside(table.headings.get(index, ""))]
    return likely if len(likely) >= wanted else spare


def _is_index(table: Table, index: int) -> bool:
    """An index that is all there is to name a node by, as in a labels series, is not spare."""
    return len(table.values) > 2 and names.is_row_index((table.names or [])[index])


def _refuse_measures(table: Table, guessed: dict[str, int]) -> None:
    for role, index in guessed.items():
        name = table.headings.get(index, "")
        if names.is_measure(name) and all_numbers(table.values[index]):
            raise table.unclear(
                f"no column is named as the {role}, and {excerpt(name)} seems to hold something "
                f"else. Add the column, or set the `{role}` option."
            )


def _sharing_ids(table: Table, spare: list[int]) -> list[int] | None:
    for first, second in combinations(spare[:20], 2):
        one, other = table.values[first], table.values[second]
        if overlap(one, other) and one != other and not all_numbers(one):
            return [first, second]
    return None


def _weight_column(source: Source, table: Table, chosen: dict[str, int]) -> dict[str, int]:
    spare = _spare_columns(table, chosen, len(table.values))
    if headings := table.headings:
        index = names.named("weight", {i: headings[i] for i in spare if i in headings})
        if index is None:
            return {}
        is_plain = "weight" in names.words(headings[index])
        return {"weight": index} if is_plain or _has_numbers(table.values[index]) else {}
    later = [index for index in spare if index > max(chosen.values())]
    if not later or not _has_numbers(table.values[later[0]]):
        return {}
    if all(re.fullmatch(f"{_EPOCH_TIME}|{_CALENDAR_TIME}|", v) for v in table.values[later[0]]):
        source.warn(
            f"Column {later[0] + 1} looks like times, so it is not used as weights. If it holds "
            f"weights, set the `weight` option to {later[0] + 1}."
        )
        return {}
    return {"weight": later[0]}


def _has_numbers(values: list[str]) -> bool:
    return any(is_number(value) or value.lower() in _NO_VALUE for value in values)


def _refuse_matrix(table: Table) -> None:
    columns = table.values
    if table.names and len(columns) > 2 and table.names[1:][: len(columns[0])] == columns[0]:
        is_matrix = all(map(all_numbers, columns[1:]))
    elif len(columns) > 2 and not table.headings and all(map(all_numbers, columns)):
        square = len(columns[0]) == len(columns)
        binary = all(re.fullmatch(r"[01](\.0*(e\+00)?)?", v) for c in columns for v in c)
        hollow = square and all(not c[i].strip("0.e+") for i, c in enumerate(columns))
        is_matrix = hollow or (square and binary) or len(columns) > 20
    else:
        is_matrix = False
    if is_matrix:
        raise table.unclear(
            "it looks like an adjacency matrix. Save it as an edge list, Matrix Market or a SciPy "
            ".npz; if it is an edge list, set the `source` and `target` options."
        )


def _doubt_graph(table: Table, columns: list[list[str]]) -> None:
    first, second, *rest = columns
    if not rest:
        fractions = all(re.fullmatch(r"\d+[.,]\d+", value) for value in second)
        if fractions and all(" " in value for value in first):
            raise table.unclear(
                "the second column looks like weights, and the first like two names. Set the "
                "`delimiter` option to `space`, or else the `target` option to 2."
            )
        return
    third = rest[0]
    if counts_rows(first) and not _has_numbers(second) and not _has_numbers(third):
        problem = "the first column looks like row numbers"
    elif _has_numbers(third) and not all(map(is_number, filter(None, third))):
        return  # the weights' parser names the line
    elif not all_numbers(third) and (overlap(third, first) or overlap(third, second)):
        problem = "the third column names nodes too"
    elif not overlap(first, second) and not _has_numbers(second) and overlap(first, third):
        problem = "the second column looks like relations"
    else:
        return
    raise table.unclear(
        f"{problem}. Set the `source` and `target` options to the edge's columns, or `format` to "
        "`adjlist` if each row lists a node's neighbours."
    )


def _doubt_triples(table: Table, columns: list[list[str]]) -> None:
    first, second, third, *rest = columns
    if rest and counts_rows(first):
        problem = "the first column looks like row numbers"
    elif overlap(first, second) and (
        4 * len(set(third)) < len(set(second))
        or (not overlap(first, third) and len(set(third)) < len(set(second)))
    ):
        problem = "the relation seems to be in the third column, not the second"
    else:
        return
    raise table.unclear(f"{problem}. Set the `head`, `relation` and `tail` options.")


def _doubt_labels(table: Table, columns: list[list[str]]) -> None:
    if len(columns) > 2:
        raise table.unclear(
            "it has more than two columns. Set the `node` and `label` options, or `format` to "
            "`adjlist` if each row lists all of a node's labels."
        )


_DOUBTS = {"graph": _doubt_graph, "triples": _doubt_triples, "labels": _doubt_labels}
