"""Fitting the ranker's network, on edges that were hidden from a probe's vectors and graph.

A hidden edge competes with its source's shortlist in a sampled softmax, which gives the order of
a list. A logistic loss against random targets makes the scores of different sources comparable.
"""

from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.threads import kernel
from gpu_core.ops.adjacency import adjacency_of
from gpu_core.ops.search.searcher import NO_TARGET
from gpu_core.results.links import HEAD, TAIL, links_from
from gpu_core.tasks.graph_evaluation.ranker import FITTED_SOURCES, shortlist_depth
from gpu_core.tasks.graph_evaluation.ranker.lists import Shortlists, in_pieces, shortlists
from gpu_core.tasks.graph_evaluation.ranker.network import UNITS
from gpu_core.tasks.graph_evaluation.ranker.pairs import PairSignals, forward
from gpu_core.tasks.graph_evaluation.ranker.paths import degrees_of
from gpu_core.tasks.graph_evaluation.ranker.score import Signals
from gpu_core.tasks.graph_evaluation.ranker.shortlists import Rules
from gpu_core.tasks.graph_evaluation.ranking import best_by_scorer

_BATCH, _RATE, _DECAY = 64, 0.06, 0.05
_FEWEST_STEPS, _MOST_STEPS = 25, 120
_ENOUGH_EDGES = 1200  # for fewer sources to do
_EDGES_A_STEP = 4  # more steps would learn a small graph's hidden edges by heart
_RIVALS, _STRANGERS = 24, 8  # for each hidden edge of a batch: shortlisted, and random targets
_STRANGERS_OF_A_SOURCE = 32
_LOGISTIC_WEIGHT = 0.3
_SAMPLED_EVERY = 7  # of the pairs, for the signals' means and deviations
_UNLISTED_WEIGHT = 0.05  # of pairs that no shortlist has, so that the top of a list counts most


class Examples(NamedTuple):
    """Each array but `hidden` has a row for each source."""

    hidden: np.ndarray
    """[hidden edges, signals]"""

    owners: np.ndarray
    """The row of each hidden edge's source."""

    shares: np.ndarray
    """Each hidden edge is drawn in proportion to this."""

    others: np.ndarray
    """[sources, targets, signals]: the shortlist, and then the random targets."""

    softmax_weights: np.ndarray
    """[sources, targets]: the pairs that each stands for, and 0 for a true edge or a gap."""

    logistic_weights: np.ndarray

    def joined(self, other: "Examples") -> "Examples":
        shifted = other._replace(owners=len(self.others) + other.owners)
        return Examples(*map(np.concatenate, zip(self, shifted, strict=True)))


def examples_of(signals: Signals, hidden: np.ndarray, random: np.random.Generator) -> Examples:
    """`hidden` are the links that the graph of `signals` and its vectors have not seen."""
    graph, sides = signals.graph, signals.scorer.sides
    assert sides is not None
    links = hidden if graph.directed else np.concatenate([hidden, hidden[:, ::-1]])
    heads = np.unique(links[:, HEAD])
    count = np.clip(_ENOUGH_EDGES * len(heads) // len(links), FITTED_SOURCES // 2, FITTED_SOURCES)
    sources = np.sort(random.permutation(heads)[:count])
    links = links[np.isin(links[:, HEAD], sources)]
    strangers, pools = _random_targets(sides, sources, random)
    random_links = links_from(np.repeat(sources, strangers.shape[1]), 0, strangers.ravel())
    rows, listed, asked = _signals(signals, sides, sources, np.concatenate([links, random_links]))

    width = rows.shape[1]
    of_strangers = asked[len(links) :].reshape(*strangers.shape, -1)
    others = np.hstack([listed.reshape(*rows.shape, -1), of_strangers])
    owners, targets = np.searchsorted(sources, links[:, HEAD]), np.hstack([rows, strangers])
    keys = np.arange(len(sources))[:, None] << 32 | targets.clip(0)
    known = Rules.for_new_links(signals, sides, sources).known
    known_keys = np.repeat(np.arange(len(sources)), np.diff(known.bounds)) << 32 | known.nodes
    true_keys = np.sort(np.concatenate([owners << 32 | links[:, TAIL], known_keys]))
    is_false = true_keys[np.searchsorted(true_keys[:-1], keys)] != keys
    is_false &= (targets != NO_TARGET) & (targets != sources[:, None])

    softmax, logistic = is_false.astype(np.float32), is_false.astype(np.float32)
    is_unlisted = (strangers[:, :, None] != rows[:, None]).all(axis=2)
    softmax[:, :width] *= width / _RIVALS
    softmax[:, width:] *= is_unlisted * (_UNLISTED_WEIGHT * pools[:, None] / _STRANGERS)
    shares = np.where((rows[owners] == links[:, TAIL, None]).any(axis=1), 1, _UNLISTED_WEIGHT)
    # Sources are drawn by their edges, but a random pair is as likely to start at any node.
    evening = 1 / degrees_of(signals.undirected, sources)
    logistic[:, :width] = 0
    logistic *= evening[:, None] / np.average(evening[owners], weights=shares) / _STRANGERS
    return Examples(asked[: len(links)], owners, shares, others, softmax, logistic)


def _random_targets(
    sides: np.ndarray, sources: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Some targets for each source, and the number of nodes that they were drawn from."""
    targets = np.empty((len(sources), _STRANGERS_OF_A_SOURCE), np.int32)
    pools = np.empty(len(sources))
    for side in np.unique(sides[sources]):
        here, pool = sides[sources] == side, np.flatnonzero(sides == -side)
        targets[here], pools[here] = random.choice(pool, targets[here].shape), len(pool)
    return targets, pools


def _signals(
    signals: Signals, sides: np.ndarray, sources: np.ndarray, links: np.ndarray
) -> Shortlists:
    """The shortlists of the ascending `sources`, and the signals of `links` in any order."""
    depth, order = shortlist_depth(1), np.argsort(links[:, HEAD], kind="stable")
    by_vectors = best_by_scorer(sources, adjacency_of(signals.graph), sides, signals.scorer, depth)
    rules, pairs = Rules.for_new_links(signals, sides, sources), PairSignals(signals)
    bounds = np.append(np.searchsorted(links[order, HEAD], sources), len(links))

    def piece(part: slice) -> Shortlists:
        asked = links[order[bounds[part.start] : bounds[part.stop]]]
        return shortlists(pairs, sources[part], by_vectors.rows[part], rules.part(part), asked)

    pieces = in_pieces(piece, signals.graph, len(sources), 2 * by_vectors.rows.size + len(links))
    rows, listed, asked = map(np.vstack, zip(*pieces, strict=True))
    return Shortlists(rows, listed, asked[np.argsort(order)])


def fit_layers(
    examples: Examples, ignored: list[int], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The `hidden` and `output` of a `Network`, by AdamW. Some signals may be `ignored`."""
    means, scales = _standardizing(examples)
    scales[ignored], count = 0, len(scales)
    parameters = random.standard_normal((count + 1, UNITS), np.float32)
    parameters[:-1] *= count**-0.5
    parameters[-1] *= UNITS**-0.5
    pairs = np.vstack([examples.others.reshape(-1, count), examples.hidden])
    pairs -= means
    pairs *= scales
    steps = min(max(len(examples.owners) // _EDGES_A_STEP, _FEWEST_STEPS), _MOST_STEPS)
    _descend(parameters, pairs, *_batches(examples, steps, random))
    hidden = parameters[:-1].T * scales
    hidden[:, 0] -= (hidden * means).sum(axis=1)
    return hidden, parameters[-1]


def _standardizing(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The signals' means and scales. They keep the first signal, and drop other constant ones."""
    rivals = np.flatnonzero(examples.softmax_weights)[::_SAMPLED_EVERY]
    signals = examples.others.reshape(examples.softmax_weights.size, -1)[rivals]
    signals = np.vstack([signals, examples.hidden[::_SAMPLED_EVERY]]).T.astype(np.float64, "C")
    means, deviations = signals.mean(axis=1), signals.std(axis=1)
    scales = (deviations > 1e-4) / np.maximum(deviations, 1e-4)
    means[0], scales[0] = 0, 1
    return means.astype(np.float32), scales.astype(np.float32)


def _batches(examples: Examples, steps: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """[steps, contests, pairs of a contest] each: the pairs' places, and their two weights.

    A contest's first pair is a hidden edge. Those are placed after all the `others`.
    """
    shares = examples.shares / examples.shares.sum()
    edges = random.choice(len(examples.owners), (steps, _BATCH, 1), p=shares)
    width = examples.others.shape[1]
    listed = width - _STRANGERS_OF_A_SOURCE
    places = np.empty((steps, _BATCH, 1 + _RIVALS + _STRANGERS), np.int32)
    rivals, strangers = places[..., 1:-_STRANGERS], places[..., -_STRANGERS:]
    rivals[:] = random.integers(0, listed, rivals.shape, np.uint8)
    strangers[:] = random.integers(listed, width, strangers.shape, np.uint8)
    places += (examples.owners[edges] * width).astype(np.int32)
    places[..., :1] = examples.softmax_weights.size + edges
    ones = np.ones(len(examples.owners), np.float32)
    weights = (examples.softmax_weights, examples.logistic_weights)
    return places, *(np.append(each, ones).take(places) for each in weights)


@kernel
def _descend(
    parameters: np.ndarray,
    signals: np.ndarray,
    places: np.ndarray,
    softmax_weights: np.ndarray,
    logistic_weights: np.ndarray,
) -> None:
    """All steps of AdamW in one call, which leaves the interpreter to the job's own training."""
    means, squares = np.zeros_like(parameters), np.zeros_like(parameters)
    for step in range(len(places)):
        batch = places[step], softmax_weights[step], logistic_weights[step]
        gradient, rate = gradient_of(parameters, signals, *batch), _RATE * (1 - step / len(places))
        of_means, of_squares = 1 - 0.9 ** (step + 1), 1 - 0.99 ** (step + 1)
        for at in np.ndindex(parameters.shape):
            means[at] += 0.1 * (gradient[at] - means[at])
            squares[at] += 0.01 * (gradient[at] ** 2 - squares[at])
            direction = means[at] / of_means / (np.sqrt(squares[at] / of_squares) + 1e-8)
            parameters[at] -= rate * (direction + _DECAY * parameters[at])


@kernel
def gradient_of(
    parameters: np.ndarray,
    signals: np.ndarray,
    places: np.ndarray,
    softmax_weights: np.ndarray,
    logistic_weights: np.ndarray,
) -> np.ndarray:
    """The gradient of the contests' summed losses.

    `parameters` has the units' weights for each signal, and then their weights in the output. The
    last three arguments are [contests, pairs of a contest].
    """
    weights, output, gradient = parameters[:-1], parameters[-1], np.zeros_like(parameters)
    sums = gradient[:-1]  # the signals of the pairs that switch each unit on, times the slope
    units = np.empty((places.shape[1], UNITS), np.float32)
    scores, odds = np.empty((2, places.shape[1]), np.float32)
    one, logistic_weight = np.float32(1), np.float32(_LOGISTIC_WEIGHT)
    for contest, pairs in enumerate(places):
        for i, pair in enumerate(pairs):
            simd.prefetch(signals, places[min(contest + 1, len(places) - 1), i], 0, False)
            scores[i] = forward(weights, output, signals[pair], units, i)
            lead = min(scores[i] - scores[0], np.float32(60))
            odds[i] = softmax_weights[contest, i] * np.exp(lead)
        total = odds.sum()
        for i, pair in enumerate(pairs):
            slope = odds[i] / total - (one + logistic_weight if i == 0 else np.float32(0))
            if logistic_weights[contest, i]:
                slope += logistic_weight * logistic_weights[contest, i] / (one + np.exp(-scores[i]))
            for unit in range(UNITS):
                units[i, unit] = slope if units[i, unit] > 0 else np.float32(0)
            slopes = simd.load(units, i, 0, simd.zeros(UNITS))
            for signal in range(len(sums)):
                earlier = simd.load(sums, signal, 0, slopes)
                own = simd.multiply_add(signals[pair, signal], slopes, earlier)
                simd.store(sums, signal, 0, own)
    for signal, unit in np.ndindex(sums.shape):
        gradient[-1, unit] += weights[signal, unit] * sums[signal, unit]
        sums[signal, unit] *= output[unit]
    return gradient
