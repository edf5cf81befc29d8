"""A new node's vector, by the formula of `vectors.py`. Its neighbours' vectors stay as they are."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from gpu_core.data.categories import category_name
from gpu_core.results.query.embedder import Embedder, InvalidNodeError
from gpu_core.results.query.schemas import FeatureValue, NewNode
from gpu_core.results.query.scorer import Exported
from gpu_core.tasks.propagation.projection import AXES_FILE, MESSAGES, PROJECTION_FILE, Projection
from gpu_core.tasks.propagation.scaling import Scaling


def open_embedder(results: Exported) -> Embedder:
    with results.open_file(PROJECTION_FILE) as file:
        projection = Projection.model_validate_json(file.read())
    if projection.scaling is None:
        return Embedder(results.mapped_vectors(MESSAGES))
    return FeatureEmbedder(results, projection.scaling, projection.mean_weight)


class FeatureEmbedder(Embedder):
    def __init__(self, results: Exported, scaling: Scaling, mean_weight: float | None) -> None:
        super().__init__(results.mapped_vectors(MESSAGES))
        self._scaling, self._mean_weight = scaling, mean_weight
        self._axes, self._self_weight = (
            results.mapped_array(AXES_FILE),
            results.params["self_weight"],
        )
        self._numbers = {
            str(name): place for place, name in enumerate(scaling.columns or range(scaling.numbers))
        }
        self._categories: dict[str, dict[str, int]] = {}
        for place, (column, value) in enumerate(scaling.categories):
            self._categories.setdefault(column, {})[value] = place
        # As in their files: a table's empty cell is its column's mean, and a matrix's is 0.
        self._empty = np.array(scaling.means[: scaling.numbers])
        if scaling.columns is None or scaling.method == "tfidf":
            self._empty[:] = 0

    def vector(self, node: NewNode, rows: np.ndarray, warn: Callable[[str], None]) -> np.ndarray:
        if node.features is None and not len(rows):
            raise InvalidNodeError("Give its `features`, its `neighbors`, or both.")
        vector, degree = self._mean(node, rows), float(len(rows))
        if node.weights and self._mean_weight:
            degree = sum(node.weights) / self._mean_weight
        of_features = vector[: self._axes.shape[1]]
        of_features *= math.sqrt(degree)
        if node.features is not None:
            own = self._project(self._by_column(node.features), warn)
            of_features += own * (self._self_weight if len(rows) else 1)
        return vector

    def _by_column(
        self, features: list[FeatureValue] | dict[str, FeatureValue]
    ) -> Mapping[str, FeatureValue]:
        if isinstance(features, dict):
            return features
        columns = [*self._numbers, *self._categories]
        if len(features) not in (len(self._numbers), len(columns)):
            also = f", and then values of {', '.join(self._categories)}" * bool(self._categories)
            raise InvalidNodeError(
                f"It has {len(features):,} features. Give {len(self._numbers):,} numbers{also}, or "
                "give them by column."
            )
        return dict(zip(columns, features, strict=False))

    def _project(
        self, given: Mapping[str, FeatureValue], warn: Callable[[str], None]
    ) -> np.ndarray:
        numbers, categories, unused = self._empty.copy(), [], []
        for column, value in given.items():
            if column in self._numbers:
                if not math.isnan(number := _number(column, value)):
                    numbers[self._numbers[column]] = number
            elif column in self._categories:
                categories.append(self._categories[column].get(category_name(value), -1))
            else:
                unused.append(column)
        if unused:
            known = ", ".join([*self._numbers, *self._categories][:8])
            problem = f"The job's features have no column {unused[0][:100]!r}"
            if len(unused) == len(given):
                raise InvalidNodeError(f"{problem}. Their first columns are {known}.")
            warn(f"{problem}. Left out {len(unused):,} of the values.")
        values, center = self._scaling.apply(numbers[None], np.array([categories], np.int32))
        return ((values.toarray() if self._categories else values)[0] - center) @ self._axes


def _number(column: str, value: FeatureValue) -> float:
    try:
        return math.nan if value is None or value == "" else float(value)
    except (ValueError, OverflowError):
        problem = f"The feature {column!r} is {str(value)[:100]!r}"
        raise InvalidNodeError(f"{problem}. Give a number, or null.") from None
