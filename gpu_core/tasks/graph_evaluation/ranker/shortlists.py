"""Counting many sources' paths, and putting their most promising targets on shortlists.

The kernel counts what `paths.py` describes, in a hash table of a fixed size.
"""

import threading
from typing import NamedTuple

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.devices.cpu.threads import inlined, kernel, read_only
from gpu_core.ops.adjacency import Adjacency, adjacency_of
from gpu_core.ops.search.searcher import NO_TARGET
from gpu_core.tasks.graph_evaluation.ranker import MOST_ARCS
from gpu_core.tasks.graph_evaluation.ranker.paths import (
    ALLOCATION,
    COMMON,
    COUNTS,
    DIRECT,
    THREE_STEPS,
    THREE_STEPS_PROMISE,
    arcs_of,
    degrees_of,
)
from gpu_core.tasks.graph_evaluation.ranker.score import Signals

_SLOT_BITS = (3 * MOST_ARCS).bit_length() + 1
_GOLDEN_RATIO = 2654435761  # of 2**32
_NOT_CHOSEN = -1

_threads = threading.local()


class Targets(NamedTuple):
    """Some targets for each source. Those of source i are `nodes[bounds[i]:bounds[i + 1]]`."""

    bounds: np.ndarray
    nodes: np.ndarray

    @classmethod
    def of(cls, owners: np.ndarray, nodes: np.ndarray, sources: np.ndarray) -> "Targets":
        """Each node belongs to the source that its owner names. Both lists ascend."""
        bounds = np.append(np.searchsorted(owners, sources), len(owners))
        return cls(bounds, nodes.astype(np.int32))

    def part(self, sources: slice) -> "Targets":
        bounds = self.bounds[sources.start : sources.stop + 1]
        return Targets(bounds - bounds[0], self.nodes[bounds[0] : bounds[-1]])


class Rules(NamedTuple):
    """What may be put on the sources' shortlists."""

    allowed: np.ndarray
    """bool[nodes]"""

    sides: np.ndarray
    known: Targets
    """Left out."""

    @classmethod
    def for_new_links(cls, signals: Signals, sides: np.ndarray, sources: np.ndarray) -> "Rules":
        degrees = degrees_of(signals.graph, sources)
        known = signals.graph.neighbors[arcs_of(signals.graph, sources, degrees)]
        return cls(np.ones(len(sides), bool), sides, Targets(np.append(0, degrees.cumsum()), known))

    def part(self, sources: slice) -> "Rules":
        return self._replace(known=self.known.part(sources))


def shortlist(
    undirected: Graph, sources: np.ndarray, by_vectors: np.ndarray, rules: Rules, asked: Targets
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row of `by_vectors` with as many promising targets again, or gaps of `NO_TARGET`.

    Also returns float32[targets, COUNTS] for all of those, and for the `asked` ones.
    """
    graph, depth = Adjacency._make(map(read_only, adjacency_of(undirected))), by_vectors.shape[1]
    rows = np.full((len(sources), 2 * depth), NO_TARGET, np.int32)
    rows[:, :depth] = by_vectors
    counts, found = (np.zeros((it.size, COUNTS), np.float32) for it in (rows, asked.nodes))
    rules, sources = rules._replace(sides=read_only(rules.sides)), sources.astype(np.int32)
    _count_paths(graph, _empty_table(graph), sources, asked, found, rules, rows, counts)
    return rows, counts, found


class _Reached(NamedTuple):
    """The nodes that one source has reached, each at a place from 1 on."""

    places: np.ndarray
    """The hash table. 0 is an empty slot."""

    multiplier: int
    """Of the hash. That of a small graph makes a node's number its slot, which suits the cache."""

    slots: np.ndarray
    nodes: np.ndarray
    """Place 0 has the node that is being sought, so that an empty slot ends the search too."""

    counts: np.ndarray
    """Zero for all places that are not in use."""

    keys: np.ndarray
    """Distinct numbers in the order of preference, or `_NOT_CHOSEN`."""

    costs: np.ndarray
    spare: np.ndarray


def _empty_table(graph: Adjacency) -> _Reached:
    """This thread's own, which the kernel leaves empty again."""
    if not hasattr(_threads, "reached"):
        room = 3 * MOST_ARCS + 2
        _threads.reached = _Reached(
            places=np.zeros(2**_SLOT_BITS, np.uint32),
            multiplier=_GOLDEN_RATIO,
            slots=np.empty(room, np.uint32),
            nodes=np.empty(room, np.int32),
            counts=np.zeros((room, COUNTS)),
            keys=np.empty(room, np.int64),
            costs=np.empty(room, np.int64),
            spare=np.empty(room, np.uint32),
        )
    if len(graph.offsets) > 2**_SLOT_BITS:
        return _threads.reached
    return _threads.reached._replace(multiplier=2 ** (32 - _SLOT_BITS))


@kernel
def _count_paths(
    graph: Adjacency,
    reached: _Reached,
    sources: np.ndarray,
    asked: Targets,
    found: np.ndarray,
    rules: Rules,
    rows: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill the second half of each source's `rows`, their `counts`, and `found` for `asked`."""
    width = rows.shape[1]
    for index, source in enumerate(sources):
        end = _first_step(graph, source, reached)
        for shares in (DIRECT, ALLOCATION):
            end = _step(graph, source, reached, end, shares)
        for pair in range(asked.bounds[index], asked.bounds[index + 1]):
            _copy_counts(reached, asked.nodes[pair], found, pair)
        if width:
            known = rules.known.nodes[rules.known.bounds[index] : rules.known.bounds[index + 1]]
            _shortlist(reached, end, source, rules, known, rows[index])
        for column in range(width):
            _copy_counts(reached, rows[index, column], counts, index * width + column)
        for place in range(1, end):
            reached.places[reached.slots[place]] = 0
            for column in range(COUNTS):
                reached.counts[place, column] = 0


@inlined
def _slot_of(reached: _Reached, node: int) -> int:
    """Where the node is in the hash table, or would be put."""
    slot = ((node * reached.multiplier) & (2**32 - 1)) >> (32 - _SLOT_BITS)
    reached.nodes[0] = node
    while reached.nodes[reached.places[slot]] != node:
        slot = (slot + 1) & (2**_SLOT_BITS - 1)
    return slot


@inlined
def _place_for(reached: _Reached, node: int, end: int) -> np.uint32:
    """The node's place. A new node gets `end`, without a branch that could not be predicted."""
    slot = _slot_of(reached, node)
    place = np.uint32(reached.places[slot] + end * (reached.places[slot] == 0))
    reached.places[slot], reached.slots[end], reached.nodes[end] = place, slot, node
    return place


@inlined
def _copy_counts(reached: _Reached, node: int, counts: np.ndarray, row: int) -> None:
    place = reached.places[_slot_of(reached, node)]
    for column in range(COUNTS):
        counts[row, column] = reached.counts[place, column]


@inlined
def _key(value: float, node: int) -> np.int64:
    """Of equal values, the earlier node has the higher key."""
    return np.int64(np.float32(value).view(np.int32)) << 31 | (2**31 - 1 - node)


@inlined
def _first_step(graph: Adjacency, source: int, reached: _Reached) -> np.int64:
    """Returns the end of the places in use, as `_step` does."""
    start, stop, end, total = graph.offsets[source], graph.offsets[source + 1], np.int64(1), 0.0
    for edge in range(start, stop, max(-((start - stop) // MOST_ARCS), 1)):
        place = _place_for(reached, graph.neighbors[edge], end)
        reached.counts[place, DIRECT] = graph.weights[edge] if len(graph.weights) else 1
        end, total = end + 1, total + reached.counts[place, DIRECT]
    for place in range(1, end):
        reached.counts[place, DIRECT] *= (end - 1) / total
    return end


@inlined
def _step(graph: Adjacency, source: int, reached: _Reached, end: int, shares: int) -> int:
    """Pass on the counts in the column `shares`."""
    counts, keys, costs = reached.counts, reached.keys, reached.costs
    for place in range(1, end):
        node, share = reached.nodes[place], counts[place, shares]
        costs[place] = graph.offsets[node + 1] - graph.offsets[node]
        is_candidate = share > 0 and node != source
        keys[place] = _key(share / costs[place], node) if is_candidate else _NOT_CHOSEN
    least = _least_key(reached, end, np.int64(MOST_ARCS))
    for place in range(1, end):
        if keys[place] < least:
            continue
        start = graph.offsets[reached.nodes[place]]
        targets, weights = graph.neighbors[start:][: costs[place]], graph.weights[start:]
        strength = np.float64(0 if len(weights) else len(targets))
        for edge in range(len(targets) if len(weights) else 0):
            strength += weights[edge]
        share = (
            counts[place, shares] * (1 if shares == DIRECT else np.sqrt(len(targets))) / strength
        )
        for edge in range(len(targets)):
            target = _place_for(reached, targets[edge], end)
            end += target == end
            carried = share * weights[edge] if len(weights) else share
            if shares == DIRECT:
                counts[target, COMMON] += 1
                counts[target, ALLOCATION] += carried
            else:
                counts[target, THREE_STEPS] += carried
    return end


@inlined
def _shortlist(
    reached: _Reached, end: int, source: int, rules: Rules, known: np.ndarray, rows: np.ndarray
) -> None:
    """Fill the second half of `rows` with the most promising targets that the first half lacks."""
    counts, keys, side, filled = reached.counts, reached.keys, rules.sides[source], len(rows) // 2
    for place in range(1, end):
        node = reached.nodes[place]
        promise = counts[place, DIRECT] + counts[place, ALLOCATION]
        promise += THREE_STEPS_PROMISE * counts[place, THREE_STEPS]
        is_allowed = rules.allowed[node] and node != source
        is_allowed = is_allowed and (not side or rules.sides[node] == -side)
        keys[place] = _key(promise, node) if is_allowed else _NOT_CHOSEN
        reached.costs[place] = 1
    for node in known:
        keys[reached.places[_slot_of(reached, node)]] = _NOT_CHOSEN
    for column in range(filled):
        keys[reached.places[_slot_of(reached, rows[column])]] = _NOT_CHOSEN
    least = _least_key(reached, end, filled)
    for place in range(1, end):
        if keys[place] >= least:
            rows[filled] = reached.nodes[place]
            filled += 1


@inlined
def _least_key(reached: _Reached, end: int, budget: int) -> int:
    """The lowest bound for which the keys that reach it cost at most `budget`, by quickselect."""
    keys, costs, undecided = reached.keys, reached.costs, reached.spare
    count, total = 0, 0
    for place in range(1, end):
        undecided[count] = place
        count += keys[place] != _NOT_CHOSEN
        total += costs[place] * (keys[place] != _NOT_CHOSEN)
    least = 0
    while count and total > budget:
        pivot, cost, kept = keys[undecided[count // 2]], 0, 0
        for i in range(count):
            cost += costs[undecided[i]] * (keys[undecided[i]] >= pivot)
        fits = cost <= budget
        if fits:
            budget, total = budget - cost, total - cost
        else:
            least, total = pivot + 1, cost - costs[undecided[count // 2]]
        for i in range(count):
            key = keys[undecided[i]]
            undecided[kept] = undecided[i]
            kept += key < pivot if fits else key > pivot
        count = kept
    return least
