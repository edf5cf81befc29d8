"""What the knowledge-graph models need from a back end. `recipe.py` explains the terms."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from gpu_core.devices.device import Array, Arrays, Device
from gpu_core.tasks.knowledge.recipe import Recipe, Side


class Batch(NamedTuple):
    chunks: int
    queries: int
    """In each chunk."""

    first: int = 0
    """Its first position in the shuffled samples of the block, which wrap around."""

    block_size: int = 1
    order_key: int = 0
    key: int = 0
    one_partition: bool = True
    """Sources and targets are in the same slot."""

    @property
    def size(self) -> int:
        return self.chunks * self.queries


class KnowledgeKernels(Protocol):
    def run_batches(self, train: Callable[[Batch], None], first: Batch, count: int) -> None:
        """Train consecutive batches: each begins where the last ended, and has the next key."""

    def beside(self, one: Callable[[], None], other: Callable[[], None]) -> None:
        """Do two pieces of work that are independent of each other."""

    def draw(self, batch: Batch, frequency: Array) -> None:
        """Fill in samples, labels, biases and occurrences."""

    def take_candidates(self, side: Side, values: Array, count: int, gather: bool) -> None:
        """Make `count` candidates of the rows of `values`: those that occur, or all in order."""

    def take_queries(self, values: Array) -> None:
        """Make entity queries of finished rows."""

    def make_queries(self, batch: Batch, heads: Array, tails: Array) -> None:
        """Of both contests."""

    def compare(self, side: Side, batch: Batch) -> None:
        """Fill in the scores."""

    def judge(self, side: Side, batch: Batch) -> None:
        """Turn scores into slopes, and add to the loss."""

    def pull_back(self, side: Side, batch: Batch) -> None:
        """From slopes to the gradients of queries and of candidates."""

    def differentiate(self, batch: Batch, heads: Array, tails: Array) -> None:
        """From the queries' gradients and N3 to the gradients of the samples' occurrences."""

    def update(self, side: Side, batch: Batch, heads: Arrays, tails: Arrays, rate: float) -> None:
        """Merge occurrences, descend, and refresh unsampled candidates."""

    def note_right_scores(self, count: int, first: int) -> None:
        """For ranking: candidate i is the right answer to query `first + i`."""

    def count_better(self, count: int, exclusions: np.ndarray) -> None:
        """For ranking: add the candidates that beat each right answer, and half of the ties.

        `exclusions` are flat places in the scores that do not count, nor does a bias of -inf.
        """


def open_kernels(device: Device, buffers: Arrays, recipe: Recipe) -> KnowledgeKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.knowledge.cuda.kernels import CudaKnowledgeKernels

        return CudaKnowledgeKernels(device, buffers, recipe)
    from gpu_core.tasks.knowledge.cpu.kernels import CpuKnowledgeKernels

    return CpuKnowledgeKernels(buffers, recipe)
