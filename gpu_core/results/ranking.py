"""The best rows of a table, found a chunk at a time."""

import numpy as np

from gpu_core.results.chunks import places_in

NO_ROWS = np.empty(0, np.int64)
_SORTED_OUTRIGHT = 50
_SIGN = np.int32(-(2**31))


def best_first(rows: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The `k` best rows along the last axis, and their scores as float32. Ties go as in `Best`.

    A score and its row are packed into one integer, which sorts several times faster.
    """
    bits = scores.astype(np.float32).view(np.int32)
    descending = np.where(bits < 0, bits ^ _SIGN, ~bits)
    keys = np.sort(descending.astype(np.int64) << 32 | rows.astype(np.uint32))[..., :k]
    bits = (keys >> 32).astype(np.int32)
    return keys.astype(np.int32), np.where(bits < 0, ~bits, bits ^ _SIGN).view(np.float32)


class Best:
    """The `k` highest scores so far, highest first. Of equal ones, the earlier row wins."""

    def __init__(self, k: int, excluded: np.ndarray = NO_ROWS) -> None:
        self._k = k
        # Many rankings may share a hub's links, which come sorted and are then not copied.
        self.excluded = np.sort(excluded) if (excluded[1:] < excluded[:-1]).any() else excluded
        self.rows, self.scores = NO_ROWS, np.empty(0)

    def offer(self, part: slice | np.ndarray, scores: np.ndarray) -> None:
        """The rows ascend. Overwrites `scores`. A row that scores minus infinity is left out."""
        scores[places_in(self.excluded, part)] = -np.inf
        to_beat = self.scores[-1] if len(self.rows) == self._k else -np.inf
        wanted = scores > scores.dtype.type(to_beat)
        if np.count_nonzero(wanted) > _SORTED_OUTRIGHT + self._k:
            wanted = scores >= np.partition(scores, -self._k)[-self._k]
        found = np.flatnonzero(wanted)
        offered = part.start + found if isinstance(part, slice) else part[found]
        rows = np.concatenate([self.rows, offered])
        merged = np.concatenate([self.scores, scores[found]])
        order = np.argsort(-merged, kind="stable")[: self._k]
        self.rows, self.scores = rows[order], merged[order]

    def finish(self) -> None:
        """Let go of the excluded rows, which can be far more than the best."""
        self.excluded = NO_ROWS
