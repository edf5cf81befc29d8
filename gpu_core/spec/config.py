"""The resolved configuration of one run, which is what footprints, runners and the engine take.

A request (`Spec`) may leave fields to the data. Once the defaults are in, `Config` has them all.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, create_model

from gpu_core.spec.fields import Section
from gpu_core.spec.spec import (
    EvaluateSpec,
    InitFromSpec,
    OptimizerName,
    ResourcesSpec,
    Schedule,
    Spec,
)

Params = TypeVar("Params", bound=Section, covariant=True)


@cache
def request_type(params: type[Section]) -> type[Section]:
    """A model's `params` as a request has them: each required field may be left to the data."""
    optional: dict[str, Any] = {}
    for name, field in params.model_fields.items():
        if field.is_required():
            kind: Any = field.annotation
            details = (Field(description=field.description), *field.metadata)
            optional[name] = (Annotated[kind | None, *details], None)
    return create_model(
        params.__name__,
        __base__=params,
        __doc__=params.__doc__,
        # The class has no source, and the search for it would slow every start.
        __cls_kwargs__={"use_attribute_docstrings": False},
        **optional,
    )


@dataclass(frozen=True)
class Optimizer:
    name: OptimizerName
    lr: float
    schedule: Schedule


NO_OPTIMIZER = Optimizer("sgd", 0, "constant")
"""The optimizer of a model that takes no gradient steps."""


@dataclass(frozen=True)
class Config(Generic[Params]):
    """One run, with nothing left to choose. `Spec` explains the fields."""

    model: str
    dim: int
    """0 for a model that makes no vectors."""
    epochs: float
    """1 for a model that works in a single pass."""
    params: Params
    optimizer: Optimizer
    seed: int
    deterministic: bool
    checkpoint_seconds: float
    features: str | list[str] | None
    init_from: InitFromSpec | None
    evaluate: EvaluateSpec
    resources: ResourcesSpec
    refits: bool
    request: Spec
    """The request with its defaults written out, which is how a run is stored and shown."""

    @classmethod
    def of(cls, request: Spec, params: type[Params]) -> "Config[Params]":
        """Raises ValidationError unless the defaults have been filled in."""
        return cls(
            model=request.model,
            dim=request.dim or 0,
            epochs=1 if request.epochs is None else request.epochs,
            params=params.model_validate(vars(request.params)),
            optimizer=Optimizer(**vars(request.optimizer))
            if request.optimizer.name
            else NO_OPTIMIZER,
            seed=request.seed,
            deterministic=request.deterministic,
            checkpoint_seconds=request.checkpoint_seconds,
            features=request.features,
            init_from=request.init_from,
            evaluate=request.evaluate,
            resources=request.resources,
            refits=request.refits,
            request=request,
        )
