"""What the recommenders keep in memory."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, NamedTuple

from gpu_core.ops.search.buffers import SearchBuffers, search_buffers, waiting_bytes
from gpu_core.planning.buffers import T
from gpu_core.planning.footprint import Footprint, PlanChoices
from gpu_core.spec.config import Config
from gpu_core.spec.counts import Counts
from gpu_core.tasks.features import counts_of_features

LIST_LENGTH = 20
PROBE_USERS, PROBE_LIST_LENGTH = 4096, 64


class RecommendBuffers(NamedTuple, Generic[T]):
    training: Any
    """The model's own record."""

    search: SearchBuffers[T] | None
    """The buffers that evaluation and the probe rank with."""


def with_evaluation(
    declare: Callable[[Config[Any], Counts, PlanChoices], Footprint],
    spec: Config[Any],
    counts: Counts,
    choices: PlanChoices,
) -> Footprint:
    """`declare` gives the model's own footprint."""
    own = declare(spec, counts, choices)
    # At worst, no row of the features belongs to an item of the dataset.
    features = counts_of_features(spec, counts)
    items = counts.nodes + (features.nodes if features else 0)
    # The pairs as stored, with their confidences.
    host_bytes, search = own.host_bytes + 28 * counts.edges + 32 * counts.users, None
    host_bytes += 16 * (counts.events + counts.unliked) + 8 * counts.users * bool(counts.events)
    evaluate = spec.evaluate
    if evaluate.valid or evaluate.test or evaluate.holds_out:
        search = search_buffers(items, spec.dim, LIST_LENGTH, choices, counts.users)
        # Splitting copies the pairs and the events, and the others are renumbered.
        if evaluate.holds_out or spec.request.tune:
            host_bytes += 48 * counts.edges + 17 * counts.events
        host_bytes += sum(24 * other.edges for other in counts.others.values()) + 2**27
    if counts.events:
        ranked = counts.users if search else min(counts.users, PROBE_USERS)
        search = search_buffers(items, spec.dim, PROBE_LIST_LENGTH, choices, ranked)
        # The probe's copy of the dataset, each item's popularity, and the users who are asked.
        host_bytes += 30 * counts.events + 20 * counts.edges + 128 * items
        host_bytes += min(counts.users, PROBE_USERS) * (2**14 + 24 * spec.dim)
    host_bytes += waiting_bytes(search, items) if search else 0
    host_bytes += 4 * spec.dim * items  # the items, in one piece
    if spec.init_from or spec.refits:
        host_bytes += 24 * counts.edges  # the pairs of new users and items
    return replace(own, host_bytes=host_bytes, work=RecommendBuffers(own.work, search))
