"""How much a truncated SVD computes and keeps. Loads no NumPy, so that plans can use it."""

_OVERSAMPLING = 32
_ITERATIONS = 4


def block_width(width: int, count: int) -> int:
    """The columns that are iterated on, to find `count` axes among `width`."""
    block = count + _OVERSAMPLING
    return width if width <= 2 * block else block


def iterations(width: int, count: int) -> int:
    """None where the block has all the columns, which gives the exact answer."""
    return 0 if block_width(width, count) == width else _ITERATIONS


def basis_bytes(width: int, count: int) -> int:
    """The basis, its product and their copies, and the small eigenvalue problems."""
    block = block_width(width, count)
    return 24 * width * block + 40 * block**2
