"""Parsed datasets, and the folder of memory-mapped files that holds one.

A folder has `dataset.json`, a `.npy` file for each array and an Arrow file for each list of names.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.columns import chunks, save_array, slices
from gpu_core.data.events import Events, one_a_pair
from gpu_core.data.seconds import stored_in_seconds
from gpu_core.data.shards import MOST_SHARDS, places_by_shard
from gpu_core.data.threads import map_ahead
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import InputError
from gpu_core.spec.times import DAY

FORMAT_VERSION = 1

_IDS_A_SHARD = 2**15
_SAMPLED_TRIPLES = 2**18
_WHOLE_WITH_FRACTION = re.compile(r"-?\d+[.,]0")  # as a data frame with empty cells writes it


@dataclass(frozen=True)
class Graph:
    """Compressed sparse rows. An undirected edge is stored both ways, a self-loop once."""

    kind: ClassVar[str] = "graph"

    ids: pa.LargeStringArray
    offsets: np.ndarray
    """int64: the edges that leave node v are at `offsets[v]:offsets[v + 1]`."""

    neighbors: np.ndarray
    """int32, strictly ascending within each node."""

    weights: np.ndarray | None
    """Positive float32 beside `neighbors`, or None when all edges weigh the same."""

    directed: bool
    num_edges: int
    is_pruned: bool | None = None
    """See the function of that name."""

    @cached_property
    def counts(self) -> Counts:
        return Counts(
            nodes=len(self.ids),
            edges=self.num_edges,
            walk_degree=self._walk_degree(),
            directed=self.directed,
            weighted=self.weights is not None,
            id_bytes=self.ids.nbytes,
        )

    def with_ids(self, ids: pa.Array) -> "Graph":
        """`ids` begin with its own. The others become nodes without edges."""
        if not (more := len(ids) - len(self.ids)):
            return self
        return replace(self, ids=ids, offsets=np.pad(self.offsets, (0, more), "edge"))

    def _walk_degree(self) -> float:
        """A walk visits nodes in proportion to the weight of their edges."""
        degrees = np.diff(self.offsets)
        linked = degrees > 0
        visits = degrees = degrees[linked].astype(np.float64)
        if (weights := self.weights) is not None and len(degrees):
            starts = np.append(self.offsets[:-1][linked], len(weights))

            def sums(part: slice) -> np.ndarray:
                """In float32, since another type would copy all the weights."""
                with np.errstate(over="ignore"):
                    return np.add.reduceat(weights[: starts[part.stop]], starts[part])

            strengths = np.concatenate(list(map_ahead(sums, slices(len(degrees)), inline=1)))
            visits = np.nan_to_num(strengths).astype(np.float64)
        return round(float(np.average(degrees, weights=visits)), 2) if len(degrees) else 0


@dataclass(frozen=True)
class Triples:
    kind: ClassVar[str] = "triples"

    ids: pa.LargeStringArray
    relation_ids: pa.LargeStringArray
    triples: np.ndarray
    """Distinct int32 rows of (head, relation, tail), in ascending order."""

    weights: np.ndarray | None = None
    """Positive float32 beside `triples`. None if all are 1."""

    is_pruned: bool | None = None

    @cached_property
    def counts(self) -> Counts:
        weights, drawn = self.weights, None
        if weights is not None and weights.min() < weights.max():
            mean = weights.mean(dtype=np.float64)
            drawn = round(sum(np.minimum(part / mean, 1).sum() for part in chunks(weights)))
        return Counts(
            nodes=len(self.ids),
            edges=len(self.triples),
            relations=len(self.relation_ids),
            walk_degree=self._walk_degree(),
            directed=True,
            weighted=drawn is not None,
            drawn_edges=drawn,
            id_bytes=self.ids.nbytes + self.relation_ids.nbytes,
        )

    def _walk_degree(self) -> float:
        """That of the triples as undirected edges. Of many triples, a sample estimates it."""
        if not (count := len(self.triples)):
            return 0
        rows = np.arange(min(count, _SAMPLED_TRIPLES))
        if len(rows) < count:
            rows = np.sort(np.random.default_rng(0).choice(count, len(rows), replace=False))
        ends = self.triples[rows, ::2]
        others = (np.bincount(ends.ravel())[ends] - 1).mean(axis=1) * count / len(rows)
        weights = None if self.weights is None else self.weights[rows]
        return round(min(1 + float(np.average(others, weights=weights)), len(self.ids)), 2)


@dataclass(frozen=True)
class Interactions:
    """Compressed sparse rows of users by items, which are separate id spaces."""

    kind: ClassVar[str] = "interactions"

    ids: pa.LargeStringArray
    """The items' ids."""

    user_ids: pa.LargeStringArray
    offsets: np.ndarray
    """int64: the pairs of user u are at `offsets[u]:offsets[u + 1]`."""

    items: np.ndarray
    """int32, strictly ascending within each user."""

    weights: np.ndarray | None = None
    """Positive float32 beside `items`, each the sum over the pair's rows. None if all are 1."""

    times: np.ndarray | None = None
    """float64 beside `items`: what release 0.2.0 kept in place of events. Read `events`.

    It is the pair's latest time, in the unit of its file.
    """

    unliked: np.ndarray | None = None
    """Distinct int32 rows of (user, item), in ascending order: seen, but not among the pairs."""

    event_offsets: np.ndarray | None = None
    event_items: np.ndarray | None = None
    event_times: np.ndarray | None = None
    event_weights: np.ndarray | None = None
    """The four arrays of `events`."""

    is_pruned: bool | None = None

    @property
    def has_times(self) -> bool:
        return self.event_times is not None or self.times is not None

    @cached_property
    def events(self) -> Events | None:
        """None without times. A dataset of release 0.2.0 has one a pair, which are sorted here."""
        if self.times is not None:
            return one_a_pair(self.offsets, self.items, stored_in_seconds(self.times), self.weights)
        if self.event_offsets is None or self.event_items is None or self.event_times is None:
            return None
        return Events(self.event_offsets, self.event_items, self.event_times, self.event_weights)

    def with_ids(self, ids: pa.Array) -> "Interactions":
        """`ids` begin with its own. The others become items without events."""
        return replace(self, ids=ids) if len(ids) > len(self.ids) else self

    def with_events(self, events: Events | None) -> "Interactions":
        """`events` must add up to the pairs."""
        arrays: dict[str, Any] = {
            f"event_{name}": getattr(events, name, None) for name in Events._fields
        }
        return replace(self, times=None, **arrays)

    @property
    def unliked_pairs(self) -> np.ndarray:
        return np.empty((0, 2), np.int32) if self.unliked is None else self.unliked

    @property
    def users(self) -> np.ndarray:
        """int32 beside `items`. It is computed each time."""
        return np.repeat(np.arange(len(self.user_ids), dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def counts(self) -> Counts:
        return Counts(
            nodes=len(self.ids),
            users=len(self.user_ids),
            edges=len(self.items),
            unliked=len(self.unliked_pairs),
            weighted=self.weights is not None,
            id_bytes=self.ids.nbytes + self.user_ids.nbytes,
            **self._counts_of_events(),
        )

    def _counts_of_events(self) -> dict[str, Any]:
        if self.times is not None:
            # Only what a service can tell from its record of the dataset, by which it plans jobs.
            return {"events": len(self.items), "baskets": len(self.items)}
        if not (events := self.events) or not len(events.times):
            return {}
        first, last, baskets = events.summary()
        span = {"first_time": first, "last_time": last, "days": last / DAY - first / DAY}
        return {"events": len(events.times), "baskets": baskets, **span}


@dataclass(frozen=True)
class Labels:
    kind: ClassVar[str] = "labels"

    ids: pa.LargeStringArray
    label_ids: pa.LargeStringArray
    pairs: np.ndarray
    """Distinct int32 rows of (node, label)."""

    @property
    def counts(self) -> Counts:
        return Counts(
            nodes=len(self.ids),
            edges=len(self.pairs),
            labels=len(self.label_ids),
            id_bytes=self.ids.nbytes + self.label_ids.nbytes,
        )


@dataclass(frozen=True)
class Vectors:
    kind: ClassVar[str] = "vectors"

    ids: pa.LargeStringArray
    values: np.ndarray
    """Finite float32, with a row for each id."""

    columns: pa.LargeStringArray | None = None
    """The names of a table's numeric columns, which have units of their own. None for a matrix."""

    categories: np.ndarray | None = None
    """int32[ids, categorical columns]: each cell's place in the next two lists, or -1 if empty."""

    category_columns: pa.LargeStringArray | None = None
    category_values: pa.LargeStringArray | None = None
    separators: dict[str, str] | None = None
    """What stands between a cell's tags, by column. Such a column fills several of `categories`."""

    @property
    def counts(self) -> Counts:
        nodes, features = self.values.shape
        names = (self.ids, self.columns, self.category_columns, self.category_values)
        return Counts(
            nodes=nodes,
            features=features,
            categories=len(self.category_values or ()),
            entries=None if self.categories is None else self.values.size + self.categories.size,
            id_bytes=sum(each.nbytes for each in names if each is not None),
        )


@dataclass(frozen=True)
class SparseVectors:
    """Compressed sparse rows. To users, their kind is `vectors` too."""

    kind: ClassVar[str] = "sparse_vectors"

    ids: pa.LargeStringArray
    offsets: np.ndarray
    """int64: the numbers of row r are at `offsets[r]:offsets[r + 1]`."""

    indices: np.ndarray
    """int32, strictly ascending within each row."""

    values: np.ndarray
    """Finite float32 other than 0, beside `indices`."""

    width: int

    def matrix(self) -> Any:
        """The vectors as a SciPy CSR array."""
        return as_csr_array(self.values, self.indices, self.offsets, self.width)

    @property
    def counts(self) -> Counts:
        return Counts(
            nodes=len(self.ids),
            features=self.width,
            entries=len(self.values),
            id_bytes=self.ids.nbytes,
        )


Dataset = Graph | Triples | Interactions | Labels | Vectors | SparseVectors


class _Layout(NamedTuple):
    """Where a kind of dataset is stored. These names are the format, so they never change."""

    dataset_type: type[Dataset]
    files: tuple[str, ...]
    """The files, each named as its attribute. None is a null in the header, and has no file."""

    values: tuple[str, ...] = ()
    """The attributes that the header holds."""


_HEADER = "dataset.json"
_ADDED = ("unliked", "separators", "is_pruned", *(f"event_{name}" for name in Events._fields))
"""Attributes that joined the format later. The header names them only where they hold something."""

_LAYOUTS = {
    "graph": _Layout(
        Graph,
        ("ids.arrow", "offsets.npy", "neighbors.npy", "weights.npy"),
        ("directed", "num_edges", "is_pruned"),
    ),
    "triples": _Layout(
        Triples, ("ids.arrow", "relation_ids.arrow", "triples.npy", "weights.npy"), ("is_pruned",)
    ),
    "interactions": _Layout(
        Interactions,
        (
            "ids.arrow",
            "user_ids.arrow",
            "offsets.npy",
            "items.npy",
            "weights.npy",
            "times.npy",
            "unliked.npy",
            "event_offsets.npy",
            "event_items.npy",
            "event_times.npy",
            "event_weights.npy",
        ),
        ("is_pruned",),
    ),
    "labels": _Layout(Labels, ("ids.arrow", "label_ids.arrow", "pairs.npy")),
    "vectors": _Layout(
        Vectors,
        (
            "ids.arrow",
            "values.npy",
            "columns.arrow",
            "categories.npy",
            "category_columns.arrow",
            "category_values.arrow",
        ),
        ("separators",),
    ),
    "sparse_vectors": _Layout(
        SparseVectors, ("ids.arrow", "offsets.npy", "indices.npy", "values.npy"), ("width",)
    ),
}


def is_pruned(dataset: object) -> bool:
    """Whether links were removed from it or from a base, so that what it lacks is meant to go."""
    return isinstance(dataset, Graph | Triples | Interactions) and bool(dataset.is_pruned)


def as_csr_array(values: np.ndarray, indices: np.ndarray, offsets: np.ndarray, width: int) -> Any:
    from scipy.sparse import csr_array  # slow to import

    # SciPy would otherwise copy the indices to the offsets' wider type.
    offsets = offsets.astype(np.int32) if len(indices) < 2**31 else offsets
    return csr_array((values, indices, offsets), (len(offsets) - 1, width))


def places_among(names: pa.Array | pa.ChunkedArray, others: pa.Array) -> np.ndarray:
    """The index of each name in `others`, or -1."""
    if len(names) and (shards := len(others) // _IDS_A_SHARD) > 3:
        return places_by_shard(names, others, min(shards, MOST_SHARDS))
    return pc.index_in(names, others).fill_null(-1).to_numpy()


def one_array(names: pa.Array | pa.ChunkedArray) -> pa.LargeStringArray:
    """Names in the form that a dataset holds them in."""
    names = names.cast(pa.large_string())
    return names.combine_chunks() if isinstance(names, pa.ChunkedArray) else names


def joined_ids(ids: pa.Array, others: pa.Array) -> pa.Array:
    """`ids`, and then those of `others` that it lacks."""
    return pa.concat_arrays([ids, others.filter(places_among(others, ids) < 0)])


def halved_by_bytes(
    names: pa.Array | pa.ChunkedArray, parts: Iterable[slice], most: int
) -> Iterator[slice]:
    """The ranges in `parts`, each halved until its names take at most `most` bytes."""
    for part in parts:
        middle = (part.start + part.stop) // 2
        if middle == part.start or names[part].nbytes <= most:
            yield part
        else:
            halves = slice(part.start, middle), slice(middle, part.stop)
            yield from halved_by_bytes(names, halves, most)


def array_bytes(dataset: Dataset) -> int:
    """The size of a dataset's files, without their headers."""
    arrays = (getattr(dataset, Path(name).stem) for name in _LAYOUTS[dataset.kind].files)
    return sum(array.nbytes for array in arrays if array is not None)


def save_dataset(dataset: Dataset, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    layout = _LAYOUTS[dataset.kind]
    values: dict[str, Any] = {}
    for path in (folder / name for name in layout.files):
        if (array := getattr(dataset, path.stem)) is None:
            values[path.stem] = None
        elif path.suffix == ".npy":
            save_array(array, path)
        else:
            batch = pa.record_batch({"name": array})
            with pa.ipc.new_file(path, batch.schema) as file:
                file.write_batch(batch)
    values |= {key: getattr(dataset, key) for key in layout.values}
    added = (*_ADDED, "weights") if isinstance(dataset, Triples) else _ADDED
    values = {key: value for key, value in values.items() if value is not None or key not in added}
    header = {"format_version": FORMAT_VERSION, "kind": dataset.kind, "values": values}
    (folder / _HEADER).write_text(json.dumps(header))


def load_dataset(folder: Path) -> Dataset:
    """The dataset in a folder, with its files mapped. Raises InputError for another format."""
    header = json.loads((folder / _HEADER).read_text())
    if (version := header["format_version"]) != FORMAT_VERSION:
        raise InputError(
            f"The dataset is stored in format {version}, and this release reads format "
            f"{FORMAT_VERSION}. Use the release that wrote it, or upload its file again."
        )
    layout, values = _LAYOUTS[header["kind"]], header["values"]
    for path in (folder / name for name in layout.files):
        if path.exists():
            values[path.stem] = _map(path)
    return layout.dataset_type(**values)


def _map(path: Path) -> np.ndarray | pa.Array:
    if path.suffix == ".arrow":
        return pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)["name"]
    # Copy-on-write, because Numba would compile every kernel again for read-only arrays.
    return np.asarray(np.load(path, mmap_mode="c"))


def category_name(value: object) -> str:
    """One spelling for a category's value, whether from text, Parquet or JSON. Empty for None."""
    text = "" if value is None else str(value).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return text[:-2] if _WHOLE_WITH_FRACTION.fullmatch(text) else text
