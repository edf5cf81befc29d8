"""Read a file as a dataset."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from gpu_core.data.context import IN_MEMORY, BuildContext, OnProgress
from gpu_core.data.datasets import Dataset, SparseVectors, Vectors
from gpu_core.data.node_types import with_prefix
from gpu_core.data.readers import naming
from gpu_core.data.readers.bipartite import separate_id_spaces
from gpu_core.data.readers.build import build_graph, build_interactions, build_labels, build_triples
from gpu_core.data.readers.containers import DEFAULT_MEMORY
from gpu_core.data.readers.corpus import read_corpus
from gpu_core.data.readers.guess.doubts import check_for_misreadings
from gpu_core.data.readers.options import (
    COLUMN_OPTIONS,
    ROLES,
    TEXT_OPTIONS,
    Kind,
    ReadLimits,
    ReadOptions,
)
from gpu_core.data.readers.registry import READERS, VECTOR_READERS, open_format
from gpu_core.data.readers.rows import NODE_ROLES, TAG_ROLES, Numbered, number_rows
from gpu_core.data.readers.settling import settle_ids
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.spelling import Base
from gpu_core.data.readers.values import warn_of_ratings
from gpu_core.spec.errors import InputError

_SHOWN_ROWS, _SHOWN_NUMBERS, _SHOWN_CHARACTERS = 3, 4, 100


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    read_as: dict[str, Any]
    warnings: list[str]
    weighted: bool
    """The file has weights."""

    total_weight: float
    """The sum over the file's rows."""

    first_rows: list[dict[str, Any]] = field(default_factory=list)
    """The file's first rows as they were understood, so that a person can see a misreading."""

    headings: list[str] = field(default_factory=list)
    """As in `Source`."""

    def summary(self) -> dict[str, Any]:
        """The fields of a dataset's description that only reading can tell."""
        read_as = self.read_as | {"first_rows": self.first_rows}
        weights = {"weighted": self.weighted, "total_weight": self.total_weight}
        return {"read_as": read_as, "headings": self.headings, **weights}


def read_dataset(
    path: Path,
    kind: str,
    name: str | None = None,
    options: ReadOptions | None = None,
    limits: ReadLimits | None = None,
    check_size: Callable[[int], None] | None = None,
    scratch: Path | None = None,
    memory: int = DEFAULT_MEMORY,
    on_progress: OnProgress = IN_MEMORY.on_progress,
    base: Base | None = None,
) -> Reading:
    """Read a file as a dataset of this kind, or raise InputError. `name` is the user's for it.

    `check_size` may raise to refuse a dataset that is going to take at least so many bytes.
    Rows beyond the budget of `memory` bytes go into `scratch`, as other temporary files do. So a
    large dataset's arrays are read-only maps of files there, which last as long as the arrays.
    A file that is going to be appended to a `base` has its ids spelled as those of the base are.
    """
    name, options, limits = name or path.name, options or ReadOptions(), limits or ReadLimits()
    _check_options(kind, options)
    context = BuildContext(memory, scratch, on_progress)
    with closing(Source(path, kind, name, options, limits, check_size, context)) as source:
        try:
            return replace(_read(source, base), headings=source.headings)
        except InputError as error:
            if source.headings:
                error.headings = source.headings
            raise


def _read(source: Source, base: Base | None) -> Reading:
    if source.kind == "text":
        graph, pairs = read_corpus(source)
        return Reading(graph, source.read_as, source.warnings, True, pairs)
    naming.prepare(source)
    name, head = open_format(source)
    source.read_as |= source.options.naming
    if source.kind == "vectors":
        vectors = VECTOR_READERS[name](source, head)
        if type_ := source.options.id_type:
            vectors = replace(vectors, ids=with_prefix(type_, vectors.ids))
        shown = _first_vectors(vectors)
        return Reading(vectors, source.read_as, source.warnings, False, len(vectors.ids), shown)
    found = READERS[name].read(source, head)
    numbered = found if isinstance(found, Numbered) else number_rows(source, found)
    numbered = settle_ids(source, numbered, base)
    if not len(numbered):
        raise source.empty()
    check_for_misreadings(source, numbered)
    numbered = naming.with_relation(source, naming.with_types(source, numbered))
    if source.kind == "graph" and not source.options.has_end_types:
        numbered = separate_id_spaces(source, numbered)
    if len(numbered) == numbered.edge_weights.zeros and not base:  # a base has other rows
        raise InputError(
            f"The file has no {source.noun} but those of weight 0 or less. Set the `weight` option "
            "to another column or to `none`."
        )
    shown, weights = _first_rows(source.kind, numbered), numbered.edge_weights
    dataset = _BUILDERS[source.kind](source, numbered)
    return Reading(dataset, source.read_as, source.warnings, weights.in_file, weights.total, shown)


def _check_options(kind: str, options: ReadOptions) -> None:
    if kind not in get_args(Kind):
        raise InputError(f"The kind is one of {', '.join(get_args(Kind))}, not {kind!r}.")
    if options.remove or options.since:
        raise InputError("The options `remove` and `since` apply only to an upload.")
    given = options.for_reading.model_dump(exclude_none=True).keys()
    if kind == "text":
        if unusable := sorted(given - TEXT_OPTIONS - {"directed", "encoding", "member"}):
            raise InputError(
                f"The `{unusable[0]}` option does not apply to the kind `text`, which takes "
                "directed, encoding, member, min_count and window."
            )
        return
    naming.check_naming(kind, options)
    if options.bipartite and kind != "graph":
        raise InputError("The `bipartite` option applies only to the kind `graph`.")
    if options.label_separator and kind not in ("labels", "vectors"):
        raise InputError("The `label_separator` option applies only to `labels` and `vectors`.")
    if options.time_format and kind != "interactions":
        raise InputError("The `time_format` option applies only to the kind `interactions`.")
    if unusable := sorted(given & TEXT_OPTIONS):
        raise InputError(
            f"The `{unusable[0]}` option applies only to the kind `text`. "
            "A model's own window is `params.window`."
        )
    usable = COLUMN_OPTIONS[kind] | (COLUMN_OPTIONS["graph"] if options.relation_name else set())
    for option in sorted(set().union(*COLUMN_OPTIONS.values()) - usable):
        if getattr(options, option) is not None:
            raise InputError(
                f"The `{option}` option does not apply to the kind `{kind}`. Its columns are "
                f"picked with {', '.join(sorted(COLUMN_OPTIONS[kind]))}."
            )


def _graph(source: Source, numbered: Numbered) -> Dataset:
    rows, (starts, ends) = _rows_with_weight(numbered), numbered.nodes
    weights = numbered.edge_weights.column
    graph = build_graph(numbered.ids, starts, ends, weights, source.directed, source.context)
    if repeats := rows - graph.num_edges:
        hint = "" if source.directed else " Set `directed` to keep A to B apart from B to A."
        source.warn(f"Merged repeated edges ({repeats:,}), adding their weights.{hint}")
    return graph


def _triples(source: Source, numbered: Numbered) -> Dataset:
    (heads, tails), weights = numbered.nodes, numbered.edge_weights.column
    columns = heads, numbered.tags, tails, weights
    triples = build_triples(numbered.ids, numbered.tag_ids, *columns, source.context)
    if repeats := _rows_with_weight(numbered) - len(triples.triples):
        kept = "" if triples.weights is None else " Each triple has the greatest of its weights."
        source.warn(f"Left out repeated triples ({repeats:,}).{kept}")
    return triples


def _interactions(source: Source, numbered: Numbered) -> Dataset:
    rows = _rows_with_weight(numbered)
    if (weights := numbered.edge_weights.column) is not None:
        warn_of_ratings(source, weights)
    columns = numbered.nodes[0], numbered.tags, weights, numbered.times
    built = build_interactions(numbered.ids, numbered.tag_ids, *columns, source.context)
    if not built.has_times and (repeats := rows - len(built.items)):
        source.warn(f"Merged repeats of a user and an item ({repeats:,}), adding their weights.")
    return built


def _rows_with_weight(numbered: Numbered) -> int:
    return len(numbered) - numbered.edge_weights.zeros


def _labels(source: Source, numbered: Numbered) -> Dataset:
    labels = build_labels(
        numbered.ids, numbered.tag_ids, numbered.nodes[0], numbered.tags, source.context
    )
    if repeats := len(numbered.tags) - len(labels.pairs):
        source.warn(f"Left out repeated labels ({repeats:,}).")
    return labels


_BUILDERS = {"graph": _graph, "triples": _triples, "interactions": _interactions, "labels": _labels}


def _first_rows(kind: str, numbered: Numbered) -> list[dict[str, Any]]:
    ends = zip(NODE_ROLES[kind], numbered.nodes, strict=True)
    found = {role: _shortened(numbered.ids.take(rows[:_SHOWN_ROWS])) for role, rows in ends}
    if kind in TAG_ROLES:
        found[TAG_ROLES[kind]] = _shortened(numbered.tag_ids.take(numbered.tags[:_SHOWN_ROWS]))
    columns: dict[str, list[Any]] = {role: found[role] for role in ROLES[kind]}
    if (weights := numbered.edge_weights.column) is not None:
        columns["weight"] = _as_printed(weights[:_SHOWN_ROWS])
    if numbered.times is not None:
        columns["time"] = numbered.times[:_SHOWN_ROWS].tolist()
    return pa.table(columns).to_pylist()


def _first_vectors(vectors: Vectors | SparseVectors) -> list[dict[str, Any]]:
    """The first vectors as they were understood, with only the first few numbers of each."""
    if isinstance(vectors, SparseVectors):
        corner = vectors.matrix()[:_SHOWN_ROWS, :_SHOWN_NUMBERS].toarray()
    else:
        corner = vectors.values[:_SHOWN_ROWS, :_SHOWN_NUMBERS]
    numbers = list(map(_as_printed, corner))
    return pa.table({"id": _shortened(vectors.ids[:_SHOWN_ROWS]), "vector": numbers}).to_pylist()


def _shortened(ids: pa.Array) -> list[str]:
    return [name[:_SHOWN_CHARACTERS].replace("\0", "\ufffd") for name in ids.to_pylist()]


def _as_printed(values: np.ndarray) -> list[float]:
    """float32's 0.1 is shown as 0.1."""
    return [float(str(value)) for value in values]
