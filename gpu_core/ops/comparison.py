"""How a query vector is compared with a candidate."""

from enum import IntEnum
from typing import NamedTuple


class Comparison(IntEnum):
    DOT = 0
    EUCLIDEAN = 1
    MODULI = 2
    """The sum of the difference's moduli. Its numbers are real, or complex in two parts."""


class Metric(NamedTuple):
    comparison: Comparison = Comparison.EUCLIDEAN
    parts: int = 1
    part_size: int = 0
    """For `MODULI`, a vector is `parts` contiguous pieces of this size."""
