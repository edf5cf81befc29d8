"""A recommender's score for an item, its vector for a session, and what is popular."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpu_core.results.chunks import chunks
from gpu_core.results.links import TAIL, link_chunks, links_from
from gpu_core.results.scorer import ProductScorer, Rows
from gpu_core.tasks.recommend.time_fit import HAS_POPULARITY, POPULARITY_FILE, TimeFit

_CG_STEPS = 20
_SOFTMAX_STEPS = 3
_LATEST_ITEMS, _KEPT_A_STEP = 20, 0.7
_PULL = 0.75
"""The weight of a session of one item, where the user's own vector has 1. A long one has 1.4."""


class RecommendScorer(ProductScorer):
    """The user's vector times the item's."""

    predicts_links = True
    head_stem = "users"
    has_bias = True
    """An item's last number is a bias, even without a trend."""

    def skips_itself(self, asked: np.ndarray) -> np.ndarray:
        return np.zeros(len(asked), bool)

    def of_sessions(self, users: np.ndarray, sessions: Sequence[np.ndarray]) -> np.ndarray:
        queries = self.queries(links_from(users.clip(0), 0, 0))
        for place in np.flatnonzero(users >= 0).tolist():
            self._turn(queries[place], sessions[place])
        if len(new := np.flatnonzero(users < 0)):
            histories = [np.unique(sessions[place]) for place in new.tolist()]
            queries[new] = self._time.finish_users(self._fold_in(histories))
        return queries

    def _turn(self, user: np.ndarray, session: np.ndarray) -> None:
        """Turn a user's vector towards their latest items. It keeps its length and any bias."""
        own = slice(-1) if self.has_bias or self._time.has_trend else slice(None)
        items = _at_unit_length(self._model.vectors[session[-_LATEST_ITEMS:]][:, own])
        shares = _KEPT_A_STEP ** np.arange(len(items))[::-1]
        pull = _PULL * np.sqrt(shares.sum()) * _at_unit_length(shares @ items)
        user[own] = np.linalg.norm(user[own]) * _at_unit_length(_at_unit_length(user[own]) + pull)

    def _fold_in(self, histories: Sequence[np.ndarray]) -> np.ndarray:
        """queries[n, dim] for new users, from the distinct rows of their items."""
        raise NotImplementedError

    def popularity(self) -> np.ndarray:
        return self._popularity

    @cached_property
    def _popularity(self) -> np.ndarray:
        if self._model.manifest.get(HAS_POPULARITY):
            return self._model.files.array(POPULARITY_FILE)
        counts = self._model.zeros(len(self.targets), np.float32)
        for links in link_chunks(self._model.require_links()):
            items, users = np.unique(links[:, TAIL], return_counts=True)
            counts[items] += users
        return counts

    @cached_property
    def _time(self) -> TimeFit:
        return TimeFit.of(self._model)

    def _items(self, rows: Rows) -> np.ndarray:
        """The items' vectors without any trend, which has no part in fitting a user."""
        vectors = self._model.vectors[rows]
        return np.pad(vectors[:, :-1], ((0, 0), (0, 1))) if self._time.has_trend else vectors

    def _sum_of(self, items: np.ndarray) -> np.ndarray:
        parts = chunks(len(items), 2 * self.targets.dim)
        return np.sum([self._items(items[part]).sum(axis=0) for part in parts], axis=0)


class AlsScorer(RecommendScorer):
    has_bias = False

    def _fold_in(self, histories: Sequence[np.ndarray]) -> np.ndarray:
        """Solves each user's equation, with a confidence of 1 for each item."""
        return np.stack([self._solve(items) for items in histories])

    def _solve(self, items: np.ndarray) -> np.ndarray:
        from scipy.sparse.linalg import LinearOperator, cg  # slow to import

        vectors, params = self._model.vectors, self._model.spec["params"]
        unobserved, dim = params["unobserved_weight"], vectors.shape[1]
        penalty = params["regularization"] * (len(items) + unobserved * len(vectors))

        def times(x: np.ndarray) -> np.ndarray:
            own = (self._items(items[part]) for part in chunks(len(items), 2 * dim))
            return unobserved * (self._gram @ x) + penalty * x + sum(v @ x @ v for v in own)

        system = LinearOperator((dim, dim), times, dtype=np.float32)
        return cg(system, self._sum_of(items), maxiter=_CG_STEPS)[0]

    @cached_property
    def _gram(self) -> np.ndarray:
        """V'V of all items."""
        return self._model.files.derived("gram", self._make_gram)

    def _make_gram(self) -> np.ndarray:
        vectors, dim = self._model.vectors, self._model.vectors.shape[1]
        gram = self._model.zeros(dim * dim, np.float32).reshape(dim, dim)
        for part in chunks(*vectors.shape):
            for rows in chunks(dim, dim):
                gram[rows] += vectors[part][:, rows].T @ vectors[part]
        if self._time.has_trend:
            gram[-1] = gram[:, -1] = 0
        return gram


class MfScorer(RecommendScorer):
    def _fold_in(self, histories: Sequence[np.ndarray]) -> np.ndarray:
        """Starts at the mean of a user's items, and descends their softmax over all items."""
        means = np.stack([self._sum_of(items) / len(items) for items in histories])
        users, temperature = _as_users(means), self._model.spec["params"]["temperature"]
        rate = min(1, 8 * temperature)  # a colder softmax curves more sharply
        for _ in range(_SOFTMAX_STEPS):
            pulls = means - self._expected_items(users / temperature)
            along = np.vecdot(pulls[:, :-1], users[:, :-1])[:, None]
            users = _as_users(users + rate * (pulls - along * users))
        return users

    def _expected_items(self, queries: np.ndarray) -> np.ndarray:
        """The mean of all items under each query's softmax, in one pass."""
        vectors, sums = self._model.vectors, np.zeros_like(queries)
        if self._time.has_trend:
            queries[:, -1] = 0
        top, total = np.full((len(queries), 1), -np.inf, np.float32), np.zeros_like(sums[:, :1])
        for part in chunks(len(vectors), 2 * len(queries)):
            logits = queries @ vectors[part].T
            earlier, top = top, np.maximum(top, logits.max(axis=1, keepdims=True))
            shares, kept = np.exp(logits - top, out=logits), np.exp(earlier - top)
            sums = kept * sums + shares @ vectors[part]
            total = kept * total + shares.sum(axis=1, keepdims=True)
        return sums / total


def _at_unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)


def _as_users(vectors: np.ndarray) -> np.ndarray:
    """The vectors at unit length, except for their last number, which is 1."""
    users = vectors / (np.linalg.norm(vectors[:, :-1], axis=1, keepdims=True) + 1e-30)
    users[:, -1] = 1
    return users
