"""What ALS needs from a back end. All act on the first `size` rows of the chunk's buffers."""

from typing import NamedTuple, Protocol

from gpu_core.devices.device import Array, Device
from gpu_core.ops.sparse.csr import Csr
from gpu_core.tasks.recommend.als.footprint import AlsBuffers

MANY_PARTNERS = 512
SOLVED_SQUARE = 1e-20
"""Of a residual. Further steps would divide rounding errors by each other."""


class Chunk(NamedTuple):
    size: int
    heavy: int
    """So many of its first rows have over `MANY_PARTNERS`."""

    first_row: int
    """Of its partition, in the whole table."""


class Passes(NamedTuple):
    """A pass multiplies the system's matrix by each row's direction, and then takes a step.

    Pass 0 has the vectors themselves as directions, which gives their residuals and the loss. With
    partitions, a pass takes a call for each of the other side's.
    """

    start: int
    stop: int

    first: int
    """The other side's row at which this partition begins."""

    opens: bool
    """It is the first partition: begin with the product by `gram`."""

    closes: bool
    """It is the last: add the penalty, and take the step."""


class AlsKernels(Protocol):
    def gram_of(self, values: Array) -> None:
        """values[rows, width] -> `gram_part`."""

    def advance(
        self, chunk: Chunk, values: Array, pairs: Csr[Array], others: Array, passes: Passes
    ) -> None:
        """Move the chunk's rows of `values`, by their partners that are in `others`."""


def open_kernels(device: Device, work: AlsBuffers[Array], deterministic: bool) -> AlsKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.recommend.als.cuda import CudaAlsKernels

        return CudaAlsKernels(work)
    from gpu_core.tasks.recommend.als.cpu import CpuAlsKernels

    return CpuAlsKernels(work, deterministic)
