"""Ranking all items for each user of a split, beside the most popular ones."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_core.data.datasets import Interactions, places_among
from gpu_core.devices.device import Array, Device
from gpu_core.engine.tables import HostTable
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.ops.search.top_k import NO_TARGET, TopK
from gpu_core.results.query.known_links import pairs_of
from gpu_core.spec.errors import EvaluationError
from gpu_core.tasks.recommend.footprint import LIST_LENGTH
from gpu_core.tasks.runner import Warn
from gpu_core.tasks.task import MAX_VALIDATION_EDGES

MAX_RANKED_USERS = 200_000
_GAINS = 1 / np.log2(np.arange(2, LIST_LENGTH + 2))
_MANY = 0.1  # of a split's pairs


class Judged(NamedTuple):
    """Of some users of a split."""

    wanted: np.ndarray
    """[users]: how many items the split has for each, be they known to the model or not."""

    lists: np.ndarray
    hits: np.ndarray
    popular_hits: np.ndarray
    """[users, LIST_LENGTH] each: the items, which are right, and which popular ones would be."""

    unknown: np.ndarray
    repeated: np.ndarray
    """[users] each: wanted items that no list can have, as they lack a vector or were seen."""

    def scores(self, metric: str) -> np.ndarray:
        """Each user's `recall_at_K`, `ndcg_at_K` or `baseline_recall_at_K`."""
        name, _, length = metric.rpartition("_at_")
        hits = (self.popular_hits if name == "baseline_recall" else self.hits)[:, : int(length)]
        if name != "ndcg":
            return hits.sum(axis=1) / self.wanted
        gains = _GAINS[: int(length)]
        return hits @ gains / gains.cumsum()[np.minimum(self.wanted, len(gains)) - 1]


class Evaluator:
    """A user's list leaves out their items of `training`."""

    def __init__(
        self,
        training: Interactions,
        users: HostTable,
        items: np.ndarray,
        device: Device,
        buffers: SearchBuffers[Array],
    ) -> None:
        self._training, self._users, self._items = training, users, items
        self._device, self._buffers = device, buffers

    def metrics(self, name: str, split: Interactions, warn: Warn) -> dict[str, float]:
        """`name` is the split's field in `evaluate`."""
        if np.count_nonzero(np.diff(split.offsets)) > MAX_RANKED_USERS:
            warn(f"Ranking used a sample of {MAX_RANKED_USERS:,} users of `{name}`.")
        judged = self.judge(split, MAX_RANKED_USERS)
        names = (
            "recall_at_10",
            "recall_at_20",
            "ndcg_at_10",
            "ndcg_at_20",
            "baseline_recall_at_20",
        )
        metrics = {metric: float(judged.scores(metric).mean()) for metric in names}
        listed = np.unique(judged.lists[judged.lists != NO_TARGET])
        metrics["coverage"] = len(listed) / len(self._items)
        if unknown := judged.unknown.sum():
            warn(
                f"{unknown:,} pairs of `{name}` have an unknown user or item, and count as misses."
            )
        if (repeated := judged.repeated.sum()) > _MANY * judged.wanted.sum():
            warn(
                f"{repeated:,} pairs of `{name}` are also in the dataset. Lists leave out what a "
                "user has seen, so these count as misses. Give only new pairs for fair figures."
            )
        if (own := metrics["recall_at_20"]) < (popular := metrics["baseline_recall_at_20"]):
            warn(
                f"On `{name}`, listing the most popular items for everyone does better than this "
                f"model: recall@20 is {popular:.3f} against {own:.3f}. Try `tune`. If that does no "
                "better, the histories say little about what comes next."
            )
        return {f"valid_{key}" if name == "valid" else key: metrics[key] for key in metrics}

    def validation_scores(self, split: Interactions, metric: str) -> np.ndarray:
        return self.judge(split, MAX_VALIDATION_EDGES).scores(metric)

    def judge(self, split: Interactions, most_users: int) -> Judged:
        check_split(split, self._training)
        asked = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(split.offsets)))
        with self._device.active():
            parts = list(self._judge_in_chunks(split, np.sort(asked[:most_users])))
        return Judged(*map(np.concatenate, zip(*parts, strict=True)))

    def _judge_in_chunks(self, split: Interactions, asked: np.ndarray) -> Iterator[Judged]:
        training, count = self._training, len(self._items)
        user_rows = places_among(split.user_ids, training.user_ids)
        item_rows = places_among(split.ids, training.ids)
        for chunk in self._search.chunks(asked):
            users = user_rows[chunk]
            known = np.flatnonzero(users >= 0)
            seen = pairs_of(training.offsets, training.items, users[known])
            lists, popular = np.full((2, len(chunk), LIST_LENGTH), NO_TARGET)
            if len(known):
                queries, everything = (
                    self._users.vectors(users[known]),
                    np.arange(count, dtype="i4"),
                )
                lists[known] = self._search.lists(queries, everything, LIST_LENGTH, seen).rows
                popular[known] = self._popular_lists(len(known), seen)

            asker, item = pairs_of(split.offsets, split.items, chunk).T
            usable = (users[asker] >= 0) & (item_rows[item] >= 0)
            # A pair is one number, with room for `NO_TARGET`.
            right = asker[usable] * (count + 1) + item_rows[item[usable]]
            first = np.arange(len(chunk))[:, None] * (count + 1)
            was_seen = _is_in(right, known[seen[:, 0]] * (count + 1) + seen[:, 1])
            wanted, unknown, repeated = (
                np.bincount(askers, minlength=len(chunk))
                for askers in (asker, asker[~usable], asker[usable][was_seen])
            )
            hits, popular_hits = (_is_in(first + each, right) for each in (lists, popular))
            yield Judged(wanted, lists, hits, popular_hits, unknown, repeated)

    def _popular_lists(self, users: int, seen: np.ndarray) -> np.ndarray:
        """[users, LIST_LENGTH]: the most popular items without `seen[n, (user, item)]`."""
        order, place_of = self._by_popularity
        user, place = np.divmod(np.sort(seen[:, 0] * len(order) + place_of[seen[:, 1]]), len(order))
        unseen_before = place - (np.arange(len(user)) - np.searchsorted(user, user))
        skipped, early = np.zeros((users, LIST_LENGTH), np.int64), unseen_before < LIST_LENGTH
        np.add.at(skipped, (user[early], unseen_before[early]), 1)
        places = np.arange(LIST_LENGTH) + skipped.cumsum(axis=1)
        return np.where(places < len(order), order.take(places, mode="clip"), NO_TARGET)

    @cached_property
    def _by_popularity(self) -> tuple[np.ndarray, np.ndarray]:
        """The items from the one with the most users on, and each item's place in that order."""
        counts = np.bincount(self._training.items, minlength=len(self._items))
        order = np.argsort(-counts, kind="stable")
        return order, np.argsort(order)

    @cached_property
    def _search(self) -> TopK:
        return TopK(self._device, self._buffers, self._items, Metric(Comparison.DOT))


def _is_in(numbers: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin` would first find the distinct ones of both, which takes several times as long."""
    others = np.sort(np.append(others, np.iinfo(np.int64).max))
    return others[np.searchsorted(others, numbers)] == numbers


def check_split(split: Interactions, training: Interactions) -> None:
    if not len(split.items):
        raise EvaluationError(
            "no pair can be held out, because users have too few items. Each keeps at least one"
        )
    for noun, own, known in (
        ("user", split.user_ids, training.user_ids),
        ("item", split.ids, training.ids),
    ):
        if places_among(own, known).max() < 0:
            raise EvaluationError(
                f"no {noun} of it is in the dataset. Check the options `user` and `item` of both"
            )
