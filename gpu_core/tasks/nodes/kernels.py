"""What the node models need from a back end."""

from typing import Protocol

from gpu_core.devices.device import Array, Arrays, Device
from gpu_core.tasks.base import Tally
from gpu_core.tasks.nodes.tiles import Fans, Objective, Walk


class NodeKernels(Protocol):
    def sample(
        self, tiles: Array, starts: Array, negatives: Array, fans: Fans | None, key: int
    ) -> None:
        """Fill `tiles` with walks, or with `fans`. `starts` and `negatives` are alias tables."""

    def train(
        self, tiles: Array, heads: Arrays, tails: Arrays, rate: float, concurrency: int
    ) -> None:
        """Descend on each tile, with at most `concurrency` tiles under way at a time.

        Given buffers for waves, that many tiles see the same tables, and then each of their rows
        takes one step along the sum of its damped gradients.
        """

    def tally(self) -> Tally: ...


def open_kernels(device: Device, buffers: Arrays, walk: Walk, objective: Objective) -> NodeKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.nodes.cuda.kernels import CudaNodeKernels

        return CudaNodeKernels(buffers, walk, objective)
    from gpu_core.tasks.nodes.cpu.kernels import CpuNodeKernels

    return CpuNodeKernels(buffers, walk, objective)
