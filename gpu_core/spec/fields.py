"""Building blocks of job specs."""

from pydantic import BaseModel, ConfigDict
from pydantic_core import ErrorDetails


class Section(BaseModel):
    """A part of a spec. A misspelt field is an error, never a silently used default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def explain(error: ErrorDetails) -> str:
    """One of pydantic's complaints, in words for the user."""
    if error["type"] == "extra_forbidden":
        return "There is no such field; check its spelling"
    return error["msg"].removeprefix("Value error, ")
