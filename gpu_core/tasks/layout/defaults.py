"""The defaults of a layout, from the number of points."""

import math
from typing import Any

from gpu_core.counts import Counts
from gpu_core.errors import SpecError
from gpu_core.spec import PRESET_LENGTHS, OptimizerName, TrainingSpec
from gpu_core.tasks.layout.params import MAX_NEIGHBORS, LargeVisParams

_LEARNING_RATES: dict[OptimizerName, float] = {
    "sgd": 1.5,
    "momentum": 15,
    "adagrad": 3,
    "row_adagrad": 3,
    "rmsprop": 0.3,
    "adam": 1,
}
_EPOCHS = 750
_NEIGHBORS = 20
_NEIGHBORS_PER_PERPLEXITY = 2


def defaults(spec: TrainingSpec, counts: Counts) -> dict[str, Any]:
    _check(spec)
    optimizer = spec.optimizer.name or "momentum"
    return {
        "dim": 2,
        "epochs": math.ceil(_EPOCHS * PRESET_LENGTHS[spec.preset]),
        "params": {
            **(_neighborhood(spec.params) if counts.features else {}),
            "repulsion": round(min(counts.nodes / 20, counts.nodes**0.5), 2),
        },
        "optimizer": {"name": optimizer, "lr": _LEARNING_RATES[optimizer], "schedule": "linear"},
    }


def _check(spec: TrainingSpec) -> None:
    if spec.dim not in (None, 2, 3):
        raise SpecError("dim", f"A layout has 2 or 3 dimensions, not {spec.dim}. Use one of those.")
    if spec.init_from:
        raise SpecError(
            "init_from",
            "A layout has no warm start. To lay out a job's vectors, give its id as `dataset`.",
        )
    for field in ("holdout", "valid", "test"):
        if getattr(spec.evaluate, field):
            raise SpecError(f"evaluate.{field}", "A layout does not predict links. Use `labels`.")


def _neighborhood(params: LargeVisParams) -> dict[str, float]:
    if params.perplexity is None:
        neighbors = params.neighbors or _NEIGHBORS
        return {"neighbors": neighbors, "perplexity": max(1, neighbors / _NEIGHBORS_PER_PERPLEXITY)}
    if params.neighbors and params.perplexity > params.neighbors:
        raise SpecError(
            "params.perplexity",
            f"It cannot exceed the {params.neighbors} `neighbors`. Lower it, or leave one out.",
        )
    neighbors = math.ceil(params.perplexity * _NEIGHBORS_PER_PERPLEXITY)
    return {"neighbors": min(neighbors, MAX_NEIGHBORS)}
