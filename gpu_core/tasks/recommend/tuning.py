"""What `tune` searches for a recommender."""

from typing import Any

from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import Spec
from gpu_core.spec.tune import Range, Space
from gpu_core.tasks.recommend.params import AlsParams
from gpu_core.tasks.task import Tuning


def _around(value: float, factor: float, least: float = 0, most: float = 100) -> Range:
    return Range(low=max(value / factor, least), high=min(value * factor, most), log=True)


def _space(spec: Spec[Any], counts: Counts) -> Space:
    params = spec.params
    space: Space = {"params.confidence": ["log", "linear", "none"]} if counts.weighted else {}
    if isinstance(params, AlsParams):
        names = ("unobserved_weight", "regularization")
        return space | {f"params.{name}": _around(getattr(params, name), 3) for name in names}
    return space | {
        "params.temperature": _around(params.temperature, 2, least=0.01, most=10),
        "params.popularity": Range(low=0, high=0.8),
    }


TUNING = Tuning(
    _space, trials=16, link_metrics=("recall_at_20", "recall_at_10", "ndcg_at_20", "ndcg_at_10")
)
