"""The nodes nearest to a node: by cosine, or in a layout by distance."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from gpu_core.results.query.chunks import gathered
from gpu_core.results.query.known_links import linked_to, no_edges_warnings
from gpu_core.results.query.ranking import NO_ROWS, Best
from gpu_core.results.query.results import Results
from gpu_core.results.query.scan import QUERIES_AT_ONCE, Scan
from gpu_core.results.query.schemas import (
    Candidate,
    NeighborList,
    NeighborListsRequest,
    NeighborOptions,
    NeighborsRequest,
    NodeQuery,
)

_SCORES_WIDTH = 16
"""A product copies no vectors, so its chunks can be long."""


def neighbors(results: Results, request: NeighborsRequest) -> list[Candidate]:
    return list(results.ids.candidates(nearest(results, request)))


def neighbor_lists(results: Results, request: NeighborListsRequest) -> list[NeighborList]:
    return [
        each.model_copy(update={"items": list(results.ids.candidates(best))})
        for each, best in rank_neighbors(results, request)
    ]


def warning_about(results: Results, id_: str) -> str | None:
    return no_edges_warnings(results, {id_: results.ids.row(id_)}).get(id_)


def nearest(results: Results, request: NeighborsRequest) -> Best:
    return _nearest(results, [results.ids.row(request.id)], request)[0]


def rank_neighbors(
    results: Results, request: NeighborListsRequest
) -> list[tuple[NeighborList, Best]]:
    """Each list without its `items`, and the rows of those."""
    rows, unknown = results.ids.look_up(request.ids)
    found = dict(zip(rows, _nearest(results, rows.values(), request), strict=True))
    warnings, nothing = no_edges_warnings(results, rows), Best(request.k)
    return [
        (
            NeighborList(
                query=NodeQuery(id=id_), error=unknown.get(id_), warning=warnings.get(id_)
            ),
            found.get(id_, nothing),
        )
        for id_ in request.ids
    ]


def _nearest(results: Results, nodes: Iterable[int], options: NeighborOptions) -> list[Best]:
    def with_excluded(node: int) -> tuple[int, np.ndarray]:
        linked = linked_to(results.dataset, node) if options.exclude_linked else NO_ROWS
        return node, np.append(linked, node)

    scan, rankings = Scan(results.ids, options.k, options.prefix), []
    scores_of = _minus_distances if results.is_layout else _cosines
    # Hubs make shorter batches, whose lists of links still fit in memory.
    for batch in gathered(map(with_excluded, nodes), lambda it: it[1].nbytes, QUERIES_AT_ONCE):
        rows, excluded = zip(*batch, strict=True)
        width = len(rows) * (results.vectors.shape[1] if results.is_layout else 1) + _SCORES_WIDTH
        rankings += scan.best(partial(scores_of, results, np.array(rows)), excluded, width)
    return rankings


def _cosines(results: Results, nodes: np.ndarray, part: slice) -> np.ndarray:
    vectors, inverse_lengths = results.vectors, results.inverse_lengths
    scores = (vectors[nodes] * inverse_lengths[nodes, None]) @ vectors[part].T
    scores *= inverse_lengths[part]
    return scores


def _minus_distances(results: Results, nodes: np.ndarray, part: slice) -> np.ndarray:
    gaps = results.vectors[nodes, None] - results.vectors[part]
    return -np.sqrt(np.vecdot(gaps, gaps))
