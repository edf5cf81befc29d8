"""The links that a job was trained on."""

from collections.abc import Sequence

import numpy as np

from gpu_core.data.datasets import Dataset, Graph, Triples
from gpu_core.results.query.chunks import chunks
from gpu_core.results.query.ranking import NO_ROWS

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
        found.append(_touching(dataset, [node])[:, [_HEAD, _TAIL]].ravel())
    return np.concatenate(found)


def known_answers(dataset: Triples, asked: np.ndarray) -> list[np.ndarray]:
    """For each row of (entity, relation, whether the head is asked for)."""
    triples = _touching(dataset, asked[:, 0].tolist())
    answers = []
    for entity, relation, backwards in asked:
        given, wanted = (_TAIL, _HEAD) if backwards else (_HEAD, _TAIL)
        matching = (triples[:, given] == entity) & (triples[:, _RELATION] == relation)
        answers.append(triples[matching, wanted])
    return answers


def _touching(dataset: Triples, entities: Sequence[int]) -> np.ndarray:
    found = []
    for part in chunks(len(dataset.triples), 8):
        triples = dataset.triples[part]
        ends = np.isin(triples[:, _HEAD], entities) | np.isin(triples[:, _TAIL], entities)
        found.append(triples[ends])
    return np.concatenate(found)
