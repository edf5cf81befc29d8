"""What a search keeps in memory."""

import math
from typing import Generic, NamedTuple

from gpu_core.planning.buffers import Buffer, T, bytes_of, round_up, row_width
from gpu_core.planning.footprint import PlanChoices
from gpu_core.spec.spec import DeviceKind

MAX_K = 256
SAMPLE_PER_LIST = 32
CHUNKS_AHEAD = 3
"""So many chunks of queries are prepared on the host while one is searched."""

TILE, SPAN = 64, 512
"""On a GPU, a warp compares a tile of queries with a span of candidates, a tile at a time."""

_ALIGNED_ROWS = {"cuda": TILE, "cpu": 8}
_ALIGNED_WIDTH = {"cuda": 32, "cpu": 8}  # on a GPU, two steps of the tensor cores
_CHUNKS = {"cuda": (8192, 65536), "cpu": (2048, 2048)}
_POINTS_PER_LIST = {"cuda": 2048, "cpu": 384}
_MOST_LISTS = 2048
_PRODUCTS_PER_EXCLUSION = 32  # any more exclusions are sent to the device again for each chunk
_MOST_CHUNK_BYTES = {"cuda": 5 * 2**29, "cpu": 2**27}
_CHUNKS_SHARE_OF_LIMIT = 1 / 8
_VECTORS_SHARE_OF_LIMIT = 1 / 3


class SearchBuffers(NamedTuple, Generic[T]):
    """The buffers for a chunk of Q queries and C candidates. In [Q + C], the queries come first."""

    vectors: T
    """[rows, width]: all points and some other vectors if they fit, or else one chunk's."""

    center: T
    """[width]: subtracted from the operands, which keeps their rounding small."""

    places: T
    """int32[Q + C], or with all points for C if they fit: their rows in `vectors`."""

    operands: T
    """[Q + C, padded width]"""

    squares: T
    """[Q + C]: the operands' squared lengths, or for dot products minus their lengths."""

    products: T
    """[Q, C]. A GPU writes only the few runs of them that may enter a list."""

    flags: T | None
    """int32[Q, spans]: a bit for each of those runs."""

    found: T
    distances: T
    """[Q * k] each: the nearest so far, and their distances."""

    exclusions: T | None
    """int32[some, (query, candidate)]: on a GPU, pairs that are passed over."""


def list_count(points: int, kind: DeviceKind) -> int:
    """The number of lists in an IVF index."""
    return min(-(-points // _POINTS_PER_LIST[kind]), _MOST_LISTS)


def search_buffers(
    points: int, features: int, k: int, choices: PlanChoices, outside: int = 0
) -> SearchBuffers[Buffer]:
    """The buffers to find the points' own neighbours, or those of so many `outside` vectors."""
    width, limit = row_width(features), math.inf if choices.limit is None else choices.limit
    on_gpu, aligned = choices.kind == "cuda", _ALIGNED_ROWS[choices.kind]
    # Staging the smallest chunk would take no less room than these few points.
    resident = points <= 2 * aligned or 4 * points * width <= limit * _VECTORS_SHARE_OF_LIMIT
    padded_width = round_up(width, _ALIGNED_WIDTH[choices.kind])

    def chunk(queries: int, candidates: int) -> SearchBuffers[Buffer]:
        both = queries + candidates
        beside = queries if outside else min(candidates, list_count(points, choices.kind))
        staged = beside if resident else both
        exclusions = queries * candidates // _PRODUCTS_PER_EXCLUSION
        return SearchBuffers(
            Buffer("vectors", (staged, width)),
            Buffer("center", (width,)),
            Buffer("places", (both,), "int32"),
            Buffer("operands", (both, padded_width), "uint16" if on_gpu else "float32"),
            Buffer("squares", (both,)),
            Buffer("products", (queries, candidates)),
            Buffer("flags", (queries, -(-candidates // SPAN)), "int32") if on_gpu else None,
            Buffer("found", (queries * k,), "int32"),
            Buffer("distances", (queries * k,)),
            Buffer("exclusions", (exclusions, 2), "int32") if outside and on_gpu else None,
        )

    budget = min(limit * _CHUNKS_SHARE_OF_LIMIT, _MOST_CHUNK_BYTES[choices.kind])
    queries, candidates = _CHUNKS[choices.kind]
    while True:
        sides = min(queries, outside or points), min(candidates, points)
        buffers = chunk(*(round_up(side, aligned) for side in sides))
        if queries == aligned or bytes_of(buffers) <= budget:
            break
        queries, candidates = min(queries, candidates // 2), candidates // 2
    if not resident:
        return buffers
    queries, candidates = buffers.products.shape
    return buffers._replace(
        vectors=Buffer("vectors", (buffers.vectors.shape[0] + points, width)),
        places=Buffer("places", (queries + max(candidates, points),), "int32"),
    )


def waiting_bytes(buffers: SearchBuffers[Buffer], points: int) -> int:
    """The host's memory for the chunks of queries that are being prepared, or wait their turn."""
    queries, width = buffers.products.shape[0], buffers.vectors.shape[1]
    return 4 * (3 * (CHUNKS_AHEAD + 1) * queries * width + CHUNKS_AHEAD * points)
