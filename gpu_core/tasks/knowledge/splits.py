"""The triples that a model is tested on."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gpu_core.data.datasets import Triples, places_among


class Split(NamedTuple):
    triples: np.ndarray
    """In the numbering of the training set."""

    missed: Mapping[str, int] = {}
    """Further triples, with a name that the training set lacks: how many each relation has."""

    @property
    def unknown(self) -> int:
        return sum(self.missed.values())


def translate(other: Triples, training: Triples) -> Split:
    entity = places_among(other.ids, training.ids)
    relation = places_among(other.relation_ids, training.relation_ids)
    heads, relations, tails = other.triples.T
    triples = np.stack([entity[heads], relation[relations], entity[tails]], axis=1)
    known = (triples >= 0).all(axis=1)
    missed, counts = np.unique(relations[~known], return_counts=True)
    names = other.relation_ids.take(missed).to_pylist()
    return Split(triples[known], dict(zip(names, counts.tolist(), strict=True)))


def hold_out(triples: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, Split]:
    """The rest, and up to `count` triples. Every entity and relation keeps one of its own."""
    order = np.random.default_rng(seed).permutation(len(triples))
    spare = np.ones(len(triples), bool)
    for columns in ([0, 2], [1]):
        names = triples[order[:, None], columns]
        last_place = np.full(names.max() + 1, -1)
        np.maximum.at(last_place, names, np.arange(len(names))[:, None])
        spare[last_place[last_place >= 0]] = False
    held = order[np.flatnonzero(spare)[:count]]
    return np.delete(triples, held, axis=0), Split(triples[held])
