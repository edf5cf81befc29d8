"""The links of a dataset in one form: int32 rows of (head, relation, tail).

An edge has the relation 0, and so has a pair of a user (the head) and an item (the tail). A query
is a row of (entity, relation, whether the entity is the tail).
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset, Graph, Interactions, Triples, one_array
from gpu_core.data.events import Events
from gpu_core.data.threads import for_each
from gpu_core.results.artifacts import exported_ids
from gpu_core.results.chunks import chunks
from gpu_core.results.files import Files

Linked = Graph | Triples | Interactions
Touching = Callable[[np.ndarray, np.ndarray], Iterator[np.ndarray]]
"""Gives chunks of the links that start at some heads or end at some tails, perhaps with others."""

HEAD, RELATION, TAIL = range(3)
NO_LINKS = np.empty((0, 3), np.int32)
GRAPH_FILES = ("edge_offsets.npy", "edge_targets.npy", "edge_weights.npy")
TRIPLES_FILE = "triples.npy"
SEEN_FILES = ("seen_offsets.npy", "seen_items.npy")
SEEN_WEIGHTS_FILE = "seen_weights.npy"
"""Empty where all pairs weigh 1. Folders of release 0.2.0 lack it, and the events too."""

_UNLIKED_FILE = "seen_unliked.npy"
_EVENT_FILES = tuple(f"event_{name}.npy" for name in Events._fields)
_INTERACTION_FILES = (*SEEN_FILES, SEEN_WEIGHTS_FILE, _UNLIKED_FILE, *_EVENT_FILES)
_WIDTH = 8


def links_from(heads: Any, relations: Any, tails: Any) -> np.ndarray:
    """Each argument is a column or a single number."""
    links = np.empty((np.broadcast(heads, relations, tails).size, 3), np.int32)
    links[:, HEAD], links[:, RELATION], links[:, TAIL] = heads, relations, tails
    return links


def names_of(dataset: Linked) -> tuple[pa.Array, pa.Array | None, pa.Array]:
    """The lists of names that a link's three numbers refer to."""
    heads = dataset.user_ids if isinstance(dataset, Interactions) else dataset.ids
    return heads, dataset.relation_ids if isinstance(dataset, Triples) else None, dataset.ids


def is_undirected(dataset: Dataset | None) -> bool:
    return isinstance(dataset, Graph) and not dataset.directed


def link_chunks(dataset: Linked) -> Iterator[np.ndarray]:
    """All links in the order in which they are stored. An undirected edge comes both ways."""
    if isinstance(dataset, Triples):
        yield from (dataset.triples[part] for part in chunks(len(dataset.triples), _WIDTH))
        return
    offsets, tails = dataset.offsets, tails_of(dataset)
    for part in chunks(len(tails), _WIDTH):
        first, last = np.searchsorted(offsets, [part.start, part.stop - 1], "right") - 1
        sizes = np.diff(offsets[first : last + 2].clip(part.start, part.stop))
        yield links_from(np.repeat(np.arange(first, last + 1), sizes), 0, tails[part])


def tails_of(dataset: Graph | Interactions) -> np.ndarray:
    return dataset.neighbors if isinstance(dataset, Graph) else dataset.items


class KnownLinks:
    """The true answers to some queries. Lists leave them out, and so do filtered ranks.

    A user's answers include the items that they saw and did not like.
    """

    def __init__(
        self,
        dataset: Dataset | None,
        asked: np.ndarray,
        further: np.ndarray = NO_LINKS,
        any_link: bool = False,
        touching: Touching | None = None,
    ) -> None:
        """`further` links are as true as the dataset's. With `any_link`, the answers are all that
        share a link with a query's entity, in either direction and of any relation. Without
        `touching`, all of the dataset's links may be read.
        """
        touching = touching or partial(_touching, dataset)
        self._parts = [_linked_answers(dataset, asked, further, any_link, touching)]
        if isinstance(dataset, Interactions) and dataset.unliked is not None and not any_link:
            users, items = dataset.unliked.T
            self._parts.append(_Answers.among(users, items, asked[:, 0].astype(users.dtype)))
        self.sizes = np.sum([part.sizes for part in self._parts], axis=0)

    def __iter__(self) -> Iterator[np.ndarray]:
        """The answers to each query."""
        for query in range(len(self.sizes)):
            found = [part.of(query) for part in self._parts]
            yield found[0] if len(found) == 1 else np.union1d(*found)

    def pairs(self, queries: slice | np.ndarray = slice(None)) -> np.ndarray:
        """int64[n, (place among `queries`, answer)]"""
        found = [part.pairs(queries) for part in self._parts]
        if len(found) == 1:
            return found[0]
        places, answers = np.concatenate(found).T
        return np.column_stack(np.divmod(np.unique(places << 32 | answers), 2**32))


class _Answers(NamedTuple):
    """Each query's answers are a stretch of `values`."""

    values: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def among(cls, keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> "_Answers":
        """`keys` ascend."""
        starts = np.searchsorted(keys, wanted)
        return cls(values, starts, np.searchsorted(keys, wanted, "right") - starts)

    def of(self, query: int) -> np.ndarray:
        return self.values[self.starts[query] :][: self.sizes[query]]

    def pairs(self, queries: slice | np.ndarray) -> np.ndarray:
        starts, sizes = self.starts[queries], self.sizes[queries]
        entries = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        return np.column_stack([np.repeat(np.arange(len(sizes)), sizes), self.values[entries]])


def _linked_answers(
    dataset: Dataset | None,
    asked: np.ndarray,
    further: np.ndarray,
    any_link: bool,
    touching: Touching,
) -> _Answers:
    is_forward = is_undirected(dataset) or not (any_link or asked[:, 2].any())
    if isinstance(dataset, Graph | Interactions) and is_forward and not len(further):
        starts = dataset.offsets[asked[:, 0]]
        return _Answers(tails_of(dataset), starts, dataset.offsets[asked[:, 0] + 1] - starts)
    relations = 1 + int(asked[:, 1].max(initial=0))

    def keys_of(entities: np.ndarray, relation: np.ndarray, is_tail: Any) -> np.ndarray:
        keys = (entities.astype(np.int64) * relations + relation) * 2 + is_tail
        return entities if any_link else np.where(relation < relations, keys, -1)

    wanted, keys, answers = keys_of(*asked.T), [], []
    heads, tails = (asked[any_link | (asked[:, 2] == end), 0] for end in (0, 1))
    for links in chain([further], touching(heads, tails)):
        for is_tail, (given, other) in enumerate([(HEAD, TAIL), (TAIL, HEAD)]):
            own = keys_of(links[:, given], links[:, RELATION], is_tail)
            keys.append(own[is_wanted := np.isin(own, wanted)])
            answers.append(links[is_wanted, other])
    order = np.argsort(found := np.concatenate(keys))
    return _Answers.among(found[order], np.concatenate(answers)[order], wanted)


def _touching(
    dataset: Dataset | None, heads: np.ndarray, tails: np.ndarray
) -> Iterator[np.ndarray]:
    for links in link_chunks(dataset) if isinstance(dataset, Linked) else ():
        yield links[np.isin(links[:, HEAD], heads) | np.isin(links[:, TAIL], tails)]


def has_links(dataset: Dataset) -> dict[str, np.ndarray]:
    """Whether each row is in some link, as bool[rows] for each stem of `exported_ids`."""
    linked = {stem: np.zeros(len(ids), bool) for stem, ids in exported_ids(dataset).items()}
    nodes = linked["embeddings"]
    if isinstance(dataset, Triples):
        nodes[dataset.triples[:, HEAD]] = nodes[dataset.triples[:, TAIL]] = True
        linked["relations"][dataset.triples[:, RELATION]] = True
    elif isinstance(dataset, Graph | Interactions):
        np.less(dataset.offsets[:-1], dataset.offsets[1:], out=linked.get("users", nodes))
        if not (is_undirected(dataset) or nodes.all()):
            tails = tails_of(dataset)
            for_each(partial(_mark, nodes), (tails[it] for it in chunks(len(tails), 4 * _WIDTH)))
    else:
        nodes[:] = True  # vectors need no links
    return linked


def _mark(marks: np.ndarray, rows: np.ndarray) -> None:
    marks[rows[~marks.take(rows)]] = True  # writing to all would take the other cores' caches


def link_files(dataset: Dataset | None) -> dict[str, np.ndarray]:
    """The artifacts that let a saved folder answer as the service does."""
    if isinstance(dataset, Graph):
        edges = dataset.offsets, dataset.neighbors, _or_empty(dataset.weights)
        return dict(zip(GRAPH_FILES, edges, strict=True))
    if isinstance(dataset, Interactions):
        pairs = dataset.offsets, dataset.items, _or_empty(dataset.weights), dataset.unliked
        arrays = zip(_INTERACTION_FILES, (*pairs, *(dataset.events or ())), strict=False)
        return {name: array for name, array in arrays if array is not None}
    return {TRIPLES_FILE: dataset.triples} if isinstance(dataset, Triples) else {}


def _or_empty(weights: np.ndarray | None) -> np.ndarray:
    return np.empty(0, np.float32) if weights is None else weights


def omitted_files(optional: Collection[str], outputs: Collection[str]) -> list[str]:
    """What `outputs` leave out. A user's liked items alone would pass for their whole history."""
    wanted = {*outputs, *_INTERACTION_FILES} if set(SEEN_FILES) <= set(outputs) else set(outputs)
    return sorted(set(optional) - wanted)


def stored_links(files: Files, graph: Mapping[str, Any] | None) -> Linked | None:
    """The dataset of `link_files`, if they are all there. `graph` is the manifest's."""

    def ids(stem: str) -> pa.Array:
        return one_array(files.ids(stem))

    def has(*names: str) -> bool:
        return all(name in files for name in names)

    def optional(name: str) -> Any:
        return array if has(name) and len(array := files.array(name)) else None

    if graph and has(*GRAPH_FILES):
        arrays = files.array(GRAPH_FILES[0]), files.array(GRAPH_FILES[1]), optional(GRAPH_FILES[2])
        return Graph(ids("embeddings"), *arrays, graph["directed"], graph["edges"])
    if has(TRIPLES_FILE, "relations.parquet"):
        return Triples(ids("embeddings"), ids("relations"), files.array(TRIPLES_FILE))
    if has(*SEEN_FILES, "users.parquet"):
        offsets, items = map(files.array, SEEN_FILES)
        unliked, weights = optional(_UNLIKED_FILE), optional(SEEN_WEIGHTS_FILE)
        events = Events._make(map(optional, _EVENT_FILES)) if has(*_EVENT_FILES[:3]) else None
        pairs = Interactions(
            ids("embeddings"), ids("users"), offsets, items, weights, unliked=unliked
        )
        return pairs.with_events(events)
    return None
