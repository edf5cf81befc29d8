"""Cleora's rounds. Each whitens the table's columns, and then smooths it in one or more passes.

With T as the neighbours' mean, a pass multiplies the table by T + s for four shifts s, and scales
its rows to length 1. Scaling after every product is hardly better, and this way a pass can take a
slab of columns at a time. Whitening keeps the columns from all becoming the same.
"""

from contextlib import closing

import numpy as np
from scipy.linalg import lapack

from gpu_core.devices.cpu.device import CpuDevice
from gpu_core.devices.cpu.products import confine_blas
from gpu_core.ops.svd.cpu import by_blocks, summed_over_blocks
from gpu_core.tasks.propagation.cleora.config import CleoraParams
from gpu_core.tasks.propagation.cleora.cpu import HostRows
from gpu_core.tasks.propagation.cleora.kernels import Rows
from gpu_core.tasks.propagation.propagator import NodeTables, Propagator

Shifts = tuple[float, ...]

# Where neighbours stay very alike, all that the table holds has an eigenvalue near 1. The Chebyshev
# polynomial that damps the eigenvalues from -1 to 0.8 tells those apart in under half the products.
_SMOOTH, _DAMPED = 0.85, 0.8
_CHEBYSHEV: Shifts = tuple(
    float((1 - _DAMPED) / 2 - (1 + _DAMPED) / 2 * np.cos(np.pi * (root + 0.5) / 4))
    for root in range(4)
)
_PASSES_TIMES_GAP = 0.35  # the gap is 1 less the table's typical eigenvalue

# The very last product is a plain mean, which gives a new node the vector of an old one like it.
_LAST: Shifts = (0.6, 0.6, 0.6, 0)
_LEAST_VARIANCE = 1e-6  # of a row's squared length. Less is rounding, and must not be blown up.


def cleora(
    propagator: Propagator,
    params: CleoraParams,
    dim: int,
    key: int,
    earlier: np.ndarray | None = None,
    is_coarse: bool = False,
) -> NodeTables:
    """Each vector is the mean of its neighbours' messages, scaled to length 1, or else zero.

    `earlier` are the vectors to go on from and to stay close to, with zeros for new nodes.
    `is_coarse` adds a pass at the end, which favours the large communities.
    """
    confine_blas()
    eigenvalue = length = 0.0
    with closing(_open_rows(propagator, dim)) as rows:
        if earlier is None:
            rows.randomize(key)
        else:
            rows.write(_continued(earlier, key))
            rows.normalize()
        for remaining in reversed(range(params.rounds)):
            if remaining == params.rounds // 2:  # it delays launches, which later rounds can afford
                rows.prepare_host()
            _whiten(rows)
            shifts, passes = _schedule(eigenvalue, params)
            for number in range(passes if remaining or is_coarse else passes - 1):
                propagator.filter(rows.table, shifts)
                rows.normalize()
                if number == 0:
                    length = rows.mean_length()
            eigenvalue = _typical_eigenvalue(shifts, length)
            propagator.advance(dim if remaining else 0)
        messages = propagator.filter_with_messages(rows.table, _LAST)
        rows.normalize()
        tables = NodeTables(*rows.on_host(messages))
    if earlier is not None:
        _align(tables, earlier)
    propagator.advance(dim)
    return tables


def _open_rows(propagator: Propagator, dim: int) -> Rows:
    # Unweighted, many tiny components would fill the columns, and by degree the hubs would.
    weights = np.sqrt(propagator.neighbor_counts, dtype=np.float32)
    weights /= max(weights.sum(dtype=np.float64), 1)
    if (tables := propagator.whole_tables(dim)) is None:
        return HostRows(np.zeros((len(weights), dim), np.float32), weights)
    if (work := propagator.work.rows) is None:
        return HostRows(tables[0], weights)
    from gpu_core.tasks.propagation.cleora.cuda import CudaRows

    return CudaRows(propagator.device, tables, work, weights)


def _continued(earlier: np.ndarray, key: int) -> np.ndarray:
    """The earlier vectors, and random ones in place of zeros."""
    start = np.empty_like(earlier, order="C")
    CpuDevice(0).randomize(start, start.shape[1], 1.0, key)
    np.copyto(start, earlier, where=earlier.any(axis=1, keepdims=True))
    return start


def _whiten(rows: Rows) -> None:
    """By Cholesky's factor, which takes a tenth of the time that the principal axes would."""
    mean, products = (each.astype(np.float64) for each in rows.moments())
    covariance, ridge = products - np.outer(mean, mean), _LEAST_VARIANCE * (products.trace() or 1)
    while True:
        factor, failed = lapack.dpotrf(covariance + ridge * np.eye(len(mean)))
        if not (failed and np.isfinite(ridge)):
            break
        ridge *= 100  # the sums of very many equal rows are rounded by more
    matrix = lapack.dtrtri(factor)[0]
    rows.transform(matrix.astype(np.float32, "C"), (mean @ matrix).astype(np.float32))


def _schedule(eigenvalue: float, params: CleoraParams) -> tuple[Shifts, int]:
    """A round's shifts and its number of passes."""
    if eigenvalue <= _SMOOTH:
        return (params.self_weight,) * 4, 1
    return _CHEBYSHEV, int(min(_PASSES_TIMES_GAP / max(1 - eigenvalue, 1e-6), params.max_passes))


def _typical_eigenvalue(shifts: Shifts, length: float) -> float:
    """The eigenvalue of T whose eigenvectors a pass scales by `length`."""
    eigenvalues = np.linspace(_DAMPED, 1, 301)
    return float(np.interp(length, np.add.outer(shifts, eigenvalues).prod(axis=0), eigenvalues))


def _align(tables: NodeTables, earlier: np.ndarray) -> None:
    """Turn both tables so that the vectors are nearest to the earlier ones (Procrustes)."""
    products = summed_over_blocks(lambda part: tables.vectors[part].T @ earlier[part], earlier)
    left, _, right = np.linalg.svd(products)
    rotation = (left @ right).astype(np.float32)

    def turn(part: slice) -> None:
        for table in tables:
            table[part] = table[part] @ rotation

    by_blocks(turn, earlier)
