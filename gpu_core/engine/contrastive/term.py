"""One term of a loss, as the shapes and constants that the footprint and the kernels share."""

from dataclasses import dataclass
from typing import NamedTuple

from gpu_core.ops.comparison import Comparison
from gpu_core.planning.buffers import row_width
from gpu_core.planning.partitions import STRIPS_PER_PARTITION

MAX_BUCKETS = 2 * STRIPS_PER_PARTITION**2
BUCKET_WORDS = 5
"""The end of its positions in the block, its first triple, the slot rows where the strips of its
sources and of its targets begin, and whether its triples are read backwards."""

SOURCE, RELATION, TARGET, INVERTED = range(4)
"""The words of a sample. `INVERTED` is set only where relations have no inverse of their own."""

NEAREST_SQUARE = 1e-4
"""Smaller squared Euclidean distances are rounding noise, and their gradients would be too."""

LOSS_SUMS = 64
"""The loss is the total of so many, since atomics on one address would wait for each other."""

UNCLAIMED = 0
"""Otherwise a row's claim is the number of occurrences from its first one to the last of all."""


@dataclass(frozen=True)
class ScoreShape:
    """Scores are [chunks, queries, candidates]."""

    chunks: int
    queries: int
    """In each chunk, at most."""

    candidates: int
    """In each chunk."""

    @classmethod
    def sampled(cls, batch_size: int, negatives: int) -> "ScoreShape":
        """Up to half of a chunk's candidates are its own targets."""
        candidates = row_width(negatives)
        chunks = -(-batch_size // (candidates // 2))
        return cls(chunks, -(-batch_size // chunks), candidates)

    @property
    def all_queries(self) -> int:
        return self.chunks * self.queries

    @property
    def all_candidates(self) -> int:
        return self.chunks * self.candidates


@dataclass(frozen=True)
class LossTerm:
    shape: ScoreShape
    dim: int
    optimizer: int
    gradient_scale: float
    deterministic: bool
    weight: float = 1.0
    comparison: Comparison = Comparison.DOT
    sampled: bool = False
    adversarial: bool = False
    spare_source: bool = False
    margin: float = 0.0
    temperature: float = 1.0
    """Of the self-adversarial loss, like `margin`."""

    @property
    def width(self) -> int:
        """Euclidean operands end in a 1, so that a matrix product also sums their dL/dscores."""
        return row_width(self.dim + (self.comparison is Comparison.EUCLIDEAN))


class Batch(NamedTuple):
    chunks: int
    queries: int
    """In each chunk."""

    first: int = 0
    """Its first position in the shuffled samples of the block, which wrap around."""

    block_size: int = 1
    order_key: int = 0
    key: int = 0
    one_partition: bool = True
    """Sources and targets are in the same slot."""

    @property
    def size(self) -> int:
        return self.chunks * self.queries

    def later(self, batches: int) -> "Batch":
        """Each begins where the last ended, and has the next key."""
        return self._replace(first=self.first + batches * self.size, key=self.key + batches)
