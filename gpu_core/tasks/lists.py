"""The ranking loop on a device: lists for many queries, by a model's scorer."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from gpu_core.data.threads import map_ahead
from gpu_core.devices.device import Array, Device
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.ops.search.searcher import NO_TARGET, Lists, TopK
from gpu_core.results.choice import Choice
from gpu_core.results.links import KnownLinks
from gpu_core.tasks.graph_evaluation.ranker.lists import ListRanker
from gpu_core.tasks.graph_evaluation.ranker.score import LinkRanker
from gpu_core.tasks.graph_evaluation.ranker.shortlists import Rules, Targets


def device_lists(
    device: Device,
    buffers: SearchBuffers[Array],
    choice: Choice,
    k: int,
    asked: np.ndarray,
    known: KnownLinks | None,
) -> Iterator[tuple[slice, Lists]]:
    """The lists of one chunk of `asked` after another, without their `known` answers.

    Use it with the device active.
    """
    scorer = choice.scorer
    targets, scales, biases, sides = scorer.targets[:], scorer.scales, scorer.biases, scorer.sides
    depth = scorer.ranker.depth(k) if scorer.ranker else k
    if biases is not None:  # the bias is one more number of a target, which meets a 1
        targets = np.hstack([targets, biases[:, None]], dtype=np.float32)
        targets[:, :-1] *= 1 if scales is None else scales[:, None]
    top_k = TopK(device, buffers, targets, scorer.metric, scales is not None and biases is None)
    of_side = {0: choice.allows(slice(0, len(targets)))}
    if sides is not None:
        of_side |= {side: of_side[0] & (sides == -side) for side in (-1, 1)}
    candidates = {side: np.flatnonzero(own).astype(np.int32) for side, own in of_side.items()}

    def search(start: int) -> tuple[slice, Lists]:
        count = len(chunk := asked[start : start + len(buffers.products)])
        lists = Lists(np.full((count, depth), NO_TARGET), np.empty((count, depth)))
        own_sides = np.zeros(count, np.int8) if sides is None else sides[chunk[:, 0]]
        for side in np.unique(own_sides):
            own = chunk[here := np.flatnonzero(own_sides == side)]
            skipping = np.flatnonzero(scorer.skips_itself(own))
            excluded = np.column_stack([skipping, own[skipping, 0]])
            if known:
                excluded = np.concatenate([excluded, known.pairs(start + here)])
            queries = scorer.queries(own)
            if biases is not None:
                queries = np.pad(queries, ((0, 0), (0, 1)), constant_values=1)
            lists.rows[here], lists.scores[here] = top_k.lists(
                queries, candidates[side], depth, excluded
            )
        return slice(start, start + count), lists

    found = map(search, range(0, len(asked), len(buffers.products)))
    if not isinstance(ranker := scorer.ranker, LinkRanker):
        return found
    second_stage = ListRanker(ranker)

    def rerank(chunk: tuple[slice, Lists]) -> tuple[slice, Lists]:
        (part, lists), sources = chunk, asked[chunk[0], 0]
        owners, rows = (known.pairs(part) if known else np.empty((0, 2), int)).T
        left_out = Targets.of(owners, rows, np.arange(len(sources)))
        rules = Rules(of_side[0], cast(np.ndarray, sides), left_out)
        return part, second_stage.lists(sources, lists, rules, k)

    return map_ahead(rerank, found, threads=2)  # on the host, while the device searches on
