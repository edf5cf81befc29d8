"""Questions and answers. The API, the client and the command line all use these."""

from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AllowInfNan,
    BaseModel,
    Field,
    SerializerFunctionWrapHandler,
    Strict,
    StrictBool,
    StrictStr,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from gpu_core.spec.fields import Section

MAX_K = 10_000
MAX_CANDIDATES = 100_000
"""The most results in one answer."""

MAX_NEW_NODES = 10_000
_MOST_FAULTS = 20


def _check_answer_size(queries: int, k: int) -> None:
    if queries * k > MAX_CANDIDATES:
        raise ValueError(f"Queries times `k` is over {MAX_CANDIDATES:,}. Send fewer at once")


class _Large(Section):
    """A part of a request that may have megabytes, and so a million faults."""

    @model_validator(mode="before")
    @classmethod
    def _few_unknown_fields(cls, given: object) -> object:
        if not isinstance(given, dict) or len(given) <= _MOST_FAULTS:
            return given
        kept = [*islice(given, _MOST_FAULTS), *cls.model_fields]
        return {name: given[name] for name in kept if name in given}


Exact = Annotated[
    bool, Field(description="Compare with every vector, even if the job has an index.")
]


class NeighborOptions(Section):
    k: int = Field(10, ge=1, le=MAX_K)
    exclude_linked: bool = False
    """Leave out nodes that share an edge or a triple with this one, in either direction."""

    prefix: str = ""
    """Only ids that start with this."""

    exact: Exact = False


class NeighborsRequest(NeighborOptions):
    id: str


class NeighborListsRequest(NeighborOptions):
    ids: list[str]

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        _check_answer_size(len(self.ids), self.k)
        return self


class Query(_Large):
    head: str | None = None
    relation: str | None = None
    """For a node model it is left out, or in a typed graph it chooses the answers' types."""

    tail: str | None = None

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        if (self.head is None) == (self.tail is None):
            raise ValueError("Give either `head` or `tail`; the other is predicted")
        return self

    @property
    def entity(self) -> str:
        return self.head or self.tail or ""


class StoredCandidates(_Large):
    """The ids of a dataset, which may be of any size."""

    dataset: str
    labels: list[str] | None = Field(None, min_length=1, fail_fast=True)
    """Only the ids that have one of these labels there. Left out, all of its ids."""


_Ids = Annotated[list[str], Field(fail_fast=True)]
_IDS: TypeAdapter[list[str]] = TypeAdapter(_Ids)


class RankingRequest(_Large):
    """A batch of queries, each of which is answered with its `k` best targets."""

    queries: list[Any]
    k: int = Field(10, ge=1, le=MAX_K)
    prefix: str = ""
    """Only ids that start with this."""

    candidates: _Ids | StoredCandidates | None = None
    """Only these ids. Those that the job has no vector for are skipped, with a `warning`."""

    exact: Exact = False

    @field_validator("candidates", mode="wrap")
    @classmethod
    def _one_form(cls, value: object, _: ValidatorFunctionWrapHandler) -> object:
        """Pydantic would also complain that a faulty object is no list, and the reverse."""
        if isinstance(value, dict | StoredCandidates):
            return StoredCandidates.model_validate(value)
        if isinstance(value, str):
            raise ValueError('Give a list of ids, or a dataset as {"dataset": "ds_..."}')
        return None if value is None else _IDS.validate_python(value)

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        _check_answer_size(len(self.queries), self.k)
        return self


class PredictRequest(RankingRequest):
    queries: list[Query] = Field(fail_fast=True)
    filter_known: bool = True
    """Leave out answers that are edges or triples of the training set."""

    any_type: bool = False
    """In a typed graph, also list the types that the training set never links in this way."""


class UserQuery(_Large):
    """A user who is unknown, and has no known `items`, gets what is popular now."""

    user: str | None = None
    items: list[str] | None = Field(None, fail_fast=True)
    """The user's latest events, oldest first and with any repeats. They move the list."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.user is None and self.items is None:
            raise ValueError("Give a `user`, their latest `items`, or both. `items` may be empty")
        return self

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """A return type would replace the fields in the schema."""
        return {name: value for name, value in serialize(self).items() if value is not None}


class RecommendRequest(RankingRequest):
    queries: list[UserQuery] = Field(fail_fast=True)
    exclude_seen: bool = True
    """Leave out the user's items in the dataset, and a query's `items`."""


class HistoryRequest(Section):
    user: str
    limit: int = Field(100, ge=1, le=MAX_K)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")
    """The `next` of the page before."""

    repeats: bool = False
    """List each event with its own time and weight, in place of each item once."""

    @property
    def page(self) -> slice:
        start = int(self.cursor or 0)
        return slice(start, start + self.limit)


class Link(Section):
    """An edge from `head` to `tail`, or with a `relation`, a triple."""

    head: str
    relation: str | None = None
    tail: str


class ScoreRequest(Section):
    links: list[Link]


_Number = Annotated[float, AllowInfNan()]
# In the order in which they are tried, which is far quicker for wide lists than finding the best.
FeatureValue = Annotated[
    Annotated[_Number, Strict()] | StrictBool | StrictStr | _Number | None,
    Field(union_mode="left_to_right"),
]
"""Null, NaN and empty text are an empty cell."""


class NewNode(_Large):
    """A node that the job never saw, or for a recommender a new item."""

    id: str
    """Only echoed."""

    neighbors: list[str] = Field([], fail_fast=True)
    """The nodes that it is linked to, which the job has vectors for. An item needs none."""

    weights: list[Annotated[float, Field(gt=0, le=3e38)]] | None = Field(None, fail_fast=True)
    """The weights of the edges to them. Left out, each has the graph's mean weight."""

    features: (
        Annotated[list[FeatureValue], Field(fail_fast=True)] | dict[str, FeatureValue] | None
    ) = None
    """Raw values, as a list or by column. A matrix's columns are named by number, from 0."""

    @field_validator("features", mode="wrap")
    @classmethod
    def _one_complaint(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """Pydantic would complain of each wrong value, once for each type that it could have."""
        if not (isinstance(value, dict) and {list, dict} & set(map(type, value.values()))):
            with suppress(ValidationError):
                return validate(value)
        raise ValueError("Give a list or object of numbers, text, booleans or null")

    @model_validator(mode="after")
    def _a_weight_each(self) -> Self:
        if self.weights is not None and len(self.weights) != len(self.neighbors):
            raise ValueError("Give as many `weights` as `neighbors`, or leave them out")
        return self


class EmbedRequest(_Large):
    nodes: list[NewNode] = Field(max_length=MAX_NEW_NODES, fail_fast=True)
    k: int | None = Field(None, ge=1, le=MAX_K)
    """Also list so many of the job's nodes or items that are nearest to each, by cosine."""

    prefix: str = ""
    """With `k`: only ids that start with this."""

    exact: Exact = False

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.prefix and self.k is None:
            raise ValueError("`prefix` narrows the nearest nodes. Give `k` too")
        _check_answer_size(len(self.nodes), self.k or 0)
        return self


class Candidate(BaseModel):
    id: str
    score: float


class PredictedNode(Candidate, use_attribute_docstrings=True):
    known: bool | None = None
    """The link is in the training set. Null for a folder without its file."""


class UnknownName(BaseModel):
    """The error of a query whose name the job lacks, or has no trained vector for."""

    code: Literal["unknown_name", "untrained"] = "unknown_name"
    detail: str
    name: str
    close_matches: list[str]


class Prediction(BaseModel):
    query: Query
    items: list[PredictedNode] = []
    error: UnknownName | None = None
    warning: str | None = None


class Recommendation(BaseModel, use_attribute_docstrings=True):
    query: UserQuery
    items: list[PredictedNode] = []
    fallback: Literal["popular"] | None = None
    """Set for a user without a usable history. The scores then say how popular the items are."""

    error: UnknownName | None = None
    warning: str | None = None


class SeenItem(BaseModel, use_attribute_docstrings=True):
    id: str
    weight: float
    time: float | None = None
    """Of its latest event, in seconds since 1970. Null if the dataset has no times."""


class NodeQuery(BaseModel):
    id: str


class NeighborList(BaseModel):
    query: NodeQuery
    items: list[Candidate] = []
    error: UnknownName | None = None
    warning: str | None = None


class ScoredLink(BaseModel):
    link: Link
    score: float | None = None
    error: UnknownName | None = None
    warning: str | None = None


class InvalidNode(BaseModel):
    code: Literal["invalid_node"] = "invalid_node"
    detail: str


class EmbeddedNode(BaseModel, use_attribute_docstrings=True):
    id: str
    vector: list[float] | None = None
    neighbors: list[Candidate] | None = None
    """With `k`: the job's nodes or items that are nearest to this vector."""

    label: str | None = None
    """For a job with `evaluate.labels`: the likeliest label, as in `predictions.parquet`."""

    probability: float | None = None
    """The chance that the node has that label."""

    labels: list[str] | None = None
    """Where a node can have several: that label, and all that are likelier than not."""

    error: UnknownName | InvalidNode | None = None
    warning: str | None = None
