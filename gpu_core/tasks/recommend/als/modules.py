"""The CUDA source of ALS, with its constants. Needs no GPU."""

from gpu_core.devices.cuda.source import Module
from gpu_core.tasks.recommend.als.kernels import SOLVED_SQUARE

MOST_WARPS = 16


def steps_module(width: int) -> Module:
    constants = {"WIDTH": width, "MOST_WARPS": MOST_WARPS, "SOLVED_SQUARE": SOLVED_SQUARE}
    return Module.of("tasks/recommend/als/steps.cu", **constants)
