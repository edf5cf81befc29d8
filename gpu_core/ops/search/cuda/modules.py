"""The search's CUDA source, with its constants. Needs no GPU."""

from gpu_core.devices.cuda.source import Module, constants_in
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.ops.search.buffers import MAX_K

WARPS = 4


def nearest_module(metric: Metric) -> Module:
    own = {name.upper(): value for name, value in metric._asdict().items()}
    constants = constants_in({**Comparison.__members__, **own})
    return Module.of("ops/search/cuda/nearest.cu", WARPS=WARPS, MAX_K=MAX_K, **constants)
