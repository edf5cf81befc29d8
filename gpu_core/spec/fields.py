"""Building blocks of job specs."""

import math
import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict
from pydantic_core import ErrorDetails


class Section(BaseModel):
    """A part of a spec. A misspelt field is an error, never a silently used default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def _whole_size(value: object) -> object:
    """Pydantic reads only the start of the text, and so takes `1,5 MB` for one byte."""
    if isinstance(value, str) and not re.fullmatch(r"\s*\d*\.?\d+\s*[a-zA-Z]*\s*", value):
        raise ValueError("Give one number, with a point for any fraction, and a unit: 1.5 GiB")
    return value


Size = Annotated[ByteSize, BeforeValidator(_whole_size)]
"""A number of bytes, or text such as `8GiB`."""


def explain(error: ErrorDetails) -> str:
    """One of pydantic's complaints, in words for the user."""
    if error["type"] == "extra_forbidden":
        return "There is no such field; check its spelling"
    return error["msg"].removeprefix("Value error, ")


def readable(size: int) -> str:
    """A number of bytes as messages spell it."""
    return ByteSize(size).human_readable(separator=" ")


def rounded_up(size: int) -> int:
    """The next size that `readable` spells exactly, so that a user can type it back."""
    unit = 1024 ** ((size.bit_length() - 1) // 10)
    return int(math.ceil(10 * size / unit) / 10 * unit)
