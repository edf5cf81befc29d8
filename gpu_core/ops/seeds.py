"""All randomness of a job derives from its seed."""

import numpy as np


def random_key(*parts: int) -> int:
    """62 bits that depend on every part."""
    words = (len(parts), *parts)  # SeedSequence ignores trailing zeros
    return int(np.random.SeedSequence(words).generate_state(1, np.uint64)[0]) >> 2
