"""The sparse product's CUDA source, with its constants. Needs no GPU."""

from gpu_core.devices.cuda.source import Module

COLUMNS_OF_A_LANE = 4
PRODUCT = Module.of("ops/sparse/product.cu", COLUMNS_OF_A_LANE=COLUMNS_OF_A_LANE, ROWS_AT_ONCE=8)
