"""Adding what is popular now to trained vectors."""

import math
from collections.abc import Callable

import numpy as np

from gpu_core.devices.cpu.products import confine_blas
from gpu_core.devices.cpu.threads import in_parallel
from gpu_core.engine.tables import HostTable
from gpu_core.tasks.recommend.factors import Trained
from gpu_core.tasks.recommend.recency import Popularity
from gpu_core.tasks.recommend.time_fit import TimeFit

_SAMPLED_USERS, _SAMPLED_ITEMS = 128, 2048
_MOST_OF_LENGTH, _MOST_ITEMS = 0.15, 0.95
"""The last number of so many items is at most this share of their vector's length."""

_MOST_GAIN = 1024
_ROWS_AT_ONCE = 4096


def some_of(rows: np.ndarray, most: int) -> np.ndarray:
    """The same ascending sample each time."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def spread_of(trained: Trained, users: np.ndarray, items: np.ndarray) -> float:
    """The usual standard deviation of the scores of a user of length 1, among these rows."""
    confine_blas()
    queries = trained.users[some_of(users, _SAMPLED_USERS)][:, :-1]
    scores = queries @ trained.items[some_of(items, _SAMPLED_ITEMS)][:, :-1].T
    lengths = np.linalg.norm(queries, axis=1)
    return float(scores.std(axis=1).sum() / (lengths.sum() or 1)) or 1.0


def add_trend(
    trained: Trained,
    fit: TimeFit,
    popularity: Popularity | None,
    linked: dict[str, np.ndarray],
    keeps_gain: bool,
) -> TimeFit:
    """Change the last number of every vector. Returns `fit` with the gain that was used."""
    users, items = (np.flatnonzero(linked[stem]) for stem in ("users", "embeddings"))
    trends = np.zeros(len(trained.items), np.float32)
    if popularity:
        own = np.array(fit.weights) @ popularity.logs()[:, items]
        trends[items] = (own - own.mean()) * spread_of(trained, users, items)
    if not keeps_gain:
        sample = some_of(items, _SAMPLED_ITEMS)
        fit = fit.model_copy(update={"gain": _gain(trained.items[sample], trends[sample])})
    _set_last(trained.users, lambda vectors, _: fit.finish_users(vectors))
    _set_last(trained.items, lambda vectors, part: fit.finish_items(vectors, trends[part]))
    return fit


def _set_last(table: HostTable, finish: Callable[[np.ndarray, slice], np.ndarray]) -> None:
    def of_rows(first: int, end: int) -> None:
        for start in range(first, end, _ROWS_AT_ONCE):
            part = slice(start, min(start + _ROWS_AT_ONCE, end))
            table.values[table.rows(part), table.dim - 1] = finish(table[part], part)[:, -1]

    in_parallel(of_rows, len(table))


def _gain(items: np.ndarray, trends: np.ndarray) -> float:
    """A power of two, by which scaling loses nothing."""
    lengths = np.linalg.norm(items[:, :-1], axis=1)
    shares = np.abs(items[:, -1] + trends) / np.where(lengths > 0, lengths, np.inf)
    needed = np.quantile(shares, _MOST_ITEMS) / _MOST_OF_LENGTH
    return 2.0 ** math.ceil(math.log2(np.clip(needed, 1, _MOST_GAIN)))
