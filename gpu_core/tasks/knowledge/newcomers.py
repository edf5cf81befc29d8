"""A knowledge-graph model's warm start: a new entity begins where its triples predict it."""

import numpy as np

from gpu_core.engine.tables import Tables
from gpu_core.results.warm_start import MOST_HOPS, Match
from gpu_core.tasks.knowledge.cpu.rows import add_rows
from gpu_core.tasks.knowledge.model import Comparison
from gpu_core.tasks.knowledge.ranking import both_ways, with_inverses
from gpu_core.tasks.knowledge.recipe import Recipe

_MEASURED_ENTITIES = 1000


def start(
    entities: Match,
    relations: Match,
    triples: np.ndarray,
    recipe: Recipe,
    tables: Tables,
) -> None:
    entities.copy("embeddings", tables["entity"])
    relations.copy("relations", tables["relation"])
    if recipe.reciprocal:
        relations.copy("relations", tables["relation"], "inverse_vector", recipe.relations)
    placed, usable = entities.known.copy(), relations.known[triples[:, 1]]
    for _ in range(MOST_HOPS):
        crossing = triples[usable & (placed[triples[:, 0]] != placed[triples[:, 2]])]
        if not len(crossing):
            break
        samples = both_ways(crossing, recipe.relations)
        _place(samples[placed[samples[:, 0]]], np.flatnonzero(entities.known), recipe, tables)
        placed[crossing[:, [0, 2]]] = True


def _place(samples: np.ndarray, old: np.ndarray, recipe: Recipe, tables: Tables) -> None:
    """Give each target the mean of the queries that it answers."""
    table, links = tables["entity"], with_inverses(tables["relation"], recipe)
    values = table.columns["values"]
    new, counts = np.unique(samples[:, 2], return_counts=True)
    values[table.rows(new)] = 0
    for part in table.chunks(len(samples)):
        sources, relations, targets = samples[part].T
        queries = recipe.model.queries(table.vectors(sources), links[relations])
        add_rows(values, np.asarray(table.rows(targets), np.int64), queries)
    measured = table.vectors(old[:: -(-len(old) // _MEASURED_ENTITIES)])
    usual_length = np.median(np.linalg.norm(measured, axis=1))
    for part in table.chunks(len(new)):
        rows, divisors = table.rows(new[part]), counts[part]
        if recipe.comparison is Comparison.DOT:  # where a query tells a direction, but no length
            divisors = np.linalg.norm(values[rows], axis=1) / usual_length + 1e-30
        values[rows] /= divisors[:, None]
