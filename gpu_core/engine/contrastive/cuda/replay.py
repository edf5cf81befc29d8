"""Training consecutive batches by replaying the launches of one."""

from collections.abc import Callable

from gpu_core.devices.cuda.launch import Kernel
from gpu_core.devices.cuda.source import Module
from gpu_core.devices.cuda.streams import Repeater
from gpu_core.devices.device import Array, Device
from gpu_core.engine.contrastive.term import Batch


class BatchReplay:
    def __init__(self, device: Device, sampling: Module, batches_done: Array) -> None:
        """`sampling` includes `sampling.cuh`, and its kernels add `batches_done` to the batch."""
        self._device, self._batches_done = device, batches_done
        self._count_batch, self._repeater = Kernel(sampling, "count_batch", 1), Repeater()

    def run_batches(self, train: Callable[[Batch], None], first: Batch, count: int) -> None:
        def train_next() -> None:
            train(first)
            self._count_batch(1, self._batches_done)

        self._repeater.repeat(train_next, count)
        self._device.clear(self._batches_done)
