"""Keeping a share of a dataset's links out of training.

With one seed, a smaller share is part of a larger one. Manifests rely on that: see `seen.py`.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from gpu_core.data.columns import slices
from gpu_core.data.datasets import Graph, Interactions, Triples
from gpu_core.devices.cpu.threads import inlined, kernel
from gpu_core.ops.adjacency import Adjacency, adjacency_of, find_edge
from gpu_core.ops.seeds import random_key
from gpu_core.results.links import HEAD, RELATION, TAIL, Linked, links_from
from gpu_core.tasks.cuts import by_users, divided, with_pairs
from gpu_core.tasks.task import MAX_VALIDATION_EDGES


def hold_out(dataset: Linked, share: float, seed: int, draw: int = 0) -> tuple[Linked, np.ndarray]:
    """The rest, which keeps all ids, and the held-out links. `draw` 1 is a tuned job's own cut."""
    if isinstance(dataset, Interactions):
        return _hold_out_pairs(dataset, share, seed + draw)
    count = math.ceil(share * dataset.counts.edges)
    count = min(count, MAX_VALIDATION_EDGES) if draw else count
    if isinstance(dataset, Triples):
        return _hold_out_triples(dataset, count, seed + draw)
    return _hold_out_edges(dataset, count, random_key(seed, draw) if draw else random_key(seed))


def _hold_out_pairs(dataset: Interactions, share: float, seed: int) -> tuple[Linked, np.ndarray]:
    """Each user's newest share, or without times a random one. A user keeps at least one pair."""
    random, sizes = np.random.default_rng(seed), np.diff(dataset.offsets)
    counts = np.minimum(share * sizes + random.random(len(sizes)), np.maximum(sizes - 1, 0))
    draws, counts = random.random(len(dataset.items), np.float32), counts.astype(np.int64)
    pairs = dataset.offsets, dataset.items, counts, draws
    if events := dataset.events:
        kept = np.empty(len(events.times), bool)
        by_users(dataset, partial(_before_latest, *pairs, len(dataset.ids), *events[:3], kept))
        return divided(dataset, kept)
    stays = np.empty(len(dataset.items), bool)
    by_users(dataset, partial(_below_highest, *pairs, len(dataset.ids), stays))
    return with_pairs(dataset, stays)


@kernel
def _below_highest(
    offsets: np.ndarray,
    items: np.ndarray,
    counts: np.ndarray,
    draws: np.ndarray,
    width: int,
    stays: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Marks each user's pairs but the `counts` with the highest `draws`."""
    ranks = np.empty(width, np.int64)
    for user in range(first, stop):
        start, size = offsets[user], offsets[user + 1] - offsets[user]
        for place in range(size):
            ranks[place] = _rank(draws[start + place], items[start + place])
        least = _least_of_highest(ranks[:size], counts[user])
        for place in range(size):
            stays[start + place] = ranks[place] < least


@kernel
def _before_latest(
    offsets: np.ndarray,
    items: np.ndarray,
    counts: np.ndarray,
    draws: np.ndarray,
    width: int,
    event_offsets: np.ndarray,
    event_items: np.ndarray,
    times: np.ndarray,
    kept: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Marks each user's events up to the first one of their `counts` newest pairs.

    Of the pairs that begin at that very time, those with the highest `draws` are the newest.
    It has only plain loops, because NumPy's functions would take seconds to compile.
    """
    first_time, ranks = np.empty(width), np.empty(width, np.int64)
    for user in range(first, stop):
        own = items[offsets[user] : offsets[user + 1]]
        start, end = event_offsets[user], event_offsets[user + 1]
        for item in own:
            first_time[item] = np.inf
        staying, cut = len(own) - counts[user], np.inf
        for event in range(start, end):
            if first_time[event_items[event]] == np.inf:
                first_time[event_items[event]], staying = times[event], staying - 1
                cut = times[event] if staying == -1 else cut
        tied, wanted = 0, counts[user]
        for place, item in enumerate(own):
            wanted -= first_time[item] > cut
            if first_time[item] == cut:
                ranks[tied] = _rank(draws[offsets[user] + place], item)
                tied += 1
        least = _least_of_highest(ranks[:tied], wanted)
        for rank in ranks[:tied]:
            if rank >= least:
                first_time[rank & (2**31 - 1)] = np.inf
        for event in range(start, end):
            kept[event] = max(times[event], first_time[event_items[event]]) <= cut


@inlined
def _rank(draw: float, item: int) -> int:
    """A float32 draw has 24 bits. The item comes last, and makes a user's ranks distinct."""
    return int(draw * 2**24) << 31 | item


@inlined
def _least_of_highest(numbers: np.ndarray, count: int) -> int:
    """A bound that just `count` of these distinct numbers reach. They are below 2**55."""
    if count <= 0:
        return 2**55
    bound, step, reaching = 0, 2**54, len(numbers)
    while step and reaching > count:
        higher = 0
        for number in numbers:
            higher += number >= bound + step
        if higher >= count:
            bound, reaching = bound + step, higher
        step //= 2
    return bound


def _hold_out_triples(dataset: Triples, count: int, seed: int) -> tuple[Linked, np.ndarray]:
    """Every entity and relation keeps one triple of its own."""
    triples = dataset.triples
    order = np.random.default_rng(seed).permutation(len(triples))
    places, spare = np.empty_like(order), np.ones(len(triples), bool)
    places[order] = np.arange(len(order))
    for names, columns in ((dataset.ids, [HEAD, TAIL]), (dataset.relation_ids, [RELATION])):
        last_place = np.full(len(names), -1)
        for column, rows in product(columns, slices(len(triples))):
            np.maximum.at(last_place, triples[rows, column], places[rows])
        spare[last_place[last_place >= 0]] = False
    held = order[np.flatnonzero(spare)[:count]]
    kept = np.ones(len(triples), bool)
    kept[held] = False
    weights = None if dataset.weights is None else dataset.weights[kept]
    rest = replace(dataset, triples=triples.compress(kept, axis=0), weights=weights)
    return rest, triples[held]


def _hold_out_edges(graph: Graph, count: int, key: int) -> tuple[Linked, np.ndarray]:
    """No node loses its last edge, since an untrained vector says nothing about the model."""
    arcs = len(graph.neighbors)
    # A stride near the golden section visits every edge once, evenly spread, with no permutation.
    stride = int(arcs * 0.6180339887) + 1
    while math.gcd(stride, arcs) > 1:
        stride += 1
    kept, held = np.ones(arcs, bool), np.empty((count, 2), np.int32)
    offsets, found = _pick(adjacency_of(graph), graph.directed, key % arcs, stride, kept, held)
    weights = None if graph.weights is None else graph.weights[kept]
    edges = graph.num_edges - found
    rest = Graph(graph.ids, offsets, graph.neighbors[kept], weights, graph.directed, edges)
    return rest, links_from(held[:found, 0], 0, held[:found, 1])


@kernel
def _pick(
    graph: Adjacency, directed: bool, edge: int, stride: int, kept: np.ndarray, held: np.ndarray
) -> tuple[np.ndarray, int]:
    offsets, neighbors, _ = graph
    touching = np.zeros(len(offsets) - 1, np.int64)
    for node in range(len(touching)):
        touching[node] += offsets[node + 1] - offsets[node]
        if directed:
            for target in neighbors[offsets[node] : offsets[node + 1]]:
                touching[target] += 1

    remaining, found = np.zeros(len(offsets), np.int64), 0
    for _ in range(len(neighbors)):
        if found == len(held):
            break
        edge = (edge + stride) % len(neighbors)
        source, target = np.searchsorted(offsets, edge, side="right") - 1, neighbors[edge]
        if not kept[edge] or source == target or min(touching[source], touching[target]) < 2:
            continue
        kept[edge] = False
        remaining[source + 1] -= 1
        if not directed:
            kept[find_edge(offsets, neighbors, target, source)] = False
            remaining[target + 1] -= 1
        touching[source] -= 1
        touching[target] -= 1
        held[found, 0], held[found, 1] = source, target
        found += 1
    for node in range(len(touching)):
        remaining[node + 1] += remaining[node] + offsets[node + 1] - offsets[node]
    return remaining, found
