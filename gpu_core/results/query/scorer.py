"""How a job's model compares its vectors. A task overrides what it can answer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np

from gpu_core.data.datasets import Dataset
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.results.query.embedder import Embedder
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
    open_file: Callable[[str], BinaryIO]

    @property
    def inverse_lengths(self) -> np.ndarray: ...

    def mapped_array(self, name: str) -> np.ndarray: ...

    def mapped_vectors(self, stem: str) -> np.ndarray: ...

    def exported_vectors(self, stem: str, column: str, rows: np.ndarray) -> np.ndarray: ...


class LinkSearch(NamedTuple):
    """Links' scores, in the form that the exact search takes."""

    queries: Callable[[np.ndarray], np.ndarray]
    """rows[n] -> float32[n, width]"""

    targets: np.ndarray
    """float32[nodes, width]"""

    metric: Metric = Metric(Comparison.DOT)
    cosine: bool = False
    sides: np.ndarray | None = None
    """int8[nodes]: one with a side links only to the opposite one."""


class Scorer:
    """Higher scores are better."""

    is_layout = False
    """The vectors are positions, compared by distance instead of by cosine."""

    has_relations = False
    has_users = False
    """The vectors are items, and those of users are beside them."""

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

    def link_search(self, relation: int) -> LinkSearch:
        """For everyone's links at once."""
        raise UnsuitableQueryError(f"A {self._results.model} job has only `neighbors` to rank.")

    def user(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """With `has_users`: a user's query, and the ascending rows of their items."""
        raise NotImplementedError

    def fold_in(self, histories: Sequence[np.ndarray]) -> np.ndarray:
        """With `has_users`: queries[n, dim] of new users, from the distinct rows of their items."""
        raise NotImplementedError

    @property
    def embedder(self) -> Embedder:
        raise UnsuitableQueryError(
            f"A {self._results.model} job cannot embed new nodes. That takes a node model, such "
            "as deepwalk, sgc or fastrp."
        )


class LayoutScorer(Scorer):
    is_layout = True
