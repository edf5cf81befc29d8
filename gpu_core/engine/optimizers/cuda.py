"""What a kernel that includes `optimizers.cuh` needs from the host."""

from typing import Any

from gpu_core.devices.cuda.source import constants_in
from gpu_core.devices.device import Array
from gpu_core.engine.optimizers import state
from gpu_core.planning.buffers import Columns


def optimizer_constants(optimizer: int) -> dict[str, float]:
    return {**constants_in(vars(state)), "OPTIMIZER": optimizer}


def rows_of(columns: Columns[Array, Any]) -> tuple[Array | None, ...]:
    """The members of `Rows`."""
    moments = (columns.first_moment, columns.second_moment)
    return (columns.values, *moments, columns.row_state, columns.lr_scale)
