"""Link prediction: how often a held-out edge outscores a random pair that is no edge."""

from collections.abc import Callable

import numpy as np

from gpu_core.devices.cpu.threads import kernel
from gpu_core.engine.tables import HostTable
from gpu_core.ops.adjacency import Adjacency, find_edge
from gpu_core.spec.errors import EvaluationError
from gpu_core.tasks.nodes.footprint import MAX_SCORED_EDGES

_FEWEST_RANDOM_PAIRS = 10_000


def predict_links(
    vertex: HostTable,
    context: HostTable,
    graph: Adjacency,
    directed: bool,
    held: np.ndarray,
    warn: Callable[[str], None],
) -> dict[str, float]:
    if not len(held):
        raise EvaluationError(
            "no edge could be held out, because each is the last one of some node. "
            "Link prediction needs a denser graph"
        )
    if len(held) > MAX_SCORED_EDGES:
        warn(f"The AUC is measured on {MAX_SCORED_EDGES:,} of the {len(held):,} held-out edges.")
        held = held[:MAX_SCORED_EDGES]
    shape = (max(len(held), _FEWEST_RANDOM_PAIRS), 2)
    others = np.random.default_rng(0).integers(vertex.count, size=shape, dtype=np.int32)
    others = others[_unlinked(graph, others)]
    if not len(others):
        raise EvaluationError(
            "nearly all pairs of nodes are linked, so there is nothing to predict"
        )

    def affinity(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [
                np.vecdot(vertex.vectors(sources[part]), context.vectors(targets[part]))
                for part in vertex.chunks(len(sources))
            ]
        )

    def score(pairs: np.ndarray) -> np.ndarray:
        sources, targets = pairs.T
        return affinity(sources, targets) + (0 if directed else affinity(targets, sources))

    true, false = score(held), np.sort(score(others))
    beaten = np.searchsorted(false, true, "left") + np.searchsorted(false, true, "right")
    return {"auc": float(beaten.mean() / (2 * len(false)))}


@kernel
def _unlinked(graph: Adjacency, pairs: np.ndarray) -> np.ndarray:
    unlinked = np.empty(len(pairs), np.bool_)
    for index in range(len(pairs)):
        source, target = pairs[index]
        linked = find_edge(graph.offsets, graph.neighbors, source, target) >= 0
        unlinked[index] = source != target and not linked
    return unlinked
