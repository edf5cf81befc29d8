"""What the node models need from a back end."""

from typing import Any, Protocol

from gpu_core.devices.device import Array, Device
from gpu_core.engine.stepper import LossTotals
from gpu_core.planning.buffers import Columns
from gpu_core.tasks.nodes.footprint import NodeBuffers, WalkGraph
from gpu_core.tasks.nodes.tiles import Fans, Objective, Walk

Side = Columns[Array, Any]
"""The resident partition of the heads' or the tails' table."""


class NodeKernels(Protocol):
    def sample(
        self, tiles: Array, starts: Array, negatives: Array, fans: Fans | None, key: int
    ) -> None:
        """Fill `tiles[n, TILE_WORDS]` with walks or `fans`, drawn from two alias tables."""

    def train(self, tiles: Array, heads: Side, tails: Side, rate: float, concurrency: int) -> None:
        """Take an SGD step on each tile, with at most `concurrency` tiles under way at a time.

        That is Hogwild, unless there are `SyncBuffers`. Then that many tiles are a synchronous
        batch: all see the same tables, and each row takes one step along its summed gradients.
        """

    def totals(self) -> LossTotals: ...


def open_kernels(
    device: Device,
    graph: WalkGraph[Array],
    work: NodeBuffers[Array],
    walk: Walk,
    objective: Objective,
) -> NodeKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.nodes.cuda.kernels import CudaNodeKernels

        return CudaNodeKernels(graph, work, walk, objective)
    from gpu_core.tasks.nodes.cpu.kernels import CpuNodeKernels

    return CpuNodeKernels(graph, work, walk, objective)
