"""What a search needs from a back end, and its CUDA source. Needs no GPU."""

from typing import NamedTuple, Protocol

import numpy as np

from gpu_core.devices.cuda.source import Module, constants_in
from gpu_core.devices.device import Array
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.ops.search.buffers import MAX_K, SPAN, TILE

WARPS = 4


class SearchChunk(NamedTuple):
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
    def exclude(self, pairs: np.ndarray) -> None:
        """Pass over int32[n, (query, candidate)] from now on. Candidates count over all chunks."""

    def compare(self, chunk: SearchChunk, first_place: int) -> None:
        """Merge the candidates, which begin at `first_place` of `places`, into each query's list.

        A list ascends by squared distance or by minus the dot product. Empty places are infinite.
        Products of operands around `center` only rule candidates out, with a margin for their
        rounding. The others are measured in float32. Of equals, the earlier one stays in front.
        """


def summing_error(operands: Array) -> float:
    """A bound on the error of a float32 sum of products, relative to the squared lengths."""
    return (operands.shape[1] + 8) * 2.0**-23


def nearest_module(metric: Metric) -> Module:
    own = {name.upper(): value for name, value in metric._asdict().items()}
    constants = constants_in({**Comparison.__members__, **own})
    sizes = {"WARPS": WARPS, "MAX_K": MAX_K, "TILE": TILE, "SPAN": SPAN}
    return Module.of("ops/search/nearest.cu", **sizes, **constants)
