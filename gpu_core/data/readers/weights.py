"""Weights that a walk can follow."""

import numpy as np
import pyarrow as pa

from gpu_core.data.readers.decimals import NumberParser
from gpu_core.data.readers.lines import Lines
from gpu_core.data.readers.source import Source

_HEAVIEST = float(np.finfo(np.float32).max)
_REMEDY = "Correct it, or set the `weight` option to another column or to `none`."


def check_weights(weights: np.ndarray, lines: Lines) -> np.ndarray:
    lines.refuse(weights < 0, f"the weight is negative, so no walk could follow it. {_REMEDY}")
    lines.refuse(~(weights <= _HEAVIEST), f"the weight is not a finite number. {_REMEDY}")
    return weights


class WeightParser(NumberParser):
    def __init__(self, source: Source, delimiter: str | None = None) -> None:
        super().__init__(source, delimiter, "the weight", _REMEDY)

    def parse(self, text: pa.Array, lines: Lines) -> np.ndarray:
        return check_weights(super().parse(text, lines), lines)
