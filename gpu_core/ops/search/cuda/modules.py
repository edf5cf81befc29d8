"""The search's CUDA source, with its constants. Needs no GPU."""

from gpu_core.devices.cuda.source import Module
from gpu_core.ops.search.buffers import MAX_K

WARPS = 4
NEAREST = Module.of("ops/search/cuda/nearest.cu", WARPS=WARPS, MAX_K=MAX_K)
