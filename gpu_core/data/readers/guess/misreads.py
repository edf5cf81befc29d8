"""Tables that would read without an error in the usual column order, but wrongly."""

from collections.abc import Callable

from gpu_core.data.readers.guess.sample import (
    DATE,
    EPOCH_TIME,
    Table,
    all_match,
    all_numbers,
    counts_rows,
    has_numbers,
    overlap,
)
from gpu_core.data.readers.source import Source

_PICK_ENDS = "Set the `source` and `target` options to the edge's columns"
_WIDEST_NUMERIC_EDGE_LIST = 20


def refuse_matrix(table: Table) -> None:
    columns = table.values
    if len(columns) < 3 or not all(map(all_numbers, columns[1:])):
        return
    is_matrix = table.names is not None and table.names[1:][: len(columns[0])] == columns[0]
    if not table.headings and all_numbers(columns[0]):
        is_matrix |= len(columns) > _WIDEST_NUMERIC_EDGE_LIST
        if len(columns[0]) == len(columns):
            diagonal = [values[index] for index, values in enumerate(columns)]
            is_matrix |= all_match(r"0(?:\.0*)?(?:e\+00)?", diagonal)
            is_matrix |= all(all_match(r"[01](?:\.0*)?(?:e\+00)?", values) for values in columns)
    if is_matrix:
        raise table.unclear(
            "it looks like an adjacency matrix. Save it as an edge list, Matrix Market or a SciPy "
            ".npz; if it is an edge list, set the `source` and `target` options."
        )


def check_order(source: Source, table: Table, columns: list[list[str]]) -> None:
    """For columns that have no names, and that no option has picked."""
    if problem := _PROBLEMS[source.kind](*columns):
        raise table.unclear(problem)
    if source.kind == "graph" and len(columns) > 2:
        first, second, third = columns[:3]
        if len(first) > 2 and counts_rows(first) and overlap(second, third):
            source.warn(
                "Read the first column as sources, though it counts the rows. If it is an index, "
                "set the `source` and `target` options."
            )


def _graph_problem(first: list[str], second: list[str], *rest: list[str]) -> str | None:
    if all_match(r"[(\[][^)\]]*", first) and all_match(r".*[)\]],?", [second, *rest][-1]):
        return "the rows are in brackets. Remove them."
    if not rest:
        if all_match(r"\d+[.,]\d+", second) and all(" " in value for value in first):
            return (
                "the second column looks like weights, and the first like two names. Set the "
                "`delimiter` option to `space`, or else the `target` option to 2."
            )
        return None
    third, times = rest[0], f"{EPOCH_TIME}|{DATE}"
    if (
        len(set(first)) > 1
        and all_match(times, first)
        and not any(all_match(times, [value]) for value in second)
    ):
        return f"the first column looks like times. {_PICK_ENDS}."
    if has_numbers(third) and not all_numbers(third):
        return None  # the weights' parser names the line
    if counts_rows(first) and not has_numbers(second) and not has_numbers(third):
        return f"the first column looks like row numbers. {_PICK_ENDS}."
    only_words = not overlap(first, second) and not has_numbers(second)
    if all_match(r"[-<=>:]+", second) or (only_words and overlap(first, third)):
        return (
            f"the second column looks like relations. {_PICK_ENDS}, or choose the kind `triples` "
            "and a knowledge-graph model."
        )
    if not all_numbers(third) and (overlap(third, first) or overlap(third, second)):
        return (
            f"the third column names nodes too. {_PICK_ENDS}, or `format` to `adjlist` if each row "
            "lists a node's neighbours. For sentences, choose the kind `text`."
        )
    return None


def _triples_problem(
    first: list[str], second: list[str], third: list[str], *rest: list[str]
) -> str | None:
    remedy = "Set the `head`, `relation` and `tail` options."
    if rest and counts_rows(first):
        return f"the first column looks like row numbers. {remedy}"
    margin = 4 if overlap(first, third) else 1  # numbered relations overlap numbered entities
    if overlap(first, second) and margin * len(set(third)) < len(set(second)):
        return f"the relation seems to be in the third column, not the second. {remedy}"
    return None


def _interactions_problem(first: list[str], second: list[str], *_: list[str]) -> str | None:
    if all_match(DATE, first) or all_match(DATE, second):
        return "the first two columns should be users and items. Set the `user` and `item` options."
    return None


def _labels_problem(*columns: list[str]) -> str | None:
    if len(columns) > 2:
        return (
            "it has more than two columns. Set the `node` and `label` options, or `format` to "
            "`adjlist` if each row lists all of a node's labels."
        )
    return None


_PROBLEMS: dict[str, Callable[..., str | None]] = {
    "graph": _graph_problem,
    "triples": _triples_problem,
    "interactions": _interactions_problem,
    "labels": _labels_problem,
}
