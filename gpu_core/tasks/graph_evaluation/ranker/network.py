"""The ranker's network, as `link_ranker.json` holds it."""

from functools import cached_property
from typing import BinaryIO, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from gpu_core.results.files import Files
from gpu_core.spec.errors import InputError
from gpu_core.tasks.task import LINK_RANKER

UNITS = 32


class Network(BaseModel):
    """score = output . max(0, hidden @ signals). The first signal is always 1."""

    format_version: Literal[1] = 1
    edges: int
    """The size of the graph that it was fitted for."""

    directed: bool
    both_ways: bool
    """Whether the vectors' score of the opposite link is a signal too."""

    hidden: list[list[float]] = Field(min_length=UNITS, max_length=UNITS)
    output: list[float] = Field(min_length=UNITS, max_length=UNITS)

    @classmethod
    def read(cls, files: Files) -> Self:
        try:
            return cls.model_validate_json(files.read(LINK_RANKER).to_pybytes())
        except ValidationError:
            raise InputError(
                f"{LINK_RANKER} is damaged, or is from a newer graphkiln. Download it again, or "
                "upgrade."
            ) from None

    def write(self, file: BinaryIO) -> None:
        file.write(self.model_dump_json().encode())

    def scores(self, signals: np.ndarray) -> np.ndarray:
        """float32[signals, pairs] -> float32[pairs]"""
        hidden, output = self._layers
        units = hidden @ signals
        return output @ np.maximum(units, 0, out=units)

    @cached_property
    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.hidden, np.float32), np.array(self.output, np.float32)
