"""The weights of edges and interactions: finite, and not negative."""

import numpy as np
import pyarrow as pa

from gpu_core.data.columns import Column, chunks
from gpu_core.data.readers.decimals import NumberParser
from gpu_core.data.readers.lines import Lines
from gpu_core.data.readers.source import Source

_HEAVIEST = float(np.finfo(np.float32).max)
_REMEDY = "Correct it, or set the `weight` option to another column or to `none`."
_NEGATIVE = {
    "graph": f"the weight is negative, so no walk could follow it. {_REMEDY}",
    "interactions": "the weight is negative, but a weight says how sure it is that the user likes "
    "the item. Remove the rows of dislikes, or set the `weight` option to `none` to count every "
    "row as liking.",
}


class WeightParser(NumberParser):
    def __init__(self, source: Source, delimiter: str | None = None) -> None:
        super().__init__(source, delimiter, "the weight", _REMEDY)

    def parse(self, text: pa.Array, lines: Lines) -> np.ndarray:
        """A column that has numbers for its type is taken as it is."""
        if pa.types.is_floating(text.type) or pa.types.is_integer(text.type):
            weights = text.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        else:
            weights = super().parse(text, lines)
        lines.refuse(weights < 0, _NEGATIVE[self._source.kind])
        lines.refuse(~(weights <= _HEAVIEST), f"the weight is not a finite number. {_REMEDY}")
        return weights


def warn_of_ratings(source: Source, weights: Column) -> None:
    """Counts are small whole numbers too, but among those the smallest is the commonest."""
    halves = np.zeros(21, np.int64)
    for chunk in chunks(weights):
        if chunk.max() > 10 or (2 * chunk % 1).any():
            return
        halves += np.bincount((2 * chunk[chunk > 0]).astype(np.uint8), minlength=len(halves))
    heading = str(source.read_as.get("columns", {}).get("weight", "")).lower()
    is_named_so = "rat" in heading or "star" in heading
    if np.count_nonzero(halves) > 1 and (is_named_so or halves.argmax() > (halves > 0).argmax()):
        source.warn(
            "The weights look like ratings. A weight is the confidence that the user likes the "
            "item, so a low rating counts as weak liking, not as dislike. Remove such rows if "
            "they are dislikes, or set the `weight` option to `none` to count all rows alike."
        )
