"""The sparse product's CUDA source, with its constants. Needs no GPU."""

from gpu_core.devices.cuda.source import Module

WARPS, COLUMNS_OF_A_LANE = 8, 2
PRODUCT = Module.of(
    "ops/sparse/product.cu",
    WARPS=WARPS,
    COLUMNS_OF_A_LANE=COLUMNS_OF_A_LANE,
    ROWS_AT_ONCE=8,
    BLOCKS_AT_ONCE=4,
)
