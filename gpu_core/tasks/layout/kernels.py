"""What layouts need from a back end."""

from typing import NamedTuple, Protocol

from gpu_core.devices.device import Array, Arrays, Device

TILE = 128
"""Consecutive points that share their negatives."""

MOST_ARCS = 256
"""A point with more arcs in a block follows an evenly spaced sample of them."""

SHAKE = 1e-4
"""The width of some noise in each gradient. Without it, twins that once meet would never part."""

MEASURED_EVERY = 16
"""Tiles for each one whose loss is measured."""


class Chunk(NamedTuple):
    """Queries and candidates, whose rows in `vectors` are listed in `places`.

    In `places`, `operands` and `squares`, the candidates follow the room for the queries.
    """

    queries: int
    candidates: int
    seen: int
    """Candidates in the earlier chunks of these queries. `found` counts on from there."""

    wanted: int
    """The length of each query's list in `found` and `distances`."""

    skips_own: bool
    """Query i is itself candidate i, counted over all chunks."""


class Pull(NamedTuple):
    """One block's part of the gradient."""

    first_head: int
    first_tail: int
    """The host's rows at which the two partitions begin."""

    negatives: int
    repulsion: float
    """The weight of each negative."""


class SearchKernels(Protocol):
    def compare(self, chunk: Chunk) -> None:
        """Merge the candidates into each query's list, which ascends by squared distance.

        Products of operands around `center` only rule candidates out, with a margin for their
        rounding. The others are measured in float32. Of equals, the earlier one stays in front.
        """


class ForceKernels(Protocol):
    def pull(self, heads: Arrays, tails: Arrays, pull: Pull, key: int) -> None:
        """Add to the heads' `gradient`. No position changes, so the order of work is free.

        A point's loss is the sum of `weight * log(1 + d^2)` over its arcs and of
        `repulsion / (1 + d^2)` over its negatives. Rows without `damping` are padding.
        """

    def move(self, points: Arrays, rate: float) -> None:
        """Descend on `gradient` times `damping`, and clear it."""


def open_search(device: Device, buffers: Arrays) -> SearchKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.layout.cuda.kernels import CudaSearchKernels

        return CudaSearchKernels(buffers)
    from gpu_core.ops.search.cpu import CpuSearchKernels

    return CpuSearchKernels(buffers)


def open_forces(device: Device, buffers: Arrays, dim: int, optimizer: int) -> ForceKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.layout.cuda.kernels import CudaForceKernels

        return CudaForceKernels(buffers, dim, optimizer)
    from gpu_core.tasks.layout.cpu import CpuForceKernels

    return CpuForceKernels(buffers, dim, optimizer)


def summing_error(operands: Array) -> float:
    """A bound on the error of a float32 sum of products, relative to the squared lengths."""
    return (operands.shape[1] + 8) * 2.0**-23
