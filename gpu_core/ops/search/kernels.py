"""What a search needs from a back end."""

from typing import NamedTuple, Protocol

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.ops.comparison import Metric
from gpu_core.ops.search.buffers import SearchBuffers


class Chunk(NamedTuple):
    """Queries and candidates, whose rows in `vectors` are listed in `places`."""

    queries: int
    candidates: int
    seen: int
    """Candidates in the earlier chunks of these queries. `found` counts on from there."""

    k: int
    """The length of each query's list in `found` and `distances`."""

    skips_own: bool
    """Query i is itself candidate i, counted over all chunks."""


class SearchKernels(Protocol):
    def compare(self, chunk: Chunk, excluded: np.ndarray) -> None:
        """Merge the candidates into each query's list, but for `excluded[n, (query, candidate)]`.

        A list ascends by squared distance or by minus the dot product. Empty places are infinite.
        Products of operands around `center` only rule candidates out, with a margin for their
        rounding. The others are measured in float32. Of equals, the earlier one stays in front.
        """


def open_search(device: Device, buffers: SearchBuffers[Array], metric: Metric) -> SearchKernels:
    if device.kind == "cuda":
        from gpu_core.ops.search.cuda.kernels import CudaSearchKernels

        return CudaSearchKernels(device.compute, buffers, metric)
    from gpu_core.ops.search.cpu import CpuSearchKernels

    return CpuSearchKernels(buffers, metric)


def summing_error(operands: Array) -> float:
    """A bound on the error of a float32 sum of products, relative to the squared lengths."""
    return (operands.shape[1] + 8) * 2.0**-23
