"""How much a truncated SVD computes and keeps. Loads no NumPy, so that plans can use it."""

_OVERSAMPLING = 32
_ITERATIONS = 4
GRAM_ROWS = 512
"""Widened to float64 at a time."""


def block_width(width: int, count: int) -> int:
    """The columns that are iterated on, to find `count` axes among `width`."""
    block = count + _OVERSAMPLING
    return width if width <= 2 * block else block


def iterations(width: int, count: int) -> int:
    """None where the block has all the columns, which gives the exact answer."""
    return 0 if block_width(width, count) == width else _ITERATIONS


def gram_pieces(width: int) -> int:
    """Each has a sum of its own, so a wide table has fewer."""
    return max(1, min(16, 2**21 // width**2))


def basis_bytes(width: int, count: int) -> int:
    """The basis, its product and their copies, and the small eigenvalue problems."""
    block = block_width(width, count)
    grams = 16 * gram_pieces(max(block, 1)) * block * (block + GRAM_ROWS)
    return 16 * width * block + 32 * block**2 + grams
