"""What a knowledge-graph model is: a query made of a head and a relation, and a comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpu_core.ops.comparison import Comparison
from gpu_core.tasks.knowledge.autodiff import Number, Parts, backward
from gpu_core.tasks.knowledge.params import DistanceParams, KnowledgeParams

Matrix = Any
"""A NumPy array with a vector in each row."""


def _split(vectors: Matrix, parts: int) -> Parts:
    return vectors.__array_namespace__().hsplit(vectors, parts)


def _join(parts: Parts, like: Matrix) -> Matrix:
    """A part may be a constant."""
    xp = like.__array_namespace__()
    return xp.hstack([xp.broadcast_to(xp.asarray(part, like.dtype), like.shape) for part in parts])


@dataclass(frozen=True)
class KnowledgeModel:
    """A vector is `parts` equal, contiguous pieces. Formulas act on one number of each piece."""

    summary: str
    params: type[KnowledgeParams]
    """`DistanceParams` compares by distance, and all others by dot product."""

    parts: int
    query: Callable[[Parts, Parts], Parts]
    """From a head and a relation to what tails are compared with."""

    inverse: Callable[[Parts], Parts]
    """The relation that gives the same score with head and tail exchanged."""

    relation_parts: int
    relation_scale: float | None = None
    """Where a relation's length means nothing, it starts at this scale and escapes N3."""

    def relation_dim(self, dim: int) -> int:
        return dim // self.parts * self.relation_parts

    def comparison(self, params: KnowledgeParams) -> Comparison:
        if not isinstance(params, DistanceParams):
            return Comparison.DOT
        return Comparison.EUCLIDEAN if params.norm == 2 else Comparison.MODULI

    def queries(self, heads: Matrix, relations: Matrix) -> Matrix:
        """heads[n, dim], relations[n, relation_dim] -> queries[n, dim]"""
        head = _split(heads, self.parts)
        return _join(self.query(head, _split(relations, self.relation_parts)), like=head[0])

    def inverses(self, relations: Matrix) -> Matrix:
        relation = _split(relations, self.relation_parts)
        return _join(self.inverse(relation), like=relation[0])

    def oriented_query(self, head: Parts, relation: Parts, inverted: Number | None) -> Parts:
        """`inverted` is 1 where the relation is to be read backwards, else 0."""
        if inverted is not None:
            pairs = zip(relation, self.inverse(relation), strict=True)
            relation = [own + (inverse - own) * inverted for own, inverse in pairs]
        return self.query(head, relation)

    def gradients(
        self, head: Parts, relation: Parts, inverted: Number | None, query_grads: Parts
    ) -> tuple[Parts, Parts]:
        """For the head and for the relation, given the gradient for their query."""

        def formula(both: Parts) -> Parts:
            return self.oriented_query(both[: self.parts], both[self.parts :], inverted)

        both = backward(formula, [*head, *relation], query_grads)
        return both[: self.parts], both[self.parts :]
