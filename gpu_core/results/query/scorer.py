"""How a job's model compares its vectors. A task overrides what it can answer."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np

from gpu_core.data.datasets import Dataset
from gpu_core.spec.errors import GraphkilnError


class UnsuitableQueryError(GraphkilnError):
    code = "unsuitable_query"


class Exported(Protocol):
    """What a scorer reads of `Results`."""

    model: str
    params: dict[str, Any]
    dataset: Dataset | None
    vectors: np.ndarray
    scratch: Path | None

    def mapped_vectors(self, stem: str) -> np.ndarray: ...

    def exported_vectors(self, stem: str, column: str, rows: np.ndarray) -> np.ndarray: ...


class Scorer:
    """Higher scores are better."""

    is_layout = False
    """The vectors are positions, compared by distance instead of by cosine."""

    has_relations = False
    needs_dataset = False
    """Without the graph that the job was trained on, it can neither score nor predict links."""

    def __init__(self, results: Exported) -> None:
        self._results = results

    def of_links(self, links: np.ndarray) -> np.ndarray:
        """links[n, (head, relation, tail)] -> scores[n]."""
        raise UnsuitableQueryError(
            "Scoring edges needs a node model and the graph that it was trained on."
        )

    def queries(self, asked: np.ndarray) -> np.ndarray:
        """asked[n, (entity, relation, whether the head is asked for)] -> queries[n, ...]."""
        raise UnsuitableQueryError(
            "Predicting links needs a knowledge-graph model, or a node model and the graph that "
            "it was trained on."
        )

    def against_all(self, queries: np.ndarray, part: slice) -> np.ndarray:
        """queries[n, ...] -> scores[n, the rows in `part`]."""
        raise NotImplementedError


class LayoutScorer(Scorer):
    is_layout = True
