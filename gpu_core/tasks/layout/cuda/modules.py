"""A layout's CUDA source, with its constants. Needs no GPU."""

from gpu_core.devices.cuda.source import Module, constants_in
from gpu_core.engine.optimizers.cuda import optimizer_constants
from gpu_core.tasks.layout import kernels
from gpu_core.tasks.layout.params import MAX_NEGATIVES


def forces_module(optimizer: int) -> Module:
    constants = {**constants_in(vars(kernels)), **optimizer_constants(optimizer)}
    return Module.of("tasks/layout/cuda/forces.cu", **constants, MAX_NEGATIVES=MAX_NEGATIVES)
