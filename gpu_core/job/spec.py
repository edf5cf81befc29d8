"""The spec as users send it: `model` is one of the catalog's, and `params` are that model's."""

import operator
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from gpu_core.catalog import MODELS
from gpu_core.spec.spec import Spec


def _fold_case(name: object) -> object:
    return name.lower() if isinstance(name, str) else name


if TYPE_CHECKING:
    ModelName = str
    ModelParams = Any
else:
    ModelName = Annotated[Literal[tuple(MODELS)], BeforeValidator(_fold_case)]
    ModelParams = reduce(operator.or_, (model.params for model in MODELS.values()))


class TrainingSpec(Spec[Any]):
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


class JobSpec(TrainingSpec):
    dataset: str
    """The id of the dataset to train on, or for a layout that of a job that has succeeded."""
