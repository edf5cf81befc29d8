"""What the latest days say about time, given vectors that have not seen them.

Each finding is kept only if it is beyond the noise among users, so that times which say nothing
change nothing.
"""

import math

import numpy as np
from scipy.sparse import csr_array

from gpu_core.data.background import beside
from gpu_core.data.datasets import Interactions
from gpu_core.devices.cpu.products import multiply
from gpu_core.devices.cpu.threads import in_parallel, kernel
from gpu_core.devices.device import Device
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.ops.search.searcher import NO_TARGET, TopK
from gpu_core.results.links import HEAD, TAIL, KnownLinks, has_links, links_from
from gpu_core.spec.times import DAY
from gpu_core.tasks.cuts import divided
from gpu_core.tasks.recommend.evaluate import GAINS, highest, is_gain
from gpu_core.tasks.recommend.factors import Trained
from gpu_core.tasks.recommend.footprint import LIST_LENGTH, PROBE_LIST_LENGTH, PROBE_USERS
from gpu_core.tasks.recommend.recency import LatestDays, Popularity, on_one_clock
from gpu_core.tasks.recommend.time.trend import some_of, spread_of

_FEWEST_USERS = 20
_STRENGTHS = np.array([0.25, 0.5, 0.75, 1, 1.4, 2, 2.8, 4, 6, 10, 20, 64])
_MIXES = np.array([[1, 0], [1, -0.3], [1, -0.6]])
"""Recent popularity alone, or less some of the lasting one, which the vectors already know."""

_POPULAR_CANDIDATES = 256
_MOST_EVENTS, _MOST_HALVINGS = 128, 3


class Probe:
    def __init__(self, dataset: Interactions) -> None:
        dataset = on_one_clock(dataset)
        assert dataset.events
        latest = LatestDays.of(dataset.events)
        self.earlier, later = divided(dataset, dataset.events.times <= latest.start)
        """The dataset without its latest days."""

        self._popularity = beside(Popularity.of, self.earlier, latest.start, latest.half_life)
        linked = has_links(self.earlier)
        later = later[linked["users"][later[:, HEAD]] & linked["embeddings"][later[:, TAIL]]]
        self._items = np.flatnonzero(linked["embeddings"]).astype(np.int32)
        self._users = some_of(np.flatnonzero(np.bincount(later[:, HEAD])), PROBE_USERS)
        later = later[np.isin(later[:, HEAD], self._users)]
        places = np.searchsorted(self._users, later[:, HEAD])
        self._wanted = self._matrix(places, later[:, TAIL], np.ones(len(later)))

    @property
    def is_possible(self) -> bool:
        """Whether enough users came both before and in the latest days."""
        return len(self._users) >= _FEWEST_USERS

    def _matrix(self, places: np.ndarray, items: np.ndarray, values: np.ndarray) -> csr_array:
        """[the users who are asked, items]"""
        shape = (len(self._users), len(self.earlier.ids))
        return csr_array((values.astype(np.float32), (places, items)), shape)

    def half_life(self, vectors: np.ndarray) -> float:
        """The days in which the likeness of a user's items to their next ones halves, or 0.

        It compares the newer part of each history with the older one.
        """
        events, users = self.earlier.events, self._users
        assert events
        vectors = vectors[: len(self.earlier.ids)]
        lengths = np.sqrt(np.vecdot(vectors, vectors))
        scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
        ends, sizes = events.offsets[users + 1], np.diff(events.offsets)[users]
        steps = -(-sizes // _MOST_EVENTS)  # a long history is thinned out
        places = np.repeat(np.arange(len(users)), sizes := -(-sizes // steps))
        before_last = sizes.cumsum()[places] - 1 - np.arange(len(places))
        rows = ends[places] - 1 - steps[places] * before_last
        items, ages = events.items[rows], events.times[ends - 1][places] - events.times[rows]
        is_older = ages > (np.bincount(places, ages) / sizes)[places]
        if (compared := np.bincount(places, is_older) > 0).sum() < _FEWEST_USERS:
            return 0
        coming = (self._wanted * scales) @ vectors / self._wanted.sum(axis=1)[:, None]

        def likeness_and_age(own: np.ndarray) -> np.ndarray:
            sums = self._matrix(places[own], items[own], scales[items[own]]) @ vectors
            totals = np.array([np.vecdot(sums, coming), np.bincount(places, ages * own)])
            return totals[:, compared] / np.bincount(places, own)[compared]

        (new, new_age), (old, old_age) = likeness_and_age(~is_older), likeness_and_age(is_older)
        if new.mean() <= 0 or not is_gain(new - old):
            return 0
        halvings = -math.log2(max(old.mean() / new.mean(), 2**-_MOST_HALVINGS))
        return float(f"{np.median(old_age - new_age) / halvings / DAY:.3g}")

    def trend(self, trained: Trained, vectors: np.ndarray, device: Device) -> tuple[float, float]:
        """The `weights` of a `TimeFit` that give the best lists. `vectors` are the items'."""
        logs = self._popularity.result().logs()
        mixes, queries = (_MIXES @ logs).astype(np.float32), trained.users[self._users]
        items, scores = self._candidates(trained, vectors, queries, mixes, device)
        spreads = np.linalg.norm(queries[:, :-1], axis=1, keepdims=True) + 1e-30
        scores /= spreads * spread_of(trained, self._users, self._items)
        wanted = self._wanted
        found = (scores, items, wanted.indptr, wanted.indices, GAINS)
        best_possible = GAINS.cumsum()[np.diff(wanted.indptr).clip(max=LIST_LENGTH) - 1]
        strengths = np.append(0, _STRENGTHS).astype(np.float32)
        parts = in_parallel(lambda *span: _gains(*found, mixes, strengths, *span), len(scores))
        ndcg = np.concatenate(parts, axis=2) / best_possible
        # Neighbouring strengths have a say, since the best single one owes much to luck.
        means = np.pad(ndcg.mean(axis=2), ((0, 0), (1, 1)), "edge")
        smooth = means[:, :-2] + 2 * means[:, 1:-1] + means[:, 2:]
        mix, strength = np.unravel_index(smooth.argmax(), smooth.shape)
        if not is_gain(ndcg[mix, strength] - ndcg[mix, 0]):
            return 0, 0
        recent, lasting = (strengths[strength] * _MIXES[mix]).round(3).tolist()
        return recent, lasting

    def _candidates(
        self,
        trained: Trained,
        vectors: np.ndarray,
        queries: np.ndarray,
        mixes: np.ndarray,
        device: Device,
    ) -> tuple[np.ndarray, np.ndarray]:
        """[users, some] each: the most popular items and each user's best others, and their scores.

        What a user has seen scores minus infinity.
        """
        ranked = [highest(mix[self._items], _POPULAR_CANDIDATES) for mix in mixes]
        popular = np.unique(self._items[np.array(ranked)])
        others = np.setdiff1d(self._items, popular, assume_unique=True)
        items = np.zeros((len(queries), len(popular) + PROBE_LIST_LENGTH), np.int32)
        scores = np.empty(items.shape, np.float32)
        items[:, : len(popular)] = popular
        multiply(scores[None, :, : len(popular)], queries[None], vectors[popular].T[None])
        seen, step = (
            KnownLinks(self.earlier, links_from(self._users, 0, 0)),
            len(trained.search.products),
        )
        with device.active():
            top_k = TopK(device, trained.search, vectors, Metric(Comparison.DOT))
            for part in (slice(first, first + step) for first in range(0, len(queries), step)):
                pairs = seen.pairs(part)
                rows, own = top_k.lists(queries[part], others, PROBE_LIST_LENGTH, pairs)
                items[part, len(popular) :] = rows.clip(0)
                scores[part, len(popular) :] = np.where(rows == NO_TARGET, -np.inf, own)
                places, known = pairs[np.isin(pairs[:, 1], popular)].T
                scores[part][places, np.searchsorted(popular, known)] = -np.inf
        return items, scores


@kernel
def _gains(
    scores: np.ndarray,
    items: np.ndarray,
    offsets: np.ndarray,
    wanted: np.ndarray,
    gains: np.ndarray,
    mixes: np.ndarray,
    strengths: np.ndarray,
    first: int,
    end: int,
) -> np.ndarray:
    """[mixes, strengths, users]: the `gains` of the places that a user's `wanted` items get."""
    totals = np.zeros((len(mixes), len(strengths), end - first))
    is_wanted = np.zeros(mixes.shape[1], np.bool_)
    own, mixed = np.empty_like(scores[0]), np.empty_like(scores[0])
    for user in range(first, end):
        is_wanted[wanted[offsets[user] : offsets[user + 1]]] = True
        hits = np.flatnonzero(is_wanted[items[user]] & (scores[user] > -np.inf))
        is_wanted[wanted[offsets[user] : offsets[user + 1]]] = False
        for mix in range(len(mixes) if len(hits) else 0):
            for i in range(len(own)):
                own[i] = mixes[mix, items[user, i]]
            for column, strength in enumerate(strengths):
                for i in range(len(own)):
                    mixed[i] = scores[user, i] + strength * own[i]
                for hit in hits:
                    place, score = np.int32(0), mixed[hit]
                    for other in range(len(mixed)):
                        place = np.int32(place + np.int32(mixed[other] > score))
                    if place < len(gains):
                        totals[mix, column, user - first] += gains[place]
    return totals
