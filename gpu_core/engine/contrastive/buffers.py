"""What one term of a loss keeps in memory."""

from typing import Generic, NamedTuple

from gpu_core.engine.contrastive.term import BUCKET_WORDS, LOSS_SUMS, MAX_BUCKETS, LossTerm
from gpu_core.planning.buffers import Buffer, T
from gpu_core.spec.spec import DeviceKind

BUCKETS = Buffer("buckets", (MAX_BUCKETS, BUCKET_WORDS), "int64")
LOSS = Buffer("loss", (LOSS_SUMS,), "float64")
_OPERANDS = {"cuda": "uint16", "cpu": "float32"}  # the former holds 16-bit floats


class ScoreBatch(NamedTuple, Generic[T]):
    """One term of the loss, with Q queries and C candidates in all, and c in each chunk.

    `score_batch.cuh` has the same members. Without candidates, all but the gradients' are empty.
    """

    claims: T
    """int32[rows]: where each row first occurs. See `UNCLAIMED`."""

    occurrences: T
    """int32[C + Q]: the row of each, or -1."""

    gradients: T
    """[C + Q, width]"""

    queries: T
    query_squares: T
    query_gradients: T
    labels: T
    """int32[Q]: the right candidate in the query's chunk."""

    candidates: T
    candidate_squares: T
    biases: T
    """[C]: the logQ correction (Bengio and Senecal 2008): -log of how often it is expected."""

    scores: T
    score_grads: T
    """[Q, c] each."""

    exact_sums: T | None
    """int64[C + Q, width]: fixed-point sums, whose order makes no difference."""


def score_batch(side: str, term: LossTerm, rows: int, kind: DeviceKind) -> ScoreBatch[Buffer]:
    """`side` begins each label, and occurrences are below `rows`."""
    shape, width, operand = term.shape, term.width, _OPERANDS[kind]
    exact = term.deterministic and kind == "cuda"  # the CPU merges gradients in order
    queries, candidates = shape.all_queries, shape.all_candidates
    gradients = (candidates + queries, width)
    scored = queries if candidates else 0
    return ScoreBatch(
        claims=Buffer(f"{side}.claims", (rows,), "int32"),
        occurrences=Buffer(f"{side}.occurrences", (candidates + queries,), "int32"),
        gradients=Buffer(f"{side}.gradients", gradients),
        queries=Buffer(f"{side}.queries", (scored, width), operand),
        query_squares=Buffer(f"{side}.query_squares", (scored,)),
        query_gradients=Buffer(f"{side}.query_gradients", (scored, width)),
        labels=Buffer(f"{side}.labels", (scored,), "int32"),
        candidates=Buffer(f"{side}.candidates", (candidates, width), operand),
        candidate_squares=Buffer(f"{side}.candidate_squares", (candidates,)),
        biases=Buffer(f"{side}.biases", (candidates,)),
        scores=Buffer(f"{side}.scores", (scored, shape.candidates)),
        score_grads=Buffer(f"{side}.slopes", (scored, shape.candidates), operand),
        exact_sums=Buffer(f"{side}.exact_sums", gradients, "int64") if exact else None,
    )
