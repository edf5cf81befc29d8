"""The section `tune` of a spec."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gpu_core.spec.fields import Section

MAX_TRIALS = 1000

Value = bool | int | float | str


class Range(Section):
    """Whole numbers for a field that takes only those."""

    low: float
    high: float
    log: bool = False
    """Try each order of magnitude equally often."""

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be below `high`. For a single value, set the field itself")
        if self.log and self.low <= 0:
            raise ValueError("With `log`, `low` must be above 0")
        return self


Dimension = Annotated[list[Value], Field(min_length=1, max_length=32)] | Range
Space = dict[str, Dimension]


class TuneSpec(Section):
    trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    """How many settings to try, the defaults included."""

    seconds: float | None = Field(None, gt=0, le=1e9)
    """No trial starts after this long. Without `trials`, 600."""

    metric: str | None = Field(None, max_length=100)
    """What is maximised on validation data, such as `micro_f1` or `mrr`."""

    space: Space | None = Field(None, max_length=16)
    """A list or a range for each field, such as `params.window`. Left out, the model's own.

    A field that the spec sets is not searched.
    """
