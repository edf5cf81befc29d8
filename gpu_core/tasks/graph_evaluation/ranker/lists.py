"""The ranker for many sources at once, on all cores: for fitting, evaluation and `topk`."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.devices.cpu.threads import THREADS, in_parallel
from gpu_core.ops.search.searcher import NO_TARGET, Lists
from gpu_core.results.links import HEAD, NO_LINKS, TAIL
from gpu_core.results.ranking import best_first
from gpu_core.tasks.graph_evaluation.ranker import PAIRS_AT_ONCE, most_threads
from gpu_core.tasks.graph_evaluation.ranker.pairs import PairSignals, network_scores
from gpu_core.tasks.graph_evaluation.ranker.score import LinkRanker
from gpu_core.tasks.graph_evaluation.ranker.shortlists import Rules, Targets, shortlist

Result = TypeVar("Result")


class Shortlists(NamedTuple):
    rows: np.ndarray
    """[sources, width], with gaps of `NO_TARGET`."""

    signals: np.ndarray
    """[sources * width, signals]"""

    asked: np.ndarray
    """[links, signals]: those of the links that were asked about."""


def shortlists(
    pairs: PairSignals,
    sources: np.ndarray,
    by_vectors: np.ndarray,
    rules: Rules,
    asked: np.ndarray = NO_LINKS,
) -> Shortlists:
    """The rows of the vectors' lists with as many promising targets again, and all their signals.

    The heads of the links in `asked` ascend, and are among the sources.
    """
    targets = Targets.of(asked[:, HEAD], asked[:, TAIL], sources)
    rows, counts, found = shortlist(pairs.signals.undirected, sources, by_vectors, rules, targets)
    listed = pairs.of(np.repeat(sources, rows.shape[1]), rows.ravel(), counts)
    return Shortlists(rows, listed, pairs.of(asked[:, HEAD], asked[:, TAIL], found))


def in_pieces(
    work: Callable[[slice], Result], graph: Graph, count: int, pairs: int
) -> list[Result]:
    """Call `work` on all cores for ranges of `count` sources, which have so many `pairs` in all."""
    threads = min(THREADS, most_threads(graph.num_edges))
    pieces = max(min(max(-(-pairs // PAIRS_AT_ONCE), threads), count), 1)
    parts = [
        slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)
    ]
    # Each thread takes every so many, since neighbouring sources are alike in their work.
    done = in_parallel(lambda first, _: list(map(work, parts[first::threads])), threads, threads)
    return [done[piece % threads][piece // threads] for piece in range(pieces)]


class ListRanker:
    def __init__(self, ranker: LinkRanker) -> None:
        self._pairs, self._network = PairSignals(ranker.signals), ranker.network
        self._graph = ranker.signals.graph

    def lists(self, sources: np.ndarray, by_vectors: Lists, rules: Rules, k: int) -> Lists:
        """The best `k` of each source's shortlist."""

        def rank(part: slice) -> tuple[np.ndarray, np.ndarray]:
            own = sources[part], by_vectors.rows[part], rules.part(part)
            rows, signals, _ = shortlists(self._pairs, *own)
            scores = network_scores(self._network, signals).reshape(rows.shape)
            scores[rows == NO_TARGET] = -np.inf
            return best_first(rows, scores, k)

        pieces = in_pieces(rank, self._graph, len(sources), 2 * by_vectors.rows.size)
        return Lists(*map(np.concatenate, zip(*pieces, strict=True)))

    def of_links(self, links: np.ndarray) -> np.ndarray:
        """The scores of `LinkRanker.of_links`."""
        order = np.argsort(links[:, HEAD])

        def score(part: slice) -> np.ndarray:
            sources = np.unique((own := links[order[part]])[:, HEAD])
            none = Targets(np.zeros(len(sources) + 1, np.int64), np.empty(0, np.int32))
            rules = Rules(np.empty(0, bool), np.empty(0, np.int8), none)
            found = shortlists(self._pairs, sources, np.empty((len(sources), 0)), rules, own)
            return network_scores(self._network, found.asked)

        scores = np.empty(len(links), np.float32)
        scores[order] = np.concatenate(in_pieces(score, self._graph, len(links), len(links)))
        return scores
