"""The ranking loop on a device: lists for many queries, by a model's scorer."""

from collections.abc import Iterator
from itertools import pairwise, starmap
from typing import cast

import numpy as np

from gpu_core.data.threads import map_ahead
from gpu_core.devices.cpu.threads import in_parallel
from gpu_core.devices.device import Array, Device
from gpu_core.engine.tables import HostTable
from gpu_core.ops.search.buffers import CHUNKS_AHEAD, SearchBuffers
from gpu_core.ops.search.searcher import Lists, Request, TopK
from gpu_core.results.choice import Choice
from gpu_core.results.links import KnownLinks
from gpu_core.tasks.graph_evaluation.ranker.buffers import RankerBuffers
from gpu_core.tasks.graph_evaluation.ranker.lists import ListRanker
from gpu_core.tasks.graph_evaluation.ranker.score import LinkRanker
from gpu_core.tasks.graph_evaluation.ranker.shortlists import Rules, Targets

_PAIRS_AT_ONCE, _ROWS_AT_ONCE = 2**15, 4096

_Requests = list[tuple[np.ndarray, Request]]
"""For each side of the graph, the places of its queries in a chunk, and their request."""


def device_lists(
    device: Device,
    buffers: SearchBuffers[Array],
    choice: Choice,
    k: int,
    asked: np.ndarray,
    known: KnownLinks | None,
    for_ranker: RankerBuffers[Array] | None = None,
) -> Iterator[tuple[slice, Lists]]:
    """The lists of one chunk of `asked` after another, without their `known` answers.

    Use it with the device active. Without buffers `for_ranker`, a link ranker runs on the host.
    """
    scorer = choice.scorer
    scales, biases, sides = scorer.scales, scorer.biases, scorer.sides
    depth = scorer.ranker.depth(k) if scorer.ranker else k
    targets = scorer.targets[:] if biases is None else _with_biases(scorer.targets, scales, biases)
    top_k = TopK(device, buffers, targets, scorer.metric, scales is not None and biases is None)
    of_side = {0: choice.allows(slice(0, len(targets)))}
    if sides is not None:
        of_side |= {side: of_side[0] & (sides == -side) for side in (-1, 1)}
    candidates = {side: np.flatnonzero(own).astype(np.int32) for side, own in of_side.items()}

    def prepare(start: int) -> tuple[slice, _Requests]:
        chunk, requests = asked[start : start + len(buffers.products)], []
        own_sides = np.zeros(len(chunk), np.int8) if sides is None else sides[chunk[:, 0]]
        for side in np.unique(own_sides):
            own = chunk[here := np.flatnonzero(own_sides == side)]
            skipping = np.flatnonzero(scorer.skips_itself(own))
            pieces = [np.column_stack([skipping, own[skipping, 0]]).astype(np.int32)]
            pieces += known_pairs(known, start + here) if known else ()
            queries = scorer.queries(own)
            if biases is not None:
                queries = np.pad(queries, ((0, 0), (0, 1)), constant_values=1)
            request = top_k.request(queries, candidates[side], np.concatenate(pieces))
            requests.append((here, request))
        return slice(start, start + len(chunk)), requests

    def search(part: slice, requests: _Requests) -> tuple[slice, Lists]:
        lists, *others = (top_k.answer(request, depth) for _, request in requests)
        if others:
            order = np.argsort(np.concatenate([places for places, _ in requests]))
            lists = Lists(*(np.concatenate(it)[order] for it in zip(lists, *others, strict=True)))
        return part, lists

    scorer.queries(asked[:1])  # which loads the scorer's tables, so that no two threads do
    starts = range(0, len(asked), len(buffers.products))
    found = starmap(search, map_ahead(prepare, starts, threads=CHUNKS_AHEAD))
    if not isinstance(ranker := scorer.ranker, LinkRanker):
        return found
    if for_ranker:
        from gpu_core.tasks.graph_evaluation.ranker.cuda import CudaListRanker

        card = CudaListRanker(device, for_ranker, buffers.products, ranker, of_side[0], bool(known))
        return ((part, card.lists(asked[part, 0], lists, k)) for part, lists in found)
    second_stage = ListRanker(ranker)

    def rerank(chunk: tuple[slice, Lists]) -> tuple[slice, Lists]:
        (part, lists), sources = chunk, asked[chunk[0], 0]
        owners, rows = (known.pairs(part) if known else np.empty((0, 2), int)).T
        left_out = Targets.of(owners, rows, np.arange(len(sources)))
        rules = Rules(of_side[0], cast(np.ndarray, sides), left_out)
        return part, second_stage.lists(sources, lists, rules, k)

    return map_ahead(rerank, found, threads=2)  # on the host, while the device searches on


def known_pairs(known: KnownLinks, queries: np.ndarray) -> Iterator[np.ndarray]:
    """`known.pairs` as int32, in pieces so small that they need no fresh memory from the system."""
    ends = known.sizes[queries].cumsum()
    edges = np.searchsorted(ends, np.arange(_PAIRS_AT_ONCE, ends.max(initial=0), _PAIRS_AT_ONCE))
    for first, end in pairwise(np.unique([0, *edges, len(queries)])):
        pairs = known.pairs(queries[first:end]).astype(np.int32)
        pairs[:, 0] += first
        yield pairs


def _with_biases(targets: HostTable, scales: np.ndarray | None, biases: np.ndarray) -> np.ndarray:
    """The bias becomes one more number of a target, which meets a 1 in each query."""
    joined = np.empty((len(targets), targets.dim + 1), np.float32)

    def fill(first: int, end: int) -> None:
        for start in range(first, end, _ROWS_AT_ONCE):
            part = slice(start, min(start + _ROWS_AT_ONCE, end))
            factors = 1 if scales is None else scales[part, None]
            np.multiply(targets[part], factors, out=joined[part, :-1])
            joined[part, -1] = biases[part]

    in_parallel(fill, len(targets))
    return joined
