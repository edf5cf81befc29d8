"""The tile: the unit that samplers write and the training kernel reads, on either back end.

A tile is a row of int32. It names up to 32 head rows and 32 tail rows (-1 where unused), and 16
negative rows of the tail table. Bit t of mask h says that head h and tail t are a positive pair.
Rows are numbered within their partition. A row that repeats among the heads, the tails or the
negatives takes one step there, for all its terms.
"""

from typing import NamedTuple

SIDE = 32
NEGATIVE_COUNT = 16

HEADS = 0
TAILS = HEADS + SIDE
NEGATIVES = TAILS + SIDE
MASKS = NEGATIVES + NEGATIVE_COUNT
TILE_WORDS = MASKS + SIDE

TILE_ROWS = MASKS

MAX_WINDOW = SIDE // 2
FAN_RUN = 4
"""Tiles that one stream of fans fills. Its last fan is cut short, which a long run makes rare."""

LR_SCALE_CLASSES = 2**15
"""Rows are classed by their remainder. A flag for each class stays in a GPU's cache, and spares
most rows of a large graph the random read of an `lr_scale` that is 1."""


class Walk(NamedTuple):
    """How the samplers move."""

    window: int
    return_weight: float = 1.0
    away_weight: float = 1.0
    directed: bool = False

    @property
    def biased(self) -> bool:
        return (self.return_weight, self.away_weight) != (1, 1)


class Fans(NamedTuple):
    """Short walks that spread from one node, and are kept where they land in the other partition.

    A long walk would spend nearly all of its steps outside the resident partitions.
    """

    first_head: int
    first_tail: int
    """Where the two partitions begin among the graph's nodes."""

    walks_per_node: int
    most_walks: int
    """A run that is not full after this many stays as it is."""

    backward: bool = False
    """Spread from a tail towards heads."""


class Objective(NamedTuple):
    """Skip-gram with negative sampling."""

    dim: int
    optimizer: int
    negatives: float
    """The weight of a head's negatives, for each of its pairs."""

    weight_decay: float
    clip_norm: float
    """Gradient clipping: a row's step shrinks once the L1 norm of its dL/dscores is above this.

    Without it a walk that is caught in a small component takes one step 16 times over.
    """

    negative_groups: int
    """Heads take turns among this many groups of the tile's negatives."""

    halves: bool = False
    """The tables' values are float16, which only a GPU can train."""
