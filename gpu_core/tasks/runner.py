"""How a job runs a task: initialise, run, evaluate, export.

SGD is one way to run, through `engine.training.train`. Another task allocates its footprint with
`map_leaves(device.allocate, footprint.work)` and does as it likes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset, Graph
from gpu_core.engine.context import TaskContext
from gpu_core.results.artifacts import Export, Writer
from gpu_core.results.warm_start import WarmStart
from gpu_core.spec.spec import Spec

Warn = Callable[[str], None]
Evaluation = Callable[[Warn], dict[str, float]]
"""Returns metrics."""


class Inputs(NamedTuple):
    dataset: Dataset
    evaluation: Mapping[str, Dataset] = {}
    """By their fields in `evaluate`."""

    warm_start: WarmStart | None = None


@dataclass(frozen=True)
class Outputs:
    exports: Sequence[Export] = ()
    """The first holds the embeddings."""

    files: Mapping[str, Writer] = field(default_factory=dict)
    """Further artifacts, by name."""

    evaluations: Mapping[str, Evaluation] = field(default_factory=dict)
    """What the spec asks to be measured, by its field in `evaluate`."""

    samples: int = 0
    """Positive samples that this attempt trained."""


class TinyJob(NamedTuple):
    """It needs the same kernels as the real job, and is run first to compile them."""

    dataset: Dataset
    params: Mapping[str, object] = {}
    """Those that it changes."""


class Runner(Protocol):
    def __init__(self, spec: Spec[Any], inputs: Inputs) -> None:
        """`spec` is resolved."""

    def tiny_job(self) -> TinyJob | None: ...

    def run(self, context: TaskContext) -> Outputs:
        """The devices stay open until the outputs have been evaluated and written."""


def tiny_graph(directed: bool = False, weighted: bool = False) -> Graph:
    offsets, neighbors = np.arange(3), np.array([1, 0], np.int32)
    weights = np.ones(2, np.float32) if weighted else None
    ids = pa.nulls(2, pa.large_string())
    return Graph(ids, offsets, neighbors, weights, directed, 1 + directed)
