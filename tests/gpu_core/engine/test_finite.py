import numpy as np
import pytest

from gpu_core.engine.tables import HostTable
from gpu_core.engine.training import check_finite
from gpu_core.spec.config import NO_OPTIMIZER
from gpu_core.spec.errors import DivergedError


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("others", [[-65504, 65504], [-65504, -0.0], [0, 65504]])
@pytest.mark.parametrize("wrong", [np.inf, -np.inf, np.nan, -np.nan])
def test_one_number_that_is_not_finite_is_found_among_any_others(dtype, others, wrong):
    values = np.array([others] * 3, dtype)
    check_finite([HostTable.of(values)], NO_OPTIMIZER)
    values[1, 1] = wrong
    with pytest.raises(DivergedError):
        check_finite([HostTable.of(values)], NO_OPTIMIZER)
