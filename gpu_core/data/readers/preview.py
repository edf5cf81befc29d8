"""A file's first rows as they were understood, so that a person can see a misreading."""

from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import SparseVectors, Vectors
from gpu_core.data.readers.options import ROLES
from gpu_core.data.readers.rows import NODE_ROLES, TAG_ROLES, Numbered

_ROWS, _NUMBERS, _CHARACTERS = 3, 4, 100


def first_rows(kind: str, numbered: Numbered) -> list[dict[str, Any]]:
    ends = zip(NODE_ROLES[kind], numbered.nodes, strict=True)
    found = {role: _shortened(numbered.ids.take(rows[:_ROWS])) for role, rows in ends}
    if kind in TAG_ROLES:
        found[TAG_ROLES[kind]] = _shortened(numbered.tag_ids.take(numbered.tags[:_ROWS]))
    columns: dict[str, list[Any]] = {role: found[role] for role in ROLES[kind]}
    if (weights := numbered.edge_weights.column) is not None:
        columns["weight"] = _as_printed(weights[:_ROWS])
    if numbered.times is not None:
        columns["time"] = numbered.times[:_ROWS].tolist()
    return pa.table(columns).to_pylist()


def first_vectors(vectors: Vectors | SparseVectors) -> list[dict[str, Any]]:
    """With only the first few numbers of each."""
    if isinstance(vectors, SparseVectors):
        corner = vectors.matrix()[:_ROWS, :_NUMBERS].toarray()
    else:
        corner = vectors.values[:_ROWS, :_NUMBERS]
    numbers = list(map(_as_printed, corner))
    return pa.table({"id": _shortened(vectors.ids[:_ROWS]), "vector": numbers}).to_pylist()


def _shortened(ids: pa.Array) -> list[str]:
    return [name[:_CHARACTERS].replace("\0", "\ufffd") for name in ids.to_pylist()]


def _as_printed(values: np.ndarray) -> list[float]:
    """float32's 0.1 is shown as 0.1."""
    return [float(str(value)) for value in values]
