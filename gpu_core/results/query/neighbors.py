"""The nodes nearest to a node: by cosine, or in a layout by distance."""

import numpy as np

from gpu_core.results.query.chunks import chunks
from gpu_core.results.query.known_links import NO_EDGES, linked_to, without_edges
from gpu_core.results.query.ranking import NO_ROWS, Best
from gpu_core.results.query.results import Results
from gpu_core.results.query.schemas import Candidate, NeighborsRequest

_SCORES_WIDTH = 16
"""A product copies no vectors, so its chunks can be long."""


def neighbors(results: Results, request: NeighborsRequest) -> list[Candidate]:
    return list(results.ids.candidates(nearest(results, request)))


def warning_about(results: Results, id_: str) -> str | None:
    is_alone = without_edges(results.dataset, [results.ids.row(id_)])
    return f"The node {id_!r} {NO_EDGES}" if is_alone else None


def nearest(results: Results, request: NeighborsRequest) -> Best:
    node, vectors = results.ids.row(request.id), results.vectors
    linked = linked_to(results.dataset, node) if request.exclude_linked else NO_ROWS
    best = Best(request.k, np.append(linked, node))
    for part in chunks(len(vectors), vectors.shape[1] if results.is_layout else _SCORES_WIDTH):
        if results.is_layout:
            gaps = vectors[node] - vectors[part]
            scores = -np.sqrt(np.vecdot(gaps, gaps))
        else:
            scores = vectors[part] @ (vectors[node] * results.inverse_lengths[node])
            scores *= results.inverse_lengths[part]
        if request.prefix:
            scores[~results.ids.starting_with(request.prefix, part)] = -np.inf
        best.offer(part, scores)
    return best
