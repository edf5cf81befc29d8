"""The features that a request gives for one new node or item, read as a row of the job's file."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import numpy as np

from gpu_core.data.datasets import category_name
from gpu_core.data.readers.source import excerpt, excerpts
from gpu_core.results.schemas import FeatureValue
from gpu_core.results.scorer import InvalidNodeError
from gpu_core.tasks.features.scaling import Scaled, Scaling

ByColumn = Mapping[str, FeatureValue]


class RowReader:
    def __init__(self, scaling: Scaling) -> None:
        self._scaling = scaling
        self._by_type = {type_: RowReader(own) for type_, own in scaling.by_type.items()}
        self._numbers = {
            str(name): place for place, name in enumerate(scaling.columns or range(scaling.numbers))
        }
        self._categories: dict[str, dict[str, int]] = {}
        for place, (column, value) in enumerate(scaling.categories):
            places = self._categories.setdefault(column, {})
            places[value] = place
            if value in ("false", "true"):  # a text file's booleans may also come as numbers
                places.setdefault(str(int(value == "true")), place)
        # As in their files: a table's empty cell is its column's mean, and a matrix's is 0.
        self._empty = np.array(scaling.means[: scaling.numbers])
        if scaling.columns is None or scaling.method == "tfidf":
            self._empty[:] = 0

    def scaled(
        self,
        given: list[FeatureValue] | ByColumn,
        warn: Callable[[str], None],
        id_: str | None = None,
    ) -> Scaled:
        """The row, whose `values` are float32[scaled features]. Raises InvalidNodeError.

        With features for several types, the node's `id_` says which these are.
        """
        if self._by_type:
            return self._of_type((id_ or "").partition(":")[0], given, warn)
        numbers, categories = (
            self._from_list(given) if isinstance(given, list) else self._from_columns(given, warn)
        )
        numbers = np.where(np.isnan(numbers), self._empty, numbers)
        places = []
        for column, value in categories.items():
            known, tags = (
                self._categories[column],
                _tags(value, self._scaling.separators.get(column)),
            )
            places += [known.get(name, -1) for name in tags]
            if unknown := [name for name in tags if name and name not in known]:
                warn(f"The job knows no {excerpts(unknown)} in {excerpt(column)}, and left it out.")
        values, center = self._scaling.apply(numbers[None], np.array([places], np.int32))
        return Scaled((values.toarray() if self._categories else values)[0], center)

    def _of_type(
        self, type_: str, given: list[FeatureValue] | ByColumn, warn: Callable[[str], None]
    ) -> Scaled:
        if type_ not in self._by_type:
            raise InvalidNodeError(
                f"The job has features for the types {excerpts([*self._by_type])}. Give an `id` "
                "that starts with one of them and a colon, or leave `features` out."
            )
        blocks = {name: np.zeros(len(own.factors)) for name, own in self._scaling.by_type.items()}
        blocks[type_] = self._by_type[type_].scaled(given, warn).values
        numbers = np.concatenate([*blocks.values()])[None]
        values, center = self._scaling.apply(numbers, np.empty((1, 0), np.int32))
        return Scaled(values[0], center)

    def _from_list(self, given: list[FeatureValue]) -> tuple[np.ndarray, ByColumn]:
        """The numbers, with NaN where one is empty, and the categories."""
        count = len(self._numbers)
        if len(given) not in (count, count + len(self._categories)):
            also = f", and then values of {', '.join(self._categories)}" * bool(self._categories)
            raise InvalidNodeError(
                f"It has {len(given):,} features. Give {count:,} numbers{also}, or give them by "
                "column."
            )
        categories = dict(zip(self._categories, given[count:], strict=False))
        return _as_numbers(self._numbers, given[:count]), categories

    def _from_columns(
        self, given: ByColumn, warn: Callable[[str], None]
    ) -> tuple[np.ndarray, ByColumn]:
        numeric = {column: given[column] for column in given if column in self._numbers}
        categories = {column: given[column] for column in given if column in self._categories}
        if unused := sorted(given.keys() - numeric.keys() - categories.keys()):
            problem = f"The job's features have no column {excerpts(unused)}."
            if len(unused) == len(given):
                known = excerpts([*self._numbers, *self._categories])
                raise InvalidNodeError(f"{problem} Their columns are {known}.")
            warn(f"{problem} The other values were used.")
        numbers = np.full(len(self._numbers), np.nan)
        numbers[[self._numbers[it] for it in numeric]] = _as_numbers(numeric, [*numeric.values()])
        return numbers, categories


def _tags(value: FeatureValue, separator: str | None) -> list[str]:
    tags = value.split(separator) if separator and isinstance(value, str) else [value]
    return sorted(set(map(category_name, tags)))


def _as_numbers(columns: Iterable[str], values: list[FeatureValue]) -> np.ndarray:
    with suppress(ValueError):  # all at once, unless some text is empty or no number
        return np.array(values, np.float64)
    numbers = []
    for column, value in zip(columns, values, strict=True):
        try:
            numbers.append(math.nan if value is None or value == "" else float(value))
        except ValueError:
            problem = f"The feature {column!r} is {excerpt(str(value))}."
            raise InvalidNodeError(f"{problem} Give a number, or null.") from None
    return np.array(numbers)
