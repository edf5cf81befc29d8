"""Which format a file has: by its content, and by its name where the content cannot say."""

from collections.abc import Callable
from typing import NamedTuple

from gpu_core.data.datasets import Vectors
from gpu_core.data.readers.foreign import refuse_foreign_bytes, refuse_foreign_text
from gpu_core.data.readers.formats import (
    adjacency,
    konect,
    matrices,
    networkx,
    npy,
    ntriples,
    openke,
    parquet,
    table,
)
from gpu_core.data.readers.rows import Numbered
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import Block, read_head
from gpu_core.data.readers.vectors import word2vec
from gpu_core.data.readers.vectors.parquet import read_parquet_vectors
from gpu_core.data.readers.vectors.table import read_table_vectors
from gpu_core.spec.errors import InputError


class Reader(NamedTuple):
    read: Callable[[Source, list[Block]], Numbered]
    kinds: tuple[str, ...]
    has_columns: bool = False


_ROW_KINDS = ("graph", "triples", "interactions", "labels")
READERS = {
    "table": Reader(table.read_table, _ROW_KINDS, has_columns=True),
    "parquet": Reader(parquet.read_parquet, _ROW_KINDS, has_columns=True),
    "konect": Reader(konect.read_konect, ("graph",)),
    "networkx": Reader(networkx.read_networkx, ("graph",)),
    "adjlist": Reader(adjacency.read_adjacency_list, ("graph", "interactions", "labels")),
    "sif": Reader(adjacency.read_sif, ("graph", "triples")),
    "mtx": Reader(matrices.read_matrix_market, ("graph", "interactions")),
    "npz": Reader(matrices.read_npz, ("graph", "interactions")),
    "ntriples": Reader(ntriples.read_ntriples, ("triples",)),
    "openke": Reader(openke.read_openke, ("triples",)),
    "npy": Reader(npy.read_npy_labels, ("labels",)),
}
VECTOR_READERS: dict[str, Callable[[Source, list[Block]], Vectors]] = {
    "table": read_table_vectors,
    "parquet": read_parquet_vectors,
    "npy": npy.read_npy_vectors,
    "word2vec": word2vec.read_word2vec,
}

_BY_CONTAINER = {"parquet": "parquet", "zip": "npz"}
_BY_SUFFIX = {"adjlist": "adjlist", "sif": "sif", "nt": "ntriples", "nq": "ntriples"}
_BINARY = ("parquet", "npz", "npy")


def read_any_format(source: Source) -> Numbered:
    name, head = find_format(source)
    return READERS[name].read(source, head)


def read_any_vectors(source: Source) -> Vectors:
    name, head = find_format(source)
    return VECTOR_READERS[name](source, head)


def find_format(source: Source) -> tuple[str, list[Block]]:
    """Its name, and the first blocks if it is text."""
    head: list[Block] = []
    name = _BY_CONTAINER.get(source.container or "") or _binary_format(source)
    if name is None:
        source.check_expansion()
        if not (head := read_head(source)):
            raise source.empty()
        if source.options.format is None:
            refuse_foreign_text(head[0].data)
        name = source.options.format or _text_format(source, head)
    if (source.options.format or name) != name or bool(head) == (name in _BINARY):
        raise InputError(f"The file is not {source.options.format}. Leave out the `format` option.")
    _check_suits(source, name)
    source.read_as["format"] = name
    if head:
        source.read_as.update(encoding=source.options.encoding or "utf-8")
    if source.container and source.container not in _BY_CONTAINER:
        source.read_as["compression"] = source.container
    return name, head


def _binary_format(source: Source) -> str | None:
    with source.open() as (stream, _):
        start = stream.read(512)
    if start.startswith(npy.MAGIC):
        return "npy"
    refuse_foreign_bytes(start)
    return None


def _check_suits(source: Source, name: str) -> None:
    reader = READERS.get(name)
    kinds = ("vectors",) * (name in VECTOR_READERS) + (reader.kinds if reader else ())
    if source.kind not in kinds:
        remedy = "Choose that kind, or set the `format` option."
        if name == "npz" and source.kind == "vectors":
            remedy = "Save the one array of vectors with `numpy.save`."
        elif name == "npy":
            remedy = "Lay vectors out with largevis, or save edges and triples as a CSV table."
        raise InputError(
            f"The file's format is `{name}`, which holds {' or '.join(kinds)} and not "
            f"{source.kind}. {remedy}"
        )
    others = [it for it in ("id", "time") if getattr(source.options, it) not in (None, "none")]
    picks = source.picks + others
    if picks and not (reader and reader.has_columns):
        raise InputError(
            f"The `{picks[0]}` option picks a column, but `{name}` files have a fixed "
            "order. Leave it out, or set the `format` option to `table`."
        )


def _text_format(source: Source, head: list[Block]) -> str:
    start = head[0].data
    if matrices.BANNER.match(start):
        return "mtx"
    if source.picks:
        return "table"
    if source.kind == "vectors" and word2vec.looks_like_word2vec(start):
        return "word2vec" if source.options.id is None else "table"
    if konect.BANNER.match(start) and source.kind != "interactions":
        return "konect"
    if ntriples.FIRST_STATEMENT.match(start):
        return "ntriples"
    if networkx.FIRST_EDGE.match(start) and source.suffix != "adjlist":
        return "networkx"
    if source.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[source.suffix]
    if openke.START.match(start) and (source.kind == "triples" or "2id" in source.name):
        return "openke"
    if adjacency.NETWORKX_BANNER.match(start):
        return "adjlist"
    if source.kind == "graph" and adjacency.looks_like_adjacency_list(head):
        source.warn(
            "Read each row as a node and its neighbours, because the rows differ in length. The "
            "`format` option settles it."
        )
        return "adjlist"
    return "table"
