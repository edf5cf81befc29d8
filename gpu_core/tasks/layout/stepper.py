"""A layout's step. A sweep is an epoch: blocks add up the gradient, and each point moves once."""

from gpu_core.devices.device import Arrays, Device
from gpu_core.engine.optimizers import state as optimizers
from gpu_core.spec.spec import Spec
from gpu_core.tasks.base import Step, Tally
from gpu_core.tasks.layout.kernels import Pull, open_forces

# Repulsion starts weak, so that clusters can form and pass through each other.
_FIRST_REPULSION = 0.2
_FULL_REPULSION_FROM = 0.6


class LayoutStepper:
    def __init__(
        self,
        spec: Spec,
        points: int,
        edges: int,
        partitions: int,
        device: Device,
        buffers: Arrays,
    ) -> None:
        assert spec.dim is not None and spec.optimizer.name is not None
        self._spec, self._points, self._edges, self._partitions = spec, points, edges, partitions
        self._device, self._totals = device, buffers["totals"]
        optimizer = optimizers.NAMES.index(spec.optimizer.name)
        self._kernels = open_forces(device, buffers, spec.dim, optimizer)
        self._moves = 0

    def train(self, step: Step) -> None:
        params, fraction, rows = self._spec.params, sum(step.span) / 2, len(step.tails["values"])
        negatives = min(rows, -(-params.negatives // self._partitions))
        first_share = min(1, _FIRST_REPULSION / params.repulsion)
        ramp = first_share ** max(0, 1 - fraction / _FULL_REPULSION_FROM)
        repulsion = params.repulsion * ramp * rows / (negatives * self._points)
        pull = Pull(rows * step.block.head, rows * step.block.tail, negatives, repulsion)
        self._kernels.pull(step.heads, step.tails, pull, step.key)
        # Between two turns of this block, its points have met every partition once.
        if step.block.head == step.block.tail:
            self._kernels.move(step.heads, optimizers.learning_rate(self._spec.optimizer, fraction))
            self._moves += 1

    def tally(self) -> Tally:
        loss, measured = self._device.read(self._totals).tolist()
        return Tally(
            self._moves * self._edges / self._partitions, loss, measured / self._partitions
        )
