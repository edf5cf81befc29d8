"""What ALS needs from a back end. All act on the first `size` rows of the chunk's buffers."""

from typing import NamedTuple, Protocol

from gpu_core.devices.device import Array, Device
from gpu_core.tasks.recommend.als.footprint import AlsBuffers, Partners

MANY_PARTNERS = 512
SOLVED_SQUARE = 1e-20
"""Of a residual. Further steps would divide rounding errors by each other."""


class Chunk(NamedTuple):
    size: int
    heavy: int
    """So many of its first rows have over `MANY_PARTNERS`."""

    first_row: int
    """Of its partition, in the whole table."""


class AlsKernels(Protocol):
    def gram_of(self, values: Array) -> None:
        """values[rows, width] -> `gram_part`."""

    def begin(self, chunk: Chunk, values: Array) -> None:
        """The vectors themselves are the first `directions`, which gives their residuals."""

    def multiply_gram(self, chunk: Chunk) -> None:
        """`products` = `directions` times `gram`."""

    def add_observed(
        self, chunk: Chunk, pairs: Partners[Array], others: Array, first: int, target: float
    ) -> None:
        """Add c (v . direction - target) v to `products`, for each partner v that is in `others`.

        Those are the other side's rows from `first` on. With a target of 1, it adds to the loss.
        """

    def step(self, chunk: Chunk, values: Array, is_first: bool) -> None:
        """Add the penalty to `products`, and take a step. The first only finds the residuals."""


def open_kernels(device: Device, work: AlsBuffers[Array], deterministic: bool) -> AlsKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.recommend.als.cuda import CudaAlsKernels

        return CudaAlsKernels(work)
    from gpu_core.tasks.recommend.als.cpu import CpuAlsKernels

    return CpuAlsKernels(work, deterministic)
