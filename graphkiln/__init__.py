"""Graphs to embeddings: `embed` needs no server, and `Client` talks to one."""

from typing import TYPE_CHECKING, Any

from graphkiln.client import Client

if TYPE_CHECKING:
    from graphkiln.client.embeddings import Embeddings

__all__ = ["Client", "embed"]


def embed(graph: object, model: str = "deepwalk", **arguments: Any) -> "Embeddings":
    """`Client.embed`, on a private service that lasts for this call."""
    from graphkiln.embedded import private_client

    with private_client() as client:
        return client.embed(graph, model, **arguments)
