"""The node models' defaults, from a graph's size and density."""

import math
from typing import Any

from gpu_core.counts import Counts
from gpu_core.spec import OptimizerName, Preset, TrainingSpec

_LEARNING_RATES: dict[OptimizerName, float] = {
    "sgd": 0.04,
    "momentum": 0.04,
    "adagrad": 0.1,
    "row_adagrad": 0.1,
    "rmsprop": 0.01,
    "adam": 0.01,
}
_LENGTHS: dict[Preset, float] = {"fast": 0.25, "default": 1, "best": 4}


def defaults(spec: TrainingSpec, counts: Counts) -> dict[str, Any]:
    degree = 2 * counts.edges / counts.nodes
    window = spec.params.window or (2 if degree > 25 else 5)
    optimizer = spec.optimizer.name or "sgd"
    pairs = 12_000 * counts.nodes * _LENGTHS[spec.preset]
    return {
        "dim": 128,
        "epochs": math.ceil(pairs / counts.edges),
        "params": {"window": window, "weight_decay": 0.01},
        "optimizer": {"name": optimizer, "lr": _LEARNING_RATES[optimizer], "schedule": "linear"},
    }
