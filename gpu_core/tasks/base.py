"""What the solver needs from a task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset
from gpu_core.devices.device import Arrays, Device
from gpu_core.engine.partition.assignment import Assignment
from gpu_core.engine.partition.schedule import Block
from gpu_core.engine.tables import Tables
from gpu_core.planning.footprint import Footprint
from gpu_core.results.warm_start import WarmStart


def random_key(*parts: int) -> int:
    """62 bits that depend on every part. All randomness of a job derives from its seed this way."""
    words = (len(parts), *parts)  # SeedSequence ignores trailing zeros
    return int(np.random.SeedSequence(words).generate_state(1, np.uint64)[0]) >> 2


class Tally(NamedTuple):
    """Running totals. The loss may be measured on only some of the samples."""

    samples: float = 0
    loss: float = 0
    loss_samples: float = 0


@dataclass(frozen=True)
class Step:
    """A share of one block's samples. It depends on nothing but the job and its position."""

    block: Block
    heads: Arrays
    tails: Arrays
    """The very same object as `heads` where the two share a slot."""

    strips: tuple[np.ndarray, np.ndarray]
    """Of the two partitions."""

    sweep: int
    index: int
    """Among the block's steps in this sweep."""

    span: tuple[float, float]
    """The fraction of training that is done before and after it."""

    key: int


class Stepper(Protocol):
    """A task's part on one device. Its methods are called with the device active."""

    def train(self, step: Step) -> None: ...

    def tally(self) -> Tally: ...


class Referee(Protocol):
    """Looks at the tables during training."""

    def memory(self, tables: Tables) -> Tables:
        """All that it remembers, in tables that checkpoints save and restore beside `tables`."""

    def is_due(self, fraction: float) -> bool: ...

    def review(self, tables: Tables, fraction: float) -> bool:
        """Whether training is over. If so, it may have put better values into `tables`."""


class Site(NamedTuple):
    """Where a task will train."""

    footprint: Footprint
    assignment: Assignment
    device: Device
    """The first one."""

    buffers: Arrays
    """That device's. Its work buffers are the task's to use before and after training too."""

    warm_start: WarmStart | None = None


@dataclass(frozen=True)
class Course:
    """What a task works out once it knows the assignment."""

    inputs: Mapping[str, np.ndarray]
    """The contents of the footprint's inputs."""

    fixed_columns: Mapping[str, Mapping[str, np.ndarray]]
    """The columns that are not trained, by table, in the order of the host's rows."""

    wanted: np.ndarray
    """For each head and tail partition, whether the block has samples."""

    sweeps: int
    steps_per_block: int
    """Progress, checkpoints and the exchange of global tables happen between steps."""

    stepper: Callable[[Device, Arrays], Stepper]
    """Is given a device's inputs, work buffers and global tables."""

    hopeless_loss: float
    """A mean loss that only a diverged run reaches."""

    regroup: bool = False
    """Reassign nodes to partitions for each sweep. `wanted` must then hold for any assignment."""

    referee: Referee | None = None
    start: Callable[[Tables], None] | None = None
    """Improves on the tables' random starting values."""


@dataclass(frozen=True)
class Export:
    """A Parquet file of named vectors: `{stem}.parquet`."""

    stem: str
    ids: pa.Array
    columns: Tables
    extras: Mapping[str, Callable[[BinaryIO], object]] = field(default_factory=dict)
    """What writes each further file about these vectors, by its name."""


Evaluation = Callable[[Callable[[str], None]], dict[str, float]]
"""Is given a function that records a warning, and returns metrics."""


class Toy(NamedTuple):
    """A tiny job that needs the same kernels as the real one."""

    dataset: Dataset
    params: Mapping[str, object] = {}
    """Those that it changes."""


class Finish(NamedTuple):
    """What becomes of the trained tables."""

    evaluations: Callable[[Tables], Mapping[str, Evaluation]]
    """What the spec asks to be measured, by its field in `evaluate`."""

    exports: Callable[[Tables], list[Export]]
    """The first holds the embeddings."""


class Task(Protocol):
    degrees: np.ndarray
    """Of each node, for balancing partitions."""

    def toy(self) -> Toy: ...

    def prepare(self, site: Site) -> tuple[Course, Finish]: ...
