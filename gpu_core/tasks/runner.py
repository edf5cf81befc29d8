"""How a job runs a task: initialise, run, evaluate, export.

SGD is one way to run, through `engine.training.train`. Another task allocates its footprint with
`map_leaves(device.allocate, footprint.work)` and does as it likes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset, Graph
from gpu_core.engine.context import TaskContext
from gpu_core.engine.tables import HostTable
from gpu_core.results.artifacts import Export, Writer, Written
from gpu_core.results.query.results import Results
from gpu_core.results.warm_start import WarmStart
from gpu_core.spec.counts import TRAINED_ON, Counts
from gpu_core.spec.spec import Spec
from gpu_core.tasks.task import MAX_VALIDATION_EDGES

Warn = Callable[[str], None]
Evaluation = Callable[[Warn], dict[str, float]]
"""Returns metrics."""


class Inputs(NamedTuple):
    dataset: Dataset
    evaluation: Mapping[str, Dataset] = {}
    """By their fields in `evaluate`."""

    warm_start: WarmStart | None = None
    tuned: bool = False
    """The settings were chosen with the labels that `for_trials` gave, so none may be scored."""

    features: Dataset | None = None
    source: Results | None = None
    """For a task that `queries_its_source`, if that is a job."""

    @property
    def counts(self) -> Counts:
        """Those that defaults and device buffers depend on."""
        others = {"features": self.features.counts} if self.features else {}
        if self.source and self.source.dataset:
            others[TRAINED_ON] = self.source.dataset.counts
        return self.dataset.counts.with_others(others)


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

    validation_scores: Callable[[str], np.ndarray] | None = None
    """For a trial: a metric's value for each validation item. Their mean is the trial's score."""

    written: Sequence[Written] = ()
    """Those that it has written already, to `TaskContext.output`."""

    @property
    def tables(self) -> list[HostTable]:
        return [table for export in self.exports for table in export.columns.values()]


class TinyJob(NamedTuple):
    """It needs the same kernels as the real job, and is run first to compile them."""

    dataset: Dataset
    params: Mapping[str, object] = {}
    """Those that it changes."""

    features: Dataset | None = None


class Runner(Protocol):
    def __init__(self, spec: Spec[Any], inputs: Inputs) -> None:
        """`spec` is resolved."""

    def tiny_job(self) -> TinyJob | None: ...

    def run(self, context: TaskContext) -> Outputs:
        """The devices stay open until the outputs have been evaluated and written."""


class TunableRunner(Runner, Protocol):
    def for_trials(self, metric: str) -> Inputs:
        """The inputs without any test data, and with validation data for `metric`.

        Raises EvaluationError if there is too little of that.
        """


def validation_size(edges: int) -> int:
    """Of the part of the training edges that stands in for `evaluate.valid`."""
    return min(math.ceil(edges / 10), MAX_VALIDATION_EDGES)


def scores_of_ranks(ranks: np.ndarray, metric: str) -> np.ndarray:
    """Each query's part in `mrr` or `hits_at_K`."""
    return 1 / ranks if metric == "mrr" else 1.0 * (ranks <= int(metric.removeprefix("hits_at_")))


def tiny_graph(directed: bool = False, weighted: bool = False) -> Graph:
    offsets, neighbors = np.arange(3), np.array([1, 0], np.int32)
    weights = np.ones(2, np.float32) if weighted else None
    ids = pa.nulls(2, pa.large_string())
    return Graph(ids, offsets, neighbors, weights, directed, 1 + directed)
