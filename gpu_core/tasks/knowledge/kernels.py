"""What the knowledge-graph models need from a back end. `config.py` explains the terms."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.engine.contrastive.term import Batch
from gpu_core.planning.buffers import Columns
from gpu_core.tasks.knowledge.config import KgeConfig, Side
from gpu_core.tasks.knowledge.footprint import EntityColumns, KnowledgeBuffers

Table = Columns[Array, Any]


class Values(NamedTuple):
    """[rows, width] each: of the sources' partition, the targets', and the relations."""

    heads: Array
    tails: Array
    relations: Array


class KnowledgeKernels(Protocol):
    def run_batches(self, train: Callable[[Batch], None], first: Batch, count: int) -> None:
        """Train consecutive batches: each begins where the last ended, and has the next key."""

    def concurrently(self, one: Callable[[], None], other: Callable[[], None]) -> None:
        """Do two pieces of work that are independent of each other."""

    def draw(self, batch: Batch, triples: Array, targets: EntityColumns[Array]) -> None:
        """Fill in the samples, and each term's labels, biases and occurrences."""

    def take_candidates(self, side: Side, values: Array, count: int, gather: bool) -> None:
        """Make `count` candidates of the rows of `values`: those that occur, or all in order."""

    def take_queries(self, values: Array) -> None:
        """Make entity queries of finished rows."""

    def make_queries(self, batch: Batch, values: Values) -> None:
        """samples -> queries[Q, width] of both terms."""

    def score(self, side: Side, batch: Batch) -> None:
        """queries[Q, width], candidates[C, width] -> scores[Q, c]."""

    def loss_and_grad(self, side: Side, batch: Batch) -> None:
        """scores[Q, c] -> dL/dscores, with the logQ correction. Adds to the loss."""

    def backward(self, side: Side, batch: Batch) -> None:
        """dL/dscores -> dL/dqueries[Q, width] and dL/dcandidates[C, width]."""

    def backward_samples(self, batch: Batch, values: Values) -> None:
        """dL/dqueries -> gradients of each sample's rows, with N3 (Lacroix et al. 2018)."""

    def update(self, side: Side, batch: Batch, heads: Table, tails: Table, rate: float) -> None:
        """Merge occurrences, descend, and refresh unsampled candidates."""

    def note_right_scores(self, count: int, first: int) -> None:
        """For ranking: candidate i is the right answer to query `first + i`."""

    def count_better(self, count: int, exclusions: np.ndarray) -> None:
        """For ranking: add the candidates that beat each right answer, and half of the ties.

        `exclusions` are flat places in the scores that do not count, nor does a bias of -inf.
        """


def open_kernels(
    device: Device, work: KnowledgeBuffers[Array], config: KgeConfig
) -> KnowledgeKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.knowledge.cuda.kernels import CudaKnowledgeKernels

        return CudaKnowledgeKernels(device, work, config)
    from gpu_core.tasks.knowledge.cpu.kernels import CpuKnowledgeKernels

    return CpuKnowledgeKernels(work, config)
