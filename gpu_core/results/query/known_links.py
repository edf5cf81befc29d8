"""The links that a job was trained on."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gpu_core.data.datasets import Dataset, Graph, Triples
from gpu_core.results.query.chunks import chunks
from gpu_core.results.query.ranking import NO_ROWS
from gpu_core.results.query.results import Results

_NO_EDGES = "has no edges, so its vector is random, unless a warm start brought it."

_HEAD, _RELATION, _TAIL = range(3)


def linked_to(dataset: Dataset | None, node: int) -> np.ndarray:
    """In either direction."""
    found = [NO_ROWS]
    if isinstance(dataset, Graph):
        found.append(dataset.neighbors[dataset.offsets[node] : dataset.offsets[node + 1]])
        for part in chunks(len(dataset.neighbors), 1) if dataset.directed else ():
            edges = part.start + np.flatnonzero(dataset.neighbors[part] == node)
            found.append(np.searchsorted(dataset.offsets, edges, "right") - 1)
    elif isinstance(dataset, Triples):
        found += [each[:, [_HEAD, _TAIL]].ravel() for each in _touching(dataset, [node])]
    return np.concatenate(found)


def no_edges_warnings(results: Results, nodes: Mapping[str, int]) -> dict[str, str]:
    """By id, for those of the ids and their rows that have no edge."""
    if results.has_features or not isinstance(dataset := results.dataset, Graph):
        return {}
    rows = np.fromiter(nodes.values(), np.int64)
    rows = rows[dataset.offsets[rows] == dataset.offsets[rows + 1]]
    for part in chunks(len(dataset.neighbors), 8) if dataset.directed else ():
        if not len(rows):
            break
        rows = rows[~np.isin(rows, dataset.neighbors[part])]
    alone = set(rows.tolist())
    return {id_: f"The node {id_!r} {_NO_EDGES}" for id_, row in nodes.items() if row in alone}


def known_answers(dataset: Dataset | None, asked: np.ndarray) -> list[np.ndarray]:
    """For each row of (entity, relation, whether the head is asked for)."""
    if isinstance(dataset, Graph):
        offsets = dataset.offsets
        return [dataset.neighbors[offsets[node] : offsets[node + 1]] for node in asked[:, 0]]
    if not isinstance(dataset, Triples):
        return [NO_ROWS] * len(asked)
    distinct, places = np.unique(asked, axis=0, return_inverse=True)
    found: list[list[np.ndarray]] = [[] for _ in distinct]
    for triples in _touching(dataset, distinct[:, 0].tolist()):
        for (entity, relation, backwards), answers in zip(distinct, found, strict=True):
            given, wanted = (_TAIL, _HEAD) if backwards else (_HEAD, _TAIL)
            matching = (triples[:, given] == entity) & (triples[:, _RELATION] == relation)
            answers.append(triples[matching, wanted])
    joined = [np.concatenate(answers) for answers in found]
    return [joined[place] for place in places.ravel()]


def _touching(dataset: Triples, entities: Sequence[int]) -> Iterator[np.ndarray]:
    for part in chunks(len(dataset.triples), 8):
        triples = dataset.triples[part]
        yield triples[np.isin(triples[:, _HEAD], entities) | np.isin(triples[:, _TAIL], entities)]


def pairs_of(offsets: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """int64[n, (place in `rows`, column)], of some of a matrix's compressed sparse rows."""
    starts, sizes = offsets[rows], offsets[rows + 1] - offsets[rows]
    entries = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
    return np.column_stack([np.repeat(np.arange(len(rows)), sizes), columns[entries]])
