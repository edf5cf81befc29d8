"""The spec as users send it: `model` is one of the catalog's, and `params` are that model's."""

import operator
from collections.abc import Mapping
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
)

from gpu_core.catalog import MODELS, task_of
from gpu_core.spec.config import Config
from gpu_core.spec.spec import Spec
from gpu_core.tasks.task import INDEX, NEIGHBOR_INDEX


def _fold_case(name: object) -> object:
    return name.lower() if isinstance(name, str) else name


if TYPE_CHECKING:
    ModelName = str
    ModelParams = Any
else:
    ModelName = Annotated[Literal[tuple(MODELS)], BeforeValidator(_fold_case)]
    ModelParams = reduce(operator.or_, (model.params for model in MODELS.values()))


class TrainingSpec(Spec):
    """Everything about a job but its dataset."""

    model: ModelName
    params: ModelParams = Field(default_factory=dict, validate_default=True)
    """The model's own parameters."""

    @field_validator("params", mode="wrap")
    @classmethod
    def _params_of_the_model(cls, value: object, _: object, info: ValidationInfo) -> object:
        # Trying the union's members in turn would report errors about the other models.
        if "model" not in info.data:
            return value
        return MODELS[info.data["model"]].params.model_validate(value)

    @field_validator("outputs")
    @classmethod
    def _written_by_the_model(
        cls, names: list[str] | None, info: ValidationInfo
    ) -> list[str] | None:
        if "model" in info.data:
            known = task_of(info.data["model"]).all_artifacts
            known += (INDEX, NEIGHBOR_INDEX) if info.data.get("index") else ()
            if unknown := [name for name in names or () if name not in known]:
                raise ValueError(
                    f"{info.data['model']} writes no {unknown[0]!r}. Choose from {', '.join(known)}"
                )
        return names

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """A return type would replace the fields in the schema."""
        fields = serialize(self)
        if self.tune and "params" in fields:  # a default that was written out is not searched
            given = self.params.model_fields_set
            fields["params"] = {
                name: fields["params"][name] for name in fields["params"] if name in given
            }
        return fields

    def config(self) -> Config[Any]:
        """The run that this spec describes. Its defaults must have been filled in."""
        return Config.of(self, MODELS[self.model].resolved_params)

    def value_at(self, path: str) -> Any:
        """`path` is dotted, such as `params.window`."""
        return operator.attrgetter(path)(self)

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """The spec with new values, given by their dotted paths. Raises ValidationError."""
        fields = self.model_dump()
        for path, value in values.items():
            section, _, field = path.rpartition(".")
            if section:
                fields[section] = {**(fields[section] or {}), field: value}
            else:
                fields[field] = value
        return self.model_validate(fields)


class JobSpec(TrainingSpec):
    dataset: str
    """The id of the dataset to train on, or for a layout that of a job that has succeeded."""
