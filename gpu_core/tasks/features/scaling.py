"""From raw features to centred numbers. A job saves its scaling, so that later rows match."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel
from scipy import sparse

from gpu_core.data.datasets import SparseVectors, Vectors, as_csr_array, places_among
from gpu_core.data.readers.source import excerpts
from gpu_core.data.threads import cores, map_ahead
from gpu_core.data.typed_vectors import Features, TypedVectors
from gpu_core.results.chunks import chunks
from gpu_core.spec.errors import SpecError, Warn
from gpu_core.tasks.features import ScalingMethod

_MOST_FILLED = 0.5  # of a matrix that counts as sparse
_DOMINANT = 0.99
_ENTRIES_AT_ONCE, _RANGES_OF_A_THREAD = 2**18, 4
_WORKING_COPIES = 4  # of a chunk, in float32's size
_NO_MARKS = np.empty(0, np.float32)


class Scaled(NamedTuple):
    values: Any
    """float32[rows, numbers + categories], as an array or a SciPy CSR one."""

    center: np.ndarray
    """What is still to be subtracted from each row, which would fill a sparse one."""


class Scaling(BaseModel):
    """Each category's value is a column of ones and zeros, after those of the numbers."""

    method: ScalingMethod
    columns: list[str] | None
    """The names of a table's numbers."""

    categories: list[tuple[str, str]]
    """Each one's column and value."""

    separators: dict[str, str] = {}
    """What stands between several tags in a cell, by column."""

    factors: list[float]
    """For each number and category. With `tfidf`, a number's inverse document frequency."""

    means: list[float]
    """The mean of each raw value. With `tfidf`, a number's is that of the rows of unit length."""

    by_type: dict[str, "Scaling"] = {}
    """For typed features: each type's own. Its results, side by side, are this one's numbers."""

    @property
    def numbers(self) -> int:
        return len(self.factors) - len(self.categories)

    @cached_property
    def _arrays(self) -> np.ndarray:
        return np.array([self.factors, self.means])

    @classmethod
    def fit(
        cls,
        features: Features,
        method: Literal["auto", ScalingMethod],
        warn: Warn,
        blanked: Collection[str] = (),
    ) -> tuple[Self, Scaled]:
        """A scaling and the features scaled by it. `blanked` columns are known to be constant."""
        if isinstance(features, TypedVectors):
            return cls._fit_types(features, method, warn, blanked)
        numbers, columns, weighted = numbers_of(features), getattr(features, "columns", None), None
        is_chosen = method == "auto"
        if method == "auto":
            method = "standardize" if columns is not None else _method_for(numbers)
        if method == "tfidf":
            rows = numbers.shape[0]
            factors = 1 + np.log((1 + rows) / (1 + _column_sums(numbers, counting=True)))
            means = _column_sums(weighted := _tfidf(numbers, factors)) / rows
        else:
            means, variances = _moments(numbers)
            idle = [] if columns is None else columns.filter(variances == 0).to_pylist()
            if constant := [name for name in idle if name not in blanked]:
                warn(f"These features are constant, and have no effect: {excerpts(constant)}.")
            if is_chosen and variances.max(initial=0) > _DOMINANT * variances.sum():
                method = "standardize"  # one column's unit would drown all the others
            if method == "none":  # one factor, which only keeps float32 in range
                variances = np.full_like(variances, variances.sum() / max(len(variances), 1))
            factors = _inverse_root(variances)
        shares, category_factors = _category_statistics(features)
        if not (factors.any() or len(shares)):
            raise SpecError("features", "All their rows are the same. Check the file.")
        scaling = cls(
            method=method,
            columns=None if columns is None else columns.to_pylist(),
            categories=_categories_of(features),
            separators=getattr(features, "separators", None) or {},
            factors=np.r_[factors, category_factors].tolist(),
            means=np.r_[means, shares].tolist(),
        )
        return scaling, scaling.apply(*scaling.match(features, warn), weighted)

    @classmethod
    def _fit_types(
        cls,
        features: TypedVectors,
        method: Literal["auto", ScalingMethod],
        warn: Warn,
        blanked: Collection[str],
    ) -> tuple[Self, Scaled]:
        """Each type is scaled by itself, and then so that its rows spread as far as the others'."""
        fitted = {it: cls.fit(own, method, warn, blanked) for it, own in features.by_type.items()}
        blocks = [scaled.values for _, scaled in fitted.values()]
        spreads = np.array([_moments(block)[1].sum() for block in blocks])
        numbers = _side_by_side(blocks)
        scaling = cls(
            method="none",
            columns=None,
            categories=[],
            factors=np.repeat(_inverse_root(spreads), [it.shape[1] for it in blocks]).tolist(),
            means=(_column_sums(numbers) / numbers.shape[0]).tolist(),
            by_type={type_: own for type_, (own, _) in fitted.items()},
        )
        return scaling, scaling.apply(numbers, np.empty((numbers.shape[0], 0), np.int32))

    def apply(self, numbers: Any, categories: np.ndarray, weighted: Any = None) -> Scaled:
        """numbers[rows, self.numbers], and categories[rows, any]: places in ours, or -1.

        `weighted` is the numbers' tf-idf, where that is at hand.
        """
        count, (factors, means) = self.numbers, self._arrays
        center = means * factors
        if self.method == "tfidf":
            values = _tfidf(numbers, factors[:count]) if weighted is None else weighted
            center[:count] = means[:count]
        elif sparse.issparse(numbers):
            values = _with_data(numbers, numbers.data * factors[numbers.indices])
        else:  # centred at once, or a large mean would round the differences away
            values, center[:count] = np.empty(numbers.shape, np.float32), 0

            def scale(rows: slice) -> None:
                values[rows] = (numbers[rows] - means[:count]) * factors[:count]

            list(_by_rows(scale, numbers))
        if self.categories:
            values = _as_sparse(values, categories, factors[count:].astype(np.float32))
        return Scaled(values, center.astype(np.float32))

    def match(self, features: Features, warn: Warn) -> tuple[Any, np.ndarray]:
        """The arguments of `apply`. A table's columns and categories are matched by name."""
        given = features.by_type if isinstance(features, TypedVectors) else {}
        if given.keys() != self.by_type.keys():
            had = f"for the types {excerpts([*self.by_type])}" if self.by_type else "in one dataset"
            raise SpecError("features", f"The job of `init_from` had them {had}. Give them so too.")
        if isinstance(features, TypedVectors):
            return self._match_types(features, warn), np.empty((len(features.ids), 0), np.int32)
        numbers, columns = numbers_of(features), getattr(features, "columns", None)
        remedy = "Give the same columns as then, or leave `init_from` out."
        if self.columns is not None and columns is not None:
            if columns.to_pylist() != self.columns:
                places = places_among(pa.array(self.columns, columns.type), columns)
                if (places < 0).any():
                    cause = (
                        f"The job of `init_from` had the column {self.columns[places.argmin()]!r}"
                    )
                    raise SpecError("features", f"{cause}, which these lack. {remedy}")
                numbers = numbers[:, places]
        elif numbers.shape[1] != self.numbers:
            cause = f"They have {numbers.shape[1]:,} numbers, and `init_from` had {self.numbers:,}."
            raise SpecError("features", f"{cause} {remedy}")
        theirs = _categories_of(features)
        if absent := sorted(dict(self.categories).keys() - dict(theirs).keys()):
            warn(f"Categories of `init_from` are missing, and count as empty: {excerpts(absent)}.")
        if isinstance(features, SparseVectors) or features.categories is None:
            return numbers, np.empty((numbers.shape[0], 0), np.int32)
        place = {category: index for index, category in enumerate(self.categories)}
        ours = [place.get(category, -1) for category in theirs]
        return numbers, np.array([*ours, -1], np.int32)[features.categories]

    def _match_types(self, features: TypedVectors, warn: Warn) -> Any:
        """The rows in the order of `features`, and the columns in that of `by_type`."""
        blocks = [
            own.apply(*own.match(features.by_type[type_], warn)).values
            for type_, own in self.by_type.items()
        ]
        starts = np.cumsum([0, *(block.shape[0] for block in blocks)])
        rows = dict(zip(self.by_type, starmap(np.arange, pairwise(starts)), strict=True))
        return _side_by_side(blocks)[np.concatenate([rows[type_] for type_ in features.by_type])]


def _side_by_side(blocks: list[Any]) -> Any:
    """A block-diagonal CSR array. SciPy's own `block_diag` would go through coordinates."""
    starts, parts = np.cumsum([0, *(block.shape[1] for block in blocks)]).tolist(), []
    for start, own in zip(starts, map(_as_sparse, blocks), strict=False):
        arrays = (own.data, own.indices + start, own.indptr)
        parts.append(sparse.csr_array(arrays, (own.shape[0], starts[-1])))
    return sparse.vstack(parts, "csr")


def numbers_of(features: Vectors | SparseVectors) -> Any:
    return features.values if isinstance(features, Vectors) else features.matrix()


def _method_for(numbers: Any) -> ScalingMethod:
    """Counts of words or tags, however they are stored, are mostly 0 and never below."""
    stored = numbers.data if sparse.issparse(numbers) else numbers
    if stored.min(initial=0) < 0:
        return "none"
    filled = numbers.nnz if sparse.issparse(numbers) else np.count_nonzero(numbers)
    return "tfidf" if filled <= _MOST_FILLED * numbers.shape[0] * numbers.shape[1] else "none"


def _tfidf(counts: Any, idf: np.ndarray) -> Any:
    """Logarithms of the counts, weighted by column, in rows of unit length."""
    if not sparse.issparse(counts):
        weighted = np.empty(counts.shape, np.float32)
        for part in chunks(len(counts), _WORKING_COPIES * len(idf) + 1):
            weighted[part] = _tfidf(_as_sparse(counts[part]), idf).toarray()
        return weighted
    data, factors, offsets = np.empty(counts.nnz, np.float32), idf.astype(np.float32), counts.indptr

    def weigh(rows: slice) -> None:
        ends = offsets[rows.start : rows.stop + 1]
        own, sizes = slice(ends[0], ends[-1]), np.diff(ends)
        values = np.abs(counts.data[own], out=data[own], casting="same_kind")
        np.copysign(np.log1p(values, out=values), counts.data[own], out=values)
        values *= factors.take(counts.indices[own])
        squares = np.add.reduceat(values**2, ends[:-1][sizes > 0] - ends[0])
        values *= np.repeat(_inverse_root(squares), sizes[sizes > 0])

    list(_by_rows(weigh, counts))
    return _with_data(counts, data)


def _by_rows(work: Callable[[slice], Any], matrix: Any) -> Iterator[Any]:
    """Run `work` on ranges of rows with about equal entries, small enough for the cache."""
    rows, width = matrix.shape
    step = max(_ENTRIES_AT_ONCE, 4 * width)
    if sparse.issparse(matrix):
        edges = np.unique(np.searchsorted(matrix.indptr, [*range(0, matrix.nnz, step), matrix.nnz]))
    else:
        edges = np.r_[0 : rows : step // max(width, 1), rows]
    threads = min(len(edges) // _RANGES_OF_A_THREAD + 1, cores())
    return map_ahead(work, starmap(slice, pairwise(edges)), threads)


def _as_sparse(values: Any, places: np.ndarray | None = None, marks: np.ndarray = _NO_MARKS) -> Any:
    """A CSR array. SciPy would go through coordinates, on one core.

    A further column for each of the `marks` has it in the rows whose `places` name that column.
    """
    count, width = values.shape
    if sparse.issparse(values):  # sparse features have no categories
        return as_csr_array(values.data, values.indices, values.indptr, width + len(marks))
    places = np.empty((count, 0), np.int32) if places is None else places
    offsets, padded = np.zeros(count + 1, np.int64), np.append(marks, np.float32(0))

    def measure(rows: slice) -> None:
        cells = np.hstack([values[rows] != 0, padded[places[rows]] != 0])
        offsets[1:][rows] = np.count_nonzero(cells, axis=1)

    def fill(rows: slice) -> None:
        cells = np.hstack([values[rows], padded[places[rows]]])
        columns = np.empty(cells.shape, np.int32)
        columns[:, :width], columns[:, width:] = np.arange(width), width + places[rows]
        own, is_filled = slice(offsets[rows.start], offsets[rows.stop]), cells != 0
        data[own], indices[own] = cells[is_filled], columns[is_filled]

    list(_by_rows(measure, values))
    size = np.cumsum(offsets, out=offsets)[-1]
    data, indices = np.empty(size, values.dtype), np.empty(size, np.int32)
    list(_by_rows(fill, values))
    return as_csr_array(data, indices, offsets, width + len(marks))


def _column_sums(numbers: Any, counting: bool = False) -> np.ndarray:
    """Each column's sum in float64. With `counting`, each number but 0 counts as 1."""
    if not sparse.issparse(numbers):
        return np.count_nonzero(numbers, axis=0) if counting else numbers.sum(0, np.float64)

    def of_rows(rows: slice) -> np.ndarray:
        own = slice(numbers.indptr[rows.start], numbers.indptr[rows.stop])
        weights = None if counting else numbers.data[own]  # no zeros are stored
        return np.bincount(numbers.indices[own], weights, numbers.shape[1])

    return sum(_by_rows(of_rows, numbers), np.zeros(numbers.shape[1]))


def _with_data(matrix: Any, data: np.ndarray) -> Any:
    arrays = (data.astype(np.float32, copy=False), matrix.indices, matrix.indptr)
    return sparse.csr_array(arrays, matrix.shape)


def _moments(numbers: Any) -> tuple[np.ndarray, np.ndarray]:
    """float64[columns]: the means and variances. A constant column's is exactly 0."""
    rows, width = numbers.shape
    if sparse.issparse(numbers):
        means, zeros = _column_sums(numbers) / rows, rows - _column_sums(numbers, counting=True)
        squares = np.bincount(numbers.indices, (numbers.data - means[numbers.indices]) ** 2, width)
        return means, (squares + zeros * means**2) / rows
    first = numbers[0].astype(np.float64)

    def of_rows(part: slice) -> np.ndarray:
        offsets = numbers[part] - first
        return np.stack([offsets.sum(axis=0), np.einsum("ij,ij->j", offsets, offsets)])

    sums, squares = sum(_by_rows(of_rows, numbers), np.zeros((2, width)))
    return first + sums / rows, squares / rows - (sums / rows) ** 2


def _inverse_root(squares: np.ndarray) -> np.ndarray:
    """0 for 0."""
    return 1 / np.sqrt(np.where(squares > 0, squares, np.inf))


def _categories_of(features: Vectors | SparseVectors) -> list[tuple[str, str]]:
    if isinstance(features, SparseVectors) or not features.category_values:
        return []
    assert features.category_columns is not None
    names = (features.category_columns, features.category_values)
    return list(zip(*(each.to_pylist() for each in names), strict=True))


def _category_statistics(features: Vectors | SparseVectors) -> tuple[np.ndarray, np.ndarray]:
    """Each value's share of the rows, and a factor that gives its whole column the variance 1.

    Empty cells count as all different, or the few filled ones of a column would stand far out.
    """
    if isinstance(features, SparseVectors) or features.categories is None:
        return np.empty(0), np.empty(0)
    places, columns = features.categories, [column for column, _ in _categories_of(features)]
    shares = np.bincount(places[places >= 0], minlength=len(columns)) / len(places)
    column_of = np.unique(columns, return_inverse=True)[1]
    tags = np.maximum(np.bincount(column_of, shares), 1)  # in the average cell
    return shares, _inverse_root(tags - np.bincount(column_of, shares**2))[column_of]
