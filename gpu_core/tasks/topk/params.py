"""The `params` of `topk`. They mean what they do in the query routes."""

from typing import Literal

from pydantic import Field

from gpu_core.spec.fields import Section


class TopkParams(Section):
    k: int = Field(10, ge=1, le=1024)
    rank: Literal["neighbors", "links"] | None = None
    """`links` are a user's items, a node's likeliest links, or a head's tails.

    They are the default for interactions, and with a `relation`.
    """

    relation: str | None = None
    """For the `links` of a knowledge graph."""

    prefix: str = ""
    """Only targets that start with this."""

    candidates: list[str] | None = None
    """Only these targets."""

    exclude_seen: bool = True
    """For `links`: leave out those of the training set."""

    filter_known: bool = True
    """The same, under the name that `predict` has for it."""

    exclude_linked: bool = False
    """For `neighbors`: leave out nodes that share an edge or a triple, in either direction."""
