"""Building blocks of job specs."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A part of a spec. A misspelt field is an error, never a silently used default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
