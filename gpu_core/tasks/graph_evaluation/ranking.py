"""Filtered ranking of edges' targets against all nodes, on the host."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu.products import confine_blas
from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.ops.adjacency import Adjacency, find_edge
from gpu_core.ops.search.searcher import NO_TARGET, Lists
from gpu_core.results.links import NO_LINKS, links_from
from gpu_core.results.ranking import best_first
from gpu_core.results.scorer import Scorer
from gpu_core.tasks.graph_evaluation import (
    MAX_RANKED_PRODUCTS,
    RANKING_BLOCK,
    RANKING_THREADS,
)

_COMPARISON_COST = 16  # in multiply-adds
_FEWEST_QUERIES = 256
_SOURCES_AT_ONCE = 2**9
_SOURCES_WORTH_A_THREAD = 16
_FEW_SOURCES, _MANY_NODES = 2**10, 2**18
_TIE = 1e-5  # scores this close differ only by the order in which their products were summed


class Exclusions(NamedTuple):
    """What is no candidate for a source: itself, its known targets, and its own side."""

    training: Adjacency
    dataset: Adjacency
    """Lists keep its other edges, and those of the splits. Only ranks leave them out."""

    splits: Adjacency
    sides: np.ndarray


def affordable(queries: np.ndarray, nodes: int, dim: int) -> np.ndarray:
    """All the links, or a sample that bounds the work. Sorted by source.

    The queries of one source share their products.
    """
    shuffled = queries[np.random.default_rng(0).permutation(len(queries))]
    costs = np.full(len(queries), _COMPARISON_COST)
    costs[np.unique(shuffled[:, 0], return_index=True)[1]] += dim
    count = np.searchsorted(costs.cumsum(), MAX_RANKED_PRODUCTS // nodes, "right")
    chosen = shuffled[: max(int(count), _FEWEST_QUERIES)]
    return chosen[np.argsort(chosen[:, 0])]


def rank_by_scorer(
    queries: np.ndarray, exclusions: Exclusions, scorer: Scorer, depth: int = 0
) -> tuple[np.ndarray, Lists]:
    """The ranks by the vectors, and the `depth` best targets of each distinct source."""
    sources, right = np.unique(queries[:, 0]), scorer.of_links(queries)
    return _rank(sources, queries, right, exclusions, _of_vectors(scorer), depth)


def best_by_scorer(
    sources: np.ndarray, graph: Adjacency, sides: np.ndarray, scorer: Scorer, depth: int
) -> Lists:
    """The vectors' best new targets for each source."""
    exclusions, right = Exclusions(graph, graph, graph, sides), np.empty(0, np.float32)
    return _rank(sources, NO_LINKS, right, exclusions, _of_vectors(scorer), depth)[1]


def rank_by_biases(queries: np.ndarray, exclusions: Exclusions, biases: np.ndarray) -> np.ndarray:
    """Ranks by float32[nodes], which are the same for every source."""
    blocks = _Blocks(lambda _: lambda part: biases[None, part], _SOURCES_AT_ONCE, RANKING_BLOCK)
    return _rank(np.unique(queries[:, 0]), queries, biases[queries[:, 2]], exclusions, blocks)[0]


@kernel
def rank_in_lists(
    queries: np.ndarray, owners: np.ndarray, lists: Lists, exclusions: Exclusions, ranks: np.ndarray
) -> None:
    """Replace the `ranks` by those in the lists that the `owners` name.

    A target that its list lacks comes after all of that list, and no earlier than it did.
    """
    _, dataset, splits, _ = exclusions
    is_rival = np.empty(lists.rows.shape[1], np.bool_)
    for query in range(len(queries)):
        source, target = queries[query, 0], queries[query, 2]
        rows, scores = lists.rows[owners[query]], lists.scores[owners[query]]
        if not query or owners[query] != owners[query - 1]:
            for i, row in enumerate(rows):
                is_rival[i] = (
                    row != NO_TARGET
                    and find_edge(dataset.offsets, dataset.neighbors, source, row) < 0
                    and find_edge(splits.offsets, splits.neighbors, source, row) < 0
                )
        right, is_listed, halves = -np.inf, False, 0
        for i, row in enumerate(rows):
            if row == target:
                right, is_listed = scores[i], True
        margin = _TIE * (1 + abs(right)) if is_listed else 0
        for i in range(len(rows)):
            if is_rival[i]:
                halves += int(scores[i] >= right - margin) + int(scores[i] > right + margin)
        ranks[query] = 1 + halves / 2 if is_listed else max(ranks[query], 1 + halves / 2)


class _Blocks(NamedTuple):
    scores: Callable[[np.ndarray], Callable[[slice], np.ndarray]]
    """Given some sources, what gives their scores for a range of candidates."""

    height: int
    most_width: int
    """The most sources and candidates at once."""


def _of_vectors(scorer: Scorer) -> _Blocks:
    confine_blas()
    scorer.of_links(NO_LINKS)  # each thread would otherwise compute the scales and the biases

    def scores(sources: np.ndarray) -> Callable[[slice], np.ndarray]:
        return partial(scorer.against, scorer.queries(links_from(sources, 0, 0)))

    most_rows = RANKING_BLOCK // scorer.targets.dim
    return _Blocks(scores, min(most_rows, _SOURCES_AT_ONCE), most_rows)


def _rank(
    sources: np.ndarray,
    queries: np.ndarray,
    right: np.ndarray,
    exclusions: Exclusions,
    blocks: _Blocks,
    depth: int = 0,
) -> tuple[np.ndarray, Lists]:
    """`queries` are in the order of the `sources`, and score `right`. Ties take their mean rank."""
    (lows, highs), bounds = ties_with(right), bounds_of(sources, queries)
    nodes = len(exclusions.sides)
    groups, ranges = _division(len(sources), nodes)
    halves, shape = np.zeros((ranges, len(queries)), np.int64), (ranges, len(sources), depth)
    lists = Lists(np.full(shape, NO_TARGET, np.int32), np.full(shape, -np.inf, np.float32))

    def count(thread: int, _: int) -> None:
        group, part = divmod(thread, ranges)
        start, stop = len(sources) * group // groups, len(sources) * (group + 1) // groups
        candidates = range(nodes * part // ranges, nodes * (part + 1) // ranges)
        # Fewer sources get more candidates, since threads would wait for each other's short calls.
        width = min(RANKING_BLOCK // min(blocks.height, stop - start or 1) or 1, blocks.most_width)
        for row in range(start, stop, blocks.height):
            rows = slice(row, min(row + blocks.height, stop))
            some, spans = sources[rows], bounds[row : rows.stop + 1]
            own = Lists(lists.rows[part, rows], lists.scores[part, rows])
            scores = blocks.scores(some)
            for first in candidates[::width]:
                block = scores(slice(first, min(first + width, candidates.stop)))
                _count(block, first, some, spans, exclusions, own, lows, highs, halves[part])

    in_parallel(count, groups * ranges, groups * ranges)
    rows, scores = (np.concatenate(list(each), axis=1) for each in lists)
    return 1 + halves.sum(axis=0) / 2, Lists(*best_first(rows, scores, depth))


def ties_with(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest score that ties with each."""
    margin = np.float32(_TIE) * (1 + np.abs(scores))
    return scores - margin, scores + margin


def bounds_of(sources: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Source i has the queries from `bounds[i]` to `bounds[i + 1]`."""
    return np.append(np.searchsorted(queries[:, 0], sources), len(queries))


def _division(sources: int, nodes: int) -> tuple[int, int]:
    """Into how many groups the threads divide the sources, and into how many ranges the nodes.

    Each group reads all vectors, so the few sources that a large graph can afford stay together.
    """
    threads = min(THREADS, RANKING_THREADS)
    if sources <= _FEW_SOURCES and nodes >= _MANY_NODES:
        return 1, threads
    return max(min(threads, sources // _SOURCES_WORTH_A_THREAD), 1), 1


@kernel
def _count(
    block: np.ndarray,
    first: int,
    sources: np.ndarray,
    bounds: np.ndarray,
    exclusions: Exclusions,
    lists: Lists,
    lows: np.ndarray,
    highs: np.ndarray,
    halves: np.ndarray,
) -> None:
    """Update the `lists`, and add to each query's `halves`.

    `block` has the scores of the candidates from node `first` on: a row for each source, or one for
    all.
    """
    scores, sides = np.empty_like(block[0]), exclusions.sides[first : first + block.shape[1]]
    for row, source in enumerate(sources):
        side, own = exclusions.sides[source], block[row % len(block)]
        for i in range(len(scores)):
            scores[i] = own[i]
        if side:
            for i in range(len(scores)):
                scores[i] = np.float32(-np.inf) if sides[i] == side else scores[i]
        if first <= source < first + len(scores):
            scores[source - first] = -np.inf
        if lists.rows.shape[1]:
            _exclude_targets(exclusions.training, source, first, scores)
            _offer(scores, first, lists.rows[row], lists.scores[row])
        _exclude_targets(exclusions.dataset, source, first, scores)
        _exclude_targets(exclusions.splits, source, first, scores)
        for query in range(bounds[row], bounds[row + 1]):
            halves[query] += halves_among(scores, lows[query], highs[query])


@inlined
def halves_among(scores: np.ndarray, low: float, high: float) -> np.int32:
    """2 for each better score, and 1 for a tie."""
    total = np.int32(0)
    for i in range(len(scores)):
        total = np.int32(total + np.int32(scores[i] >= low) + np.int32(scores[i] > high))
    return total


@inlined
def _offer(scores: np.ndarray, first: int, rows: np.ndarray, best: np.ndarray) -> None:
    """Insert the candidates that belong among the `best`, which descend."""
    worst = best[-1]
    for i in range(len(scores)):
        if scores[i] > worst:
            place = len(best) - 1
            while place and best[place - 1] < scores[i]:
                rows[place], best[place] = rows[place - 1], best[place - 1]
                place -= 1
            rows[place], best[place] = first + i, scores[i]
            worst = best[-1]


@inlined
def _exclude_targets(graph: Adjacency, source: int, first: int, scores: np.ndarray) -> None:
    targets = graph.neighbors[graph.offsets[source] : graph.offsets[source + 1]]
    for edge in range(np.searchsorted(targets, first), len(targets)):
        if targets[edge] >= first + len(scores):
            break
        scores[targets[edge] - first] = -np.inf
