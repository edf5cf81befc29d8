"""What a user may say about a file, and how much of one is read. Light enough for the API."""

import io
from typing import Annotated, Any, Literal

from pydantic import ByteSize, Field, ValidationInfo, field_validator

from gpu_core.spec.counts import MAX_NODES
from gpu_core.spec.errors import SpecError
from gpu_core.spec.fields import Section
from gpu_core.spec.times import TIME_UNITS, time_of

Format = Literal[
    "table",
    "konect",
    "networkx",
    "adjlist",
    "sif",
    "mtx",
    "parquet",
    "npz",
    "ntriples",
    "openke",
    "npy",
    "word2vec",
    "arrow",
    "jsonl",
    "xlsx",
    "mat",
    "graphml",
    "gexf",
    "gml",
    "pajek",
    "metis",
    "turtle",
    "n3",
    "rdfxml",
    "jsonld",
    "lines",
]
Kind = Literal["graph", "triples", "interactions", "labels", "vectors", "text"]
ColumnPick = Annotated[
    str, Field(min_length=1, max_length=200, json_schema_extra={"x-column": True})
]
TypeName = Annotated[str, Field(min_length=1, max_length=100)]

FORMAT_ALIASES = {"csv": "table", "tsv": "table", "edgelist": "table", "nt": "ntriples"}
DELIMITERS = {"tab": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " "}
DOUBLE_COLON = "::"

DAY_NUMBERS = "spreadsheet"
"""The `time_format` of dates as spreadsheets number them, such as 45494."""

ROLES = {
    "graph": ("source", "target"),
    "triples": ("head", "relation", "tail"),
    "interactions": ("user", "item"),
    "labels": ("node", "label"),
    "vectors": ("id", "vector"),
}
"""The columns that each kind needs, in their usual order."""

TEXT_OPTIONS = {"window", "min_count"}
COLUMN_OPTIONS = {
    "graph": {"source", "target", "weight"},
    "triples": {"head", "relation", "tail", "weight"},
    "interactions": {"user", "item", "weight", "time", "source", "target"},
    "labels": {"node", "label", "source", "target"},
    "vectors": {"id", "vector", "columns", "categories"},
}
NAMING_OPTIONS = {
    "source_type": ("graph", "triples"),
    "target_type": ("graph", "triples"),
    "relation_name": ("triples",),
    "id_type": ("vectors", "labels"),
}
"""The options that name what a table leaves unsaid, and the kinds that take them."""

REMOVING_OPTIONS = ("remove", "since")


def picks_among(options: dict[str, Any]) -> dict[str, Any]:
    """The options that pick a table's columns, or name its types and its relation."""
    picks = set(NAMING_OPTIONS).union(*COLUMN_OPTIONS.values())
    return {name: value for name, value in options.items() if name in picks}


def check_removing(kind: str, options: "ReadOptions", has_base: bool) -> None:
    """Raises SpecError if `remove` or `since` cannot apply."""
    if options.remove and not has_base:
        raise SpecError("remove", "It needs a `base`, from which the file's rows are taken out.")
    if options.since and kind != "interactions":
        raise SpecError("since", f"Only interactions have times, and this is of kind {kind}.")


def is_useful(option: str, kind: str) -> bool:
    """Whether a form for that kind of file should offer the option."""
    if kind == "text":
        return option in {"directed", "encoding", "member", *TEXT_OPTIONS}
    if option == "remove":
        return False
    if option in ("directed", "bipartite"):
        return kind == "graph"
    if option in NAMING_OPTIONS:
        return kind in NAMING_OPTIONS[option]
    if option in ("time_format", "since"):
        return kind == "interactions"
    if option == "label_separator":
        return kind in ("labels", "vectors")
    of_some_kinds = TEXT_OPTIONS.union(*COLUMN_OPTIONS.values())
    return option in COLUMN_OPTIONS[kind] or option not in of_some_kinds


class ReadOptions(Section):
    """An option that is left out is worked out from the file."""

    directed: bool | None = None
    """Left out, false unless the file declares its direction."""

    bipartite: bool | None = None
    """The two columns are separate id spaces. Ids get `left:` and `right:` in front."""

    source_type: TypeName | None = None
    """The type of the sources or heads. With `paper`, the id 7 becomes `paper:7`."""

    target_type: TypeName | None = None
    """The type of the targets or tails."""

    relation_name: str | None = Field(None, min_length=1, max_length=200)
    """For the kind `triples`: the file has two columns, and all its rows are of this relation."""

    id_type: TypeName | None = None
    """The type of the ids of vectors or labels."""

    format: Format | None = None
    """`table` is any delimited text; `csv`, `tsv` and `edgelist` mean the same."""

    member: str | None = Field(None, min_length=1, max_length=500)
    """The files to read from an archive, by name or glob. Also a sheet, or a MATLAB variable."""

    delimiter: str | None = None
    """One character, `::`, or `tab`, `comma`, `semicolon`, `bar` or `space` (any run of blanks)."""

    header: bool | None = None
    """Whether the table's first row names its columns."""

    encoding: str | None = Field(None, max_length=40)
    """Such as `cp1252` or `utf-16`. Left out, UTF-8."""

    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of weights and vectors."""

    missing: str | None = Field(None, min_length=1, max_length=400)
    """The spellings of an absent value, with commas between, such as `NULL,-1`, or `none`."""

    source: ColumnPick | None = None
    """The column, by name or 1-based number, where edges start."""

    target: ColumnPick | None = None
    """The column where edges end."""

    weight: ColumnPick | None = None
    """The column of weights, or `none`."""

    head: ColumnPick | None = None
    """The column of the triples' heads."""

    relation: ColumnPick | None = None
    """The column of the triples' relations."""

    tail: ColumnPick | None = None
    """The column of the triples' tails."""

    user: ColumnPick | None = None
    """The column of the interactions' users."""

    item: ColumnPick | None = None
    """The column of the interactions' items."""

    time: ColumnPick | None = None
    """The column of the interactions' times (numbers or dates), or `none`."""

    time_format: str | None = Field(None, min_length=1, max_length=100)
    """A pattern such as `%d/%m/%Y`, or for numbers `s`, `ms`, `us`, `ns`, `spreadsheet`."""

    node: ColumnPick | None = None
    """The column of labelled nodes."""

    label: ColumnPick | None = None
    """The column of labels."""

    label_separator: str | None = Field(None, min_length=1, max_length=10)
    """What stands between several labels or tags in one cell, such as `|`, or `none`."""

    id: ColumnPick | None = None
    """The column of the vectors' ids, or `none` to number the rows from 0."""

    vector: ColumnPick | None = None
    """The column of vectors, where several hold lists."""

    columns: str | None = Field(None, min_length=1, max_length=4000)
    """A table's columns of features, with commas between. Left out, all but ids and labels."""

    categories: str | None = Field(None, min_length=1, max_length=4000)
    """Further columns to read as categories, such as codes, with commas between."""

    window: int | None = Field(None, ge=1, le=50)
    """For the kind `text`: words up to this far apart are linked. Left out, 5."""

    min_count: int | None = Field(None, ge=1)
    """For the kind `text`: rarer words are left out. Left out, 5."""

    remove: bool | None = None
    """With a base: take the file's rows out of it. A file of one column lists ids to take out."""

    since: str | None = Field(None, max_length=50)
    """Drop the events before this date, or all but a last span such as `90d`."""

    @property
    def for_reading(self) -> "ReadOptions":
        """Without the options that say what becomes of the rows once they are read."""
        return self.model_copy(update=dict.fromkeys(REMOVING_OPTIONS))

    @property
    def splits_at(self) -> str | None:
        """The `label_separator`, unless it says not to split."""
        return None if self.label_separator == "none" else self.label_separator

    @property
    def has_end_types(self) -> bool:
        return bool(self.source_type or self.target_type)

    @property
    def naming(self) -> dict[str, str]:
        """Those of the `NAMING_OPTIONS` that are set."""
        return self.model_dump(include=set(NAMING_OPTIONS), exclude_none=True)

    @field_validator(*NAMING_OPTIONS)
    @classmethod
    def _plain_name(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name and not (name.isprintable() and name == name.strip()):
            raise ValueError("give a name without control characters, or spaces around it")
        if name and ":" in name and info.field_name != "relation_name":
            raise ValueError("give the type without a colon, such as `paper`")
        return name

    @field_validator("format", mode="before")
    @classmethod
    def _usual_name(cls, value: object) -> object:
        return FORMAT_ALIASES.get(value.lower(), value.lower()) if isinstance(value, str) else value

    @field_validator("weight", "time", "id", "missing")
    @classmethod
    def _none_in_any_case(cls, value: str | None) -> str | None:
        return "none" if value and value.lower() == "none" else value

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None or value == DOUBLE_COLON:
            return value
        value = "\t" if value == r"\t" else DELIMITERS.get(value.lower(), value)
        if len(value) != 1 or not value.isascii() or value.isalnum() or value in '"\r\n\0':
            raise ValueError(f"give one punctuation mark, `::`, or one of {', '.join(DELIMITERS)}")
        return value

    @field_validator("label_separator")
    @classmethod
    def _mark_by_name(cls, value: str | None) -> str | None:
        return value and DELIMITERS.get(value.lower(), value)

    @field_validator("time_format")
    @classmethod
    def _pattern_or_unit(cls, value: str | None) -> str | None:
        units = (*TIME_UNITS, DAY_NUMBERS)
        if value is not None and "%" not in value and value not in units:
            raise ValueError(f"give a pattern such as %d/%m/%Y, or one of {', '.join(units)}")
        return value

    @field_validator("since")
    @classmethod
    def _date_or_span(cls, text: str | None) -> str | None:
        if text is not None:
            time_of(text, 0)
        return text

    @field_validator("encoding")
    @classmethod
    def _text_encoding(cls, value: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding="utf-8" if value is None else value)
        except (LookupError, ValueError):
            raise ValueError("unknown text encoding; try cp1252, latin-1 or utf-16") from None
        return value


class ReadLimits(Section):
    decompressed_bytes: ByteSize = Field(ByteSize(256 * 2**30), gt=0)
    expansion: int = Field(250, ge=1)
    """How many times its own size a file may decompress to, once it is past 128 MiB."""

    line_bytes: ByteSize = Field(ByteSize(64 * 2**20), gt=0, le=2**29)
    """Generous, because an adjacency list has all of a hub's neighbours on one line."""

    id_bytes: ByteSize = Field(ByteSize(16 * 2**10), gt=0)
    matrix_rows: int = Field(250_000_000, gt=0, le=MAX_NODES)
    """Each row that a matrix declares becomes a node, however short the file."""
