import numpy as np
import pytest
from scipy import sparse

from gpu_core.ops.sparse import cpu
from gpu_core.ops.sparse.csr import Csr
from gpu_core.ops.sparse.product import open_product
from gpu_core.ops.svd.axes import leading_axes
from gpu_core.ops.svd.matrix import HostMatrix
from gpu_core.planning.buffers import Buffer


def placed(device, array):
    copy = device.allocate(Buffer("test", array.shape, array.dtype.name))
    device.compute.copy(copy, array)
    return copy


@pytest.mark.parametrize("factor", [0, -0.7])
@pytest.mark.parametrize("width", [1, 7, 43, 128, 171])
def test_the_product_equals_the_reference(device, monkeypatch, width, factor):
    monkeypatch.setattr(cpu, "_WORK_OF_A_PIECE", 50)
    random = np.random.default_rng(width)
    dense = random.normal(size=(23, 61)).astype(np.float32)
    dense *= random.random(dense.shape) < np.r_[0, 1, np.full(19, 0.1), 0, 0][:, None]
    rows = sparse.csr_array(dense)
    table, addend = (random.normal(size=(n, width)).astype(np.float32) for n in (61, 23))
    expected = dense.astype(np.float64) @ table + factor * addend

    arrays = (rows.indptr.astype(np.int64), rows.indices, rows.data)
    matrix = Csr(*(placed(device, array) for array in arrays))
    result = placed(device, np.full_like(addend, np.nan))
    addend = placed(device, addend) if factor else result
    open_product(device)(result, matrix, placed(device, table), factor, addend)
    np.testing.assert_allclose(device.read(result), expected, atol=2e-5)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("rows", "width", "count"), [(300, 201, 7), (50, 9, 4), (50, 3, 5), (4, 201, 7)]
)
def test_the_leading_axes_hold_the_variance_of_an_exact_svd(store, rows, width, count):
    random = np.random.default_rng(0)
    values = (random.normal(size=(rows, width)) * 0.97 ** np.arange(width) + 3).astype(np.float32)
    center = values.mean(axis=0)
    axes = leading_axes(HostMatrix(store(values), center), count, random)
    centred = values.astype(np.float64) - center
    expected = np.pad(np.linalg.svd(centred, compute_uv=False), (0, count))[:count]
    np.testing.assert_allclose(np.linalg.norm(centred @ axes, axis=0), expected, 1e-3, 1e-2)
