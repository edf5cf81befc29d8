"""Questions and answers. The API, the client and the command line all use these."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from gpu_core.spec.fields import Section

MAX_K = 10_000
MAX_CANDIDATES = 100_000
"""In one answer."""


def _check_answer_size(queries: int, k: int) -> None:
    if queries * k > MAX_CANDIDATES:
        raise ValueError(f"Queries times `k` is over {MAX_CANDIDATES:,}. Send fewer at once")


class NeighborOptions(Section):
    k: int = Field(10, ge=1, le=MAX_K)
    exclude_linked: bool = False
    """Leave out nodes that share an edge or a triple with this one, in either direction."""

    prefix: str = ""
    """Only ids that start with this."""


class NeighborsRequest(NeighborOptions):
    id: str


class NeighborListsRequest(NeighborOptions):
    ids: list[str]

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        _check_answer_size(len(self.ids), self.k)
        return self


class Query(Section):
    head: str | None = None
    relation: str = ""  # not None, which the clients of 0.1.0 cannot parse when it is echoed
    """Left out for a node model."""

    tail: str | None = None

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        if (self.head is None) == (self.tail is None):
            raise ValueError("Give either `head` or `tail`; the other is predicted")
        return self

    @property
    def entity(self) -> str:
        return self.head or self.tail or ""


class PredictRequest(Section):
    queries: list[Query]
    k: int = Field(10, ge=1, le=MAX_K)
    filter_known: bool = True
    """Leave out answers that are edges or triples of the training set."""

    prefix: str = ""
    """Only ids that start with this."""

    candidates: list[str] | None = None
    """Only these ids."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        _check_answer_size(len(self.queries), self.k)
        return self


class Link(Section):
    """An edge from `head` to `tail`, or with a `relation`, a triple."""

    head: str
    relation: str | None = None
    tail: str


class ScoreRequest(Section):
    links: list[Link]


class Candidate(BaseModel):
    id: str
    score: float


class PredictedNode(Candidate, use_attribute_docstrings=True):
    known: bool | None = None
    """The link is in the training set. Null for a folder without its file."""


class UnknownName(BaseModel):
    code: Literal["unknown_name"] = "unknown_name"
    detail: str
    name: str
    close_matches: list[str]


class Prediction(BaseModel):
    query: Query
    items: list[PredictedNode] = []
    error: UnknownName | None = None
    warning: str | None = None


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
