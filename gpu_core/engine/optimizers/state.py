"""The optimizers: their state and their constants. Each back end has the update rules."""

from typing import get_args

from gpu_core.planning.footprint import Column
from gpu_core.spec.spec import OptimizerName, OptimizerSpec

NAMES: tuple[OptimizerName, ...] = get_args(OptimizerName)
SGD, MOMENTUM, ADAGRAD, ROW_ADAGRAD, RMSPROP, ADAM = range(len(NAMES))

FIRST_DECAY = 0.9
SECOND_DECAY = 0.999
EPSILON = 1e-10
_WARMUP = 0.2  # of the run

STATE_COLUMNS = ("first", "second", "scalar")
"""Each number's mean gradient, its squared gradient, and one number for the whole row."""

_STATE: dict[OptimizerName, tuple[str, ...]] = {
    "sgd": (),
    "momentum": ("first",),
    "adagrad": ("second",),
    "row_adagrad": ("scalar",),
    "rmsprop": ("second", "scalar"),  # rows are updated at their own pace, so each counts its steps
    "adam": ("first", "second", "scalar"),
}

DAMPING = Column("damping", trained=False)
"""A factor on each row's learning rate. With 0, the row is frozen."""


def trained_columns(optimizer: OptimizerName, width: int) -> tuple[Column, ...]:
    """The values of a table, then the optimizer's state."""
    names = ("values", *_STATE[optimizer])
    return tuple(Column(name, () if name == "scalar" else (width,)) for name in names)


def learning_rate(optimizer: OptimizerSpec, fraction: float) -> float:
    """The rate when `fraction` of the training is done."""
    assert optimizer.lr is not None
    if optimizer.schedule == "constant":
        return optimizer.lr
    risen = min(fraction / _WARMUP, 1) if optimizer.schedule == "warmup" else 1
    return optimizer.lr * max(risen * (1 - fraction), 1e-4)
