"""Small knowledge graphs."""

import numpy as np

from gpu_core.data.readers.build import build_triples
from tests.gpu_core.graphs import names


def triples_of(rows, entities=None, relations=None):
    heads, links, tails = np.array(rows, np.int32).T.copy()
    entities = entities or int(max(heads.max(), tails.max())) + 1
    return build_triples(
        names(entities), names(relations or int(links.max()) + 1), heads, links, tails
    )


def random_triples(entities, relations, count, seed=0):
    rows = np.random.default_rng(seed).integers([entities, relations, entities], size=(count, 3))
    return triples_of(rows, entities, relations)


def towns(count=12, size=6):
    """Relation k links everyone in a town to everyone k + 1 towns further on."""
    people = np.arange(count * size)
    gap = people // size - people[:, None] // size
    heads, tails = np.nonzero((gap == 1) | (gap == 2))
    return triples_of(np.stack([heads, gap[heads, tails] - 1, tails], axis=1))


def contradicting(train):
    """Triples that training can only push down, since they say the opposite of what it sees."""
    some = train.triples[::7]
    return triples_of(np.stack([some[:, 0], some[:, 1], some[:, 0]], axis=1), len(train.ids))
