"""`predictions.parquet`: a label for every node of the labelled types, from any classifier."""

from collections.abc import Callable
from itertools import chain
from typing import BinaryIO, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpu_core.data.datasets import Labels, places_among
from gpu_core.data.node_types import NodeTypes
from gpu_core.data.threads import map_ahead
from gpu_core.results.artifacts import Writer
from gpu_core.results.chunks import name_chunks
from gpu_core.results.classifier import Predicted
from gpu_core.results.model import Model


class LabelledTypes(NamedTuple):
    """The types that have labels. Where ids have no types, all nodes are of one."""

    members: np.ndarray
    """bool[nodes]"""

    others: list[str]
    """The names of the other types."""

    @classmethod
    def of(cls, ids: pa.Array, labels: Labels) -> Self:
        if (types := NodeTypes.of(ids)) is None:
            return cls(np.ones(len(ids), bool), [])
        places = places_among(labels.ids, ids)
        has_labels = np.bincount(types.codes[places[places >= 0]], minlength=len(types.names)) > 0
        others = [name for name, has in zip(types.names, has_labels, strict=True) if not has]
        return cls(has_labels[types.codes], list(filter(None, others)))


def predictions_writer(
    model: Model,
    members: np.ndarray,
    names: pa.Array,
    shares: np.ndarray,
    predict: Callable[[np.ndarray], Predicted],
) -> Writer:
    """`predict` takes vectors. `shares` are each label's share of the labelled nodes.

    A node whose vector says nothing gets the commonest label, with its share.
    """
    ids, vectors, commonest = model.files.ids("embeddings"), model.vectors, shares.argmax()
    is_untrained = np.zeros(len(ids), bool)
    is_untrained[model.untrained()] = True

    def table_of(part: slice) -> pa.Table:
        rows = part.start + np.flatnonzero(members[part])
        best, probabilities, likely = predict(vectors[rows])
        blank = is_untrained[rows]
        best[blank], probabilities[blank] = commonest, shares[commonest]
        columns = {
            "id": ids.take(rows).cast(pa.string()),
            "label": names.take(best).cast(pa.string()),
            "probability": pa.array(probabilities, pa.float32()),
        }
        if likely is not None:
            likely[blank] = np.arange(len(names)) == commonest
            offsets = np.r_[0, np.count_nonzero(likely, axis=1).cumsum()]
            listed = names.take(np.flatnonzero(likely) % len(names)).cast(pa.string())
            columns["labels"] = pa.ListArray.from_arrays(offsets, listed)
        return pa.table(columns)

    def write(file: BinaryIO) -> None:
        parts = name_chunks(ids, vectors.dim + len(names))
        tables = map_ahead(table_of, parts, 2, inline=1)
        with pq.ParquetWriter(file, (first := next(tables)).schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)

    return write
