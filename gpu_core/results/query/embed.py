"""Vectors for nodes that a job never saw. Nothing stored changes."""

from collections.abc import Iterator

import numpy as np

from gpu_core.results.query.embedder import InvalidNodeError
from gpu_core.results.query.results import Results
from gpu_core.results.query.schemas import EmbeddedNode, EmbedRequest, InvalidNode, NewNode


def embed(results: Results, request: EmbedRequest) -> Iterator[EmbeddedNode]:
    """One for each node, computed as it is needed."""
    embedder = results.scorer.embedder
    rows, unknown = results.ids.look_up([name for node in request.nodes for name in node.neighbors])

    def answer(node: NewNode) -> EmbeddedNode:
        if missing := [name for name in node.neighbors if name in unknown]:
            return EmbeddedNode(id=node.id, error=unknown[missing[0]])
        neighbors = np.array([rows[name] for name in node.neighbors], np.int64)
        warnings: list[str] = []
        try:
            with np.errstate(all="ignore"):
                vector = embedder.vector(node, neighbors, warnings.append).astype(np.float32)
            if not np.isfinite(vector).all():
                raise InvalidNodeError("Its numbers are too large. Check the features and weights.")
        except InvalidNodeError as error:
            return EmbeddedNode(id=node.id, error=InvalidNode(detail=str(error)))
        return EmbeddedNode(id=node.id, vector=vector.tolist(), warning=" ".join(warnings) or None)

    return map(answer, request.nodes)
