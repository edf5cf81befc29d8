"""What the solver needs from a task that trains by SGD."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.engine.partition.schedule import Block
from gpu_core.engine.tables import Tables
from gpu_core.planning.buffers import Column, Columns, Extra, Record

CHECKS = 20
"""How many checks early stopping makes, evenly spread over a run."""


class LossTotals(NamedTuple):
    """Samples and loss since the attempt began. The loss may be measured on only some samples."""

    samples: float = 0
    loss: float = 0
    loss_samples: float = 0


@dataclass(frozen=True)
class Step(Generic[Extra]):
    """A share of one block's samples. It depends on nothing but the job and its position."""

    block: Block
    heads: Columns[Array, Extra]
    tails: Columns[Array, Extra]
    """The very same object as `heads` where the two share a slot. None if all tables are global."""

    strips: tuple[np.ndarray, np.ndarray]
    """The strips of the head and of the tail partition."""

    sweep: int
    index: int
    """The step's place among the block's steps in this sweep."""

    span: tuple[float, float]
    """The fraction of training that is done before and after it."""

    key: int


class Stepper(Protocol):
    """A task's part on one device. Its methods are called with the device active."""

    def train(self, step: Step[Any]) -> None: ...

    def totals(self) -> LossTotals: ...


class DeviceArrays(NamedTuple):
    """The footprint's records, allocated on one device."""

    device: Device
    inputs: Any
    work: Any
    globals: tuple[Columns[Array, Any], ...]
    spilled: tuple[Columns[Array, Any] | None, ...]
    """Beside `globals`: the rows that follow those, and lie on the host."""


class EarlyStopping(Protocol):
    """Validates the tables during training."""

    latest_score: float

    def state(self, tables: Tables) -> Tables:
        """All that it remembers, in tables that checkpoints save and restore beside `tables`."""

    def is_due(self, fraction: float) -> bool: ...

    def validate(self, tables: Tables, fraction: float) -> bool:
        """Whether training is over. If so, `tables` hold the best values that it has seen."""


@dataclass(frozen=True)
class TrainingSetup:
    """What a task works out once it knows which partition each node is in."""

    inputs: Record
    """The contents of the footprint's inputs."""

    fixed_columns: Mapping[str, Mapping[Column, np.ndarray]]
    """The columns that are not trained, by table, in the order of the host's rows."""

    nonempty_blocks: np.ndarray
    """bool[head partitions, tail partitions]"""

    sweeps: int
    steps_per_block: int
    """Progress, checkpoints and the exchange of global tables happen between steps."""

    stepper: Callable[[DeviceArrays], Stepper]
    diverged_loss: float
    """A mean loss that only a diverged run reaches."""

    unlearned_loss: float | None = None
    """A mean loss just below that of guessing, which any run that learns gets under."""

    regroup: bool = False
    """Reassign nodes to partitions for each sweep. No block may then be taken for empty."""

    one_order: bool = False
    """Every sweep takes the blocks in the same order, even the first on several devices."""

    early_stopping: EarlyStopping | None = None
