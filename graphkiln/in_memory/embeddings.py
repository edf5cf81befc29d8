"""A job's vectors, by id."""

import shutil
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from gpu_core.job.results import open_results
from gpu_core.results.query.neighbors import neighbors
from gpu_core.results.query.recommend import recommend
from gpu_core.results.query.schemas import (
    Candidate,
    NeighborsRequest,
    PredictedNode,
    RecommendRequest,
    UserQuery,
)
from graphkiln.client.resources import Job
from graphkiln.platforms import is_windows

if TYPE_CHECKING:
    import pandas as pd


class Embeddings:
    """Ids are text, and any other key stands for its `str`: `vectors[7]` is `vectors["7"]`."""

    def __init__(self, job: Job, folder: Path) -> None:
        """The files are mapped, so the folder may be removed afterwards."""
        self.job = job
        self.metrics = job.metrics
        self._results = results = open_results(lambda name: _open(folder / name), None, None)
        if results.scorer.has_users:  # its files are opened on first use, so use them now
            len(results.users), results.scorer.user(0)
        self.relations: dict[str, np.ndarray] = {}
        if results.scorer.has_relations:
            rows = np.arange(len(results.relations))
            vectors = results.exported_vectors("relations", "vector", rows)
            self.relations = dict(zip(results.relations.at(rows), vectors, strict=True))

    @cached_property
    def ids(self) -> list[str]:
        """In the order of the rows."""
        return self._results.ids.array.to_pylist()

    def __len__(self) -> int:
        return len(self._results.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, node: object) -> bool:
        return str(node) in self._rows

    def __getitem__(self, nodes: object) -> np.ndarray:
        """A node's vector, or for a list, range or array of nodes, a row for each."""
        if isinstance(nodes, list | range | np.ndarray):
            return self._results.vectors[[self._row(node) for node in nodes]]
        return self._results.vectors[self._row(nodes)].copy()

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._results.vectors, dtype, copy=copy)

    def __repr__(self) -> str:
        count, dim = self._results.vectors.shape
        return f"<Embeddings of {count:,} nodes, dim {dim}, by {self._results.model}>"

    def to_numpy(self) -> np.ndarray:
        return np.array(self)

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_numpy(), pd.Index(self.ids, name="id"), copy=False)

    def neighbors(self, node: object, k: int = 10, prefix: str = "") -> list[Candidate]:
        return neighbors(self._results, NeighborsRequest(id=str(node), k=k, prefix=prefix))

    @cached_property
    def users(self) -> dict[str, np.ndarray]:
        """Of interactions, whose items are these vectors."""
        users = self._results.users
        return {
            name: self._results.scorer.user(row)[0]
            for row, name in enumerate(users.array.to_pylist())
        }

    def recommend(
        self,
        user: object = None,
        items: Iterable[object] = (),
        k: int = 10,
        exclude_seen: bool = True,
    ) -> list[PredictedNode]:
        """For a known user, or for a new one with these `items`."""
        history = [items] if isinstance(items, str) else list(map(str, items))
        query = UserQuery(user=None if user is None else str(user), items=history)
        request = RecommendRequest(queries=[query], k=k, exclude_seen=exclude_seen)
        (answer,) = recommend(self._results, request)
        if answer.error:
            raise KeyError(answer.error.detail)
        return answer.items

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    def _row(self, node: object) -> int:
        if node not in self:
            raise KeyError(self._results.ids.look_up([str(node)])[1][str(node)].detail)
        return self._rows[str(node)]


def _open(path: Path) -> BinaryIO:
    """Windows can neither remove nor replace a mapped file, so there a temporary copy is mapped."""
    if not is_windows():
        return path.open("rb")
    copy = TemporaryFile()  # noqa: SIM115
    with path.open("rb") as file:
        shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy
