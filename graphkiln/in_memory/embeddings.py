"""A job's vectors, by id."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from gpu_core.data.readers.options import ReadOptions
from gpu_core.results import queries as answers
from gpu_core.results.candidates import CandidateTable, Shortlist, listed_candidates
from gpu_core.results.history import history
from gpu_core.results.made_file import LISTS
from gpu_core.results.model import Model
from gpu_core.results.names import Names
from gpu_core.results.queries import completed
from gpu_core.results.schemas import (
    Candidate,
    EmbeddedNode,
    EmbedRequest,
    Link,
    NeighborList,
    NeighborListsRequest,
    NeighborsRequest,
    NewNode,
    Prediction,
    PredictRequest,
    Query,
    RecommendRequest,
    ScoredLink,
    ScoreRequest,
    SeenItem,
    StoredCandidates,
    UserQuery,
)
from gpu_core.spec.errors import InputError, UnsuitableQueryError
from gpu_core.tasks.task import PREDICTIONS
from graphkiln.client.client import Candidates, first_page, id_list
from graphkiln.workflow.places import local_steps
from graphkiln.workflow.records import finished_job, new_job
from graphkiln.workflow.saved import save_model
from jobstore.resources import Job

if TYPE_CHECKING:
    import pandas as pd


Request = TypeVar("Request", bound=BaseModel)


@dataclass(frozen=True)
class _Matched:
    """Candidates, as rows of one model."""

    model: Model
    shortlist: Shortlist


class Embeddings:
    """A trained model: its vectors by id, and the answers to its queries.

    Ids are text, and any other key stands for its `str`: `vectors[7]` is `vectors["7"]`. Queries
    use the job's index, if it made one, unless they are `exact`.
    """

    def __init__(self, model: Model, job: Job | None = None) -> None:
        self._model = model
        self.job = job or finished_job(new_job(model.spec), model)
        self.metrics = self.job.metrics

    def __reduce__(self) -> tuple[Any, ...]:
        return Embeddings, (self._model, self.job)

    def save(self, folder: str | Path) -> None:
        """Write the artifacts to a folder or URL, from which `graphkiln.load` reads them."""
        save_model(self._model, folder)

    @cached_property
    def ids(self) -> list[str]:
        """The id of each row."""
        return self._model.ids.array.to_pylist()

    def __len__(self) -> int:
        return len(self._model.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, node: object) -> bool:
        return str(node) in self._rows

    def __getitem__(self, nodes: object) -> np.ndarray:
        """A node's vector, or for a list, range or array of nodes, a row for each."""
        if isinstance(nodes, list | range | np.ndarray):
            return self._model.vectors[np.array([self._row(node) for node in nodes], np.int64)]
        return self._model.vectors[self._row(nodes)].copy()

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._model.vectors[: len(self)], dtype, copy=copy)

    def __repr__(self) -> str:
        count, dim = self._model.vectors.shape
        return f"<Embeddings of {count:,} nodes, dim {dim}, by {self._model.name}>"

    def to_numpy(self) -> np.ndarray:
        return np.array(self)

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_numpy(), pd.Index(self.ids, name="id"), copy=False)

    @cached_property
    def relations(self) -> dict[str, np.ndarray]:
        """Each relation's vector, in a model of triples."""
        has_some = self._model.scorer.has_relations
        return self._by_name(self._model.relations, "relations") if has_some else {}

    @cached_property
    def users(self) -> dict[str, np.ndarray]:
        """Each user's vector, in a recommender. The embeddings are then the items'."""
        return self._by_name(self._model.users, "users")

    def _by_name(self, names: Names, stem: str) -> dict[str, np.ndarray]:
        vectors = np.array(self._model.files.table(stem)[: len(names)])
        return dict(zip(names.array.to_pylist(), vectors, strict=True))

    def neighbors(
        self,
        node: object,
        k: int = 10,
        prefix: str = "",
        exclude_linked: bool = False,
        exact: bool = False,
    ) -> list[Candidate]:
        request = NeighborsRequest(
            id=str(node), k=k, prefix=prefix, exclude_linked=exclude_linked, exact=exact
        )
        return list(answers.neighbors(self._model, request))

    def neighbor_lists(
        self,
        ids: Iterable[object],
        k: int = 10,
        exclude_linked: bool = False,
        prefix: str = "",
        exact: bool = False,
    ) -> list[NeighborList]:
        """One for each id. One that is unknown or untrained has an `error`."""
        request = NeighborListsRequest(
            ids=[], k=k, exclude_linked=exclude_linked, prefix=prefix, exact=exact
        )
        return completed(answers.neighbor_lists(self._model, _of(request, ids=id_list(ids))))

    def predict(
        self,
        queries: Iterable[Query | Mapping[str, str]],
        k: int = 10,
        filter_known: bool = True,
        prefix: str = "",
        candidates: Candidates | _Matched = None,
        any_type: bool = False,
        exact: bool = False,
    ) -> list[Prediction]:
        """One for each query, such as `{"head": "a"}` or `{"relation": "likes", "tail": "b"}`."""
        request = PredictRequest(
            queries=[],
            k=k,
            filter_known=filter_known,
            prefix=prefix,
            any_type=any_type,
            exact=exact,
        )
        request = _of(request, queries=list(map(Query.model_validate, queries)))
        return completed(answers.predict(self._model, request, self._shortlist(candidates)))

    def candidates(
        self,
        dataset: object,
        labels: Iterable[object] | None = None,
        options: ReadOptions | Mapping[str, Any] | None = None,
    ) -> _Matched:
        """The ids that have one of the `labels` in a file or table of ids and labels.

        They are read and matched once, to be the `candidates` of any number of queries.
        """
        from graphkiln.in_memory.inputs import read_labels  # the readers are slow to import

        wanted = StoredCandidates(dataset="", labels=None if labels is None else id_list(labels))
        table = read_labels(dataset, ReadOptions.model_validate(options or {}))
        return _Matched(self._model, CandidateTable(self._model, table).shortlist(wanted.labels))

    def _shortlist(self, candidates: Candidates | _Matched) -> Shortlist | None:
        if isinstance(candidates, Mapping):
            if not {"dataset"} <= candidates.keys() <= {"dataset", "labels", "options"}:
                raise InputError(
                    'Give `candidates` as a list of ids, or as {"dataset": FILE, "labels": [...]}.'
                )
            candidates = self.candidates(**candidates)
        if isinstance(candidates, _Matched):
            if candidates.model is not self._model:
                raise InputError("These candidates are of other vectors. Call `candidates` again.")
            return candidates.shortlist
        if len(getattr(candidates, "shape", ())) > 1:  # its iterator would not give ids
            raise InputError('Give a table of candidates as {"dataset": table, "labels": [...]}.')
        return None if candidates is None else listed_candidates(self._model, id_list(candidates))

    def score(self, links: Iterable[Link | Mapping[str, str]]) -> list[ScoredLink]:
        """One for each edge or triple, such as `{"head": "a", "tail": "b"}`."""
        return answers.score(self._model, ScoreRequest(links=list(map(Link.model_validate, links))))

    def embed_nodes(
        self,
        nodes: Iterable[NewNode | Mapping[str, Any]],
        k: int | None = None,
        prefix: str = "",
        exact: bool = False,
    ) -> list[EmbeddedNode]:
        """A vector, or an `error`, for each node or item that the model never saw.

        With `k`, each answer has the model's nearest ones as its `neighbors`.
        """
        request = EmbedRequest(nodes=[], k=k, prefix=prefix, exact=exact)
        request = _of(request, nodes=list(map(NewNode.model_validate, nodes)))
        return list(answers.embed(self._model, request))

    def recommend(
        self,
        user: object = None,
        items: Iterable[object] = (),
        k: int = 10,
        exclude_seen: bool = True,
        candidates: Candidates | _Matched = None,
        prefix: str = "",
        exact: bool = False,
        *,
        queries: Iterable[UserQuery | Mapping[str, Any]] | None = None,
    ) -> list[Any]:
        """The best items for a `user` after their latest `items`, or without either the popular.

        Given a list of queries instead, as `Client.recommend` is, it gives an answer to each.
        """
        queries = user if isinstance(user, list) else queries
        request = RecommendRequest(
            queries=[], k=k, exclude_seen=exclude_seen, prefix=prefix, exact=exact
        )
        one = {"user": None if user is None else str(user), "items": id_list(items)}
        asked = list(map(UserQuery.model_validate, [one] if queries is None else queries))
        request = _of(request, queries=asked)
        found = completed(answers.recommend(self._model, request, self._shortlist(candidates)))
        if queries is not None:
            return found
        if found[0].warning:
            warnings.warn(found[0].warning, stacklevel=2)
        return found[0].items

    def history(
        self, user: object, limit: int | None = 100, repeats: bool = False
    ) -> list[SeenItem]:
        """A user's items in the dataset: the latest first, or without times the heaviest.

        A `limit` of None gives them all. With `repeats`, each event is listed.
        """
        request = _of(first_page(user, limit, repeats), limit=limit or sys.maxsize)
        return list(history(self._model, request)[1])

    def topk(self, k: int = 10, **params: Any) -> pa.Table:
        """Everyone's lists, as in `topk.parquet`. `params` are those of a `topk` job."""
        device = {"device": params.pop("device", "auto")}
        with local_steps(True, device["device"]) as steps:
            spec = {"model": "topk", "params": {"k": k, **params}, "resources": device}
            job = steps.train(spec | {"dataset": steps.adopt(self._model, self.job)}, None)
            return _table(steps.model(job.id), LISTS)

    def predictions(self) -> pa.Table:
        """Each node's `label` and its `probability`, as in `predictions.parquet`."""
        if not self._model.spec["evaluate"]["labels"]:
            raise UnsuitableQueryError("This job had no `evaluate.labels` to learn from.")
        return _table(self._model, PREDICTIONS)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    def _row(self, node: object) -> int:
        if node not in self:
            raise KeyError(self._model.ids.look_up([str(node)])[1][str(node)].detail)
        return self._rows[str(node)]


def _of(request: Request, **batch: object) -> Request:
    """A checked request with a batch of any length, since only a service bounds that."""
    return request.model_copy(update=batch)


def _table(model: Model, name: str) -> pa.Table:
    return pq.read_table(pa.BufferReader(model.files.read(name)))
