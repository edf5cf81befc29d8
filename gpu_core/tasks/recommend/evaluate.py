"""Ranking all items for each user of a split, beside the most popular ones."""

from functools import cached_property

import numpy as np

from gpu_core.data.background import beside
from gpu_core.data.datasets import Interactions
from gpu_core.devices.cpu.threads import kernel
from gpu_core.devices.device import Array, Device
from gpu_core.ops.adjacency import find_edge
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.ops.search.searcher import NO_TARGET
from gpu_core.ops.sparse.product import column_sizes
from gpu_core.results.choice import Choice
from gpu_core.results.links import HEAD, TAIL, KnownLinks, links_from
from gpu_core.results.model import Model
from gpu_core.spec.errors import Warn
from gpu_core.tasks.lists import device_lists, known_pairs
from gpu_core.tasks.recommend.footprint import LIST_LENGTH
from gpu_core.tasks.runner import Split
from gpu_core.tasks.task import MAX_VALIDATION_EDGES

MAX_RANKED_USERS = 200_000
GAINS = 1 / np.log2(np.arange(2, LIST_LENGTH + 2))

_METRICS = ("recall_at_10", "recall_at_20", "ndcg_at_10", "ndcg_at_20")
_STANDARD_ERRORS = 2


def is_gain(differences: np.ndarray) -> bool:
    """Whether the mean of the users' differences is above 0 beyond doubt."""
    error = differences.std() / np.sqrt(len(differences))
    return bool(differences.mean() > _STANDARD_ERRORS * error)


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of so many values, the highest first. Of equals, the earlier one is in front."""
    least = max(len(values) - count, 0)
    places = np.flatnonzero(values >= np.partition(values, least)[least])
    return places[np.argsort(-values[places], kind="stable")[:count]]


class Wanted:
    """Some users of a split, and their items in it, be they known to the model or not."""

    def __init__(self, links: np.ndarray, most_users: int) -> None:
        sizes = np.bincount(links[:, HEAD])
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(sizes))
        self.users = np.sort(shuffled[:most_users])
        self._sizes = sizes[self.users]
        if len(self.users) < len(shuffled):
            links = links[np.isin(links[:, HEAD], self.users, kind="table")]
        pairs = np.sort(links[:, HEAD].astype(np.int64) << 32 | links[:, TAIL])
        self._offsets, self._items = np.append(0, self._sizes.cumsum()), pairs.astype(np.int32)

    def scores(self, lists: np.ndarray, *metrics: str) -> np.ndarray:
        """[metrics, users]: each `recall_at_K` or `ndcg_at_K` of int32[users, LIST_LENGTH]."""
        gains, best = np.zeros((len(metrics), LIST_LENGTH)), []
        for own, metric in zip(gains, metrics, strict=True):
            name, _, length = metric.rpartition("_at_")
            own[: int(length)] = 1 if name == "recall" else GAINS[: int(length)]
            ideal = own.cumsum().take(self._sizes - 1, mode="clip")
            best.append(self._sizes if name == "recall" else ideal)
        return _gained(self._offsets, self._items, lists, gains) / best


@kernel
def _gained(
    offsets: np.ndarray, wanted: np.ndarray, lists: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """[metrics, users]: the sum of each metric's `gains` over the places of wanted items."""
    totals = np.zeros((len(gains), len(lists)))
    for user in range(len(lists)):
        for place in range(lists.shape[1]):
            if find_edge(offsets, wanted, user, lists[user, place]) >= 0:
                for metric in range(len(gains)):
                    totals[metric, user] += gains[metric, place]
    return totals


@kernel
def _list_unseen(lists: np.ndarray, order: np.ndarray, seen: np.ndarray, marks: np.ndarray) -> None:
    """Give each user in `seen[n, (user, item)]` the first items of `order` that they have not seen.

    A user's pairs stand together. `marks` has for each item the last user who saw it.
    """
    for pair in range(len(seen)):
        user = marks[seen[pair, 1]] = seen[pair, 0]
        if pair + 1 < len(seen) and seen[pair + 1, 0] == user:
            continue
        lists[user], length = NO_TARGET, 0
        for item in order:
            if marks[item] != user:
                lists[user, length] = item
                length += 1
                if length == lists.shape[1]:
                    break


class _Among(Choice):
    def __init__(self, model: Model, allowed: np.ndarray) -> None:
        super().__init__(model, model.scorer)
        self._allowed = allowed

    def allows(self, rows: slice | np.ndarray) -> np.ndarray:
        return super().allows(rows) & self._allowed[rows]


class ListEvaluator:
    """A user's list leaves out their items of `training`. What has no pair there is *new*."""

    def __init__(
        self, model: Model, training: Interactions, device: Device, buffers: SearchBuffers[Array]
    ) -> None:
        self._model, self._training, self._device, self._buffers = model, training, device, buffers

    def metrics(self, name: str, split: Split, warn: Warn) -> dict[str, float]:
        """`name` is the split's field in `evaluate`."""
        links = np.concatenate([split.links, split.unknown])
        wanted = Wanted(links, MAX_RANKED_USERS)
        if len(users := wanted.users) == MAX_RANKED_USERS:
            warn(f"Ranking used a sample of {MAX_RANKED_USERS:,} users of `{name}`.")
        counted = beside(self._baselines, wanted, split)  # on the host, while the device searches
        lists = self._lists(users, split)
        own, popular = wanted.scores(lists, *_METRICS), counted.result()
        baselines = popular.mean(axis=2).max(axis=0)
        metrics = dict(zip(_METRICS, own.mean(axis=1), strict=True))
        metrics |= {f"baseline_{it}": value for it, value in zip(_METRICS, baselines, strict=True)}
        items = len(self._model.vectors)  # and one more count is for `NO_TARGET`
        metrics["coverage"] = np.count_nonzero(column_sizes(lists.ravel(), items + 1)[:-1]) / items

        # `recommend` gives a user without a vector what is popular now.
        place, has_vector = _METRICS.index("recall_at_20"), self._has_vector(users)
        served = np.where(has_vector, own[place], popular[-1, place])
        if self._training.has_times:  # otherwise it is the baseline
            metrics["fallback_recall_at_20"] = popular[-1, place].mean()
        is_new = np.append(np.diff(self._training.offsets), 0).take(users, mode="clip") == 0
        if is_new.any():
            metrics["new_user_recall_at_20"] = served[is_new].mean()
        best = max(popular[:, place], key=np.mean)
        if is_gain(best - served):
            warn(
                f"On `{name}`, listing the most popular items for everyone does better than this "
                f"model: recall@20 is {best.mean():.3f} against {served.mean():.3f}. Try `tune`. "
                "If that does no better, the histories say little about what comes next."
            )
        elif own[place].mean() < best.mean() and not has_vector.all():
            warn(
                f"On `{name}`, {np.count_nonzero(~has_vector):,} of the {len(users):,} users have "
                f"no vector, and count as misses for the model but not for the baseline of "
                f"{best.mean():.3f}. With the popular items that `recommend` gives them, "
                f"recall@20 is {served.mean():.3f}."
            )
        return metrics | self._by_age_of_item(links, split)

    def validation_scores(self, split: Split, metric: str) -> np.ndarray:
        wanted = Wanted(np.concatenate([split.links, split.unknown]), MAX_VALIDATION_EDGES)
        return wanted.scores(self._lists(wanted.users, split), metric)[0]

    def _by_age_of_item(self, links: np.ndarray, split: Split) -> dict[str, float]:
        """The split's new items are ranked among themselves, and the old ones without any new."""
        is_old = self._counts[0] > 0
        of_old = np.append(is_old, False).take(links[:, TAIL], mode="clip")
        is_wanted = np.isin(np.arange(len(is_old)), links[~of_old, TAIL])
        kinds = {"new": (links[~of_old], is_wanted)}
        if _Among(self._model, ~is_old).allows(slice(0, len(is_old))).any():
            kinds["old"] = (links[of_old], is_old)
        metrics = {}
        for kind, (own, allowed) in kinds.items():
            if len(own):
                wanted = Wanted(own, MAX_RANKED_USERS)
                lists = self._lists(wanted.users, split, _Among(self._model, allowed))
                metrics[f"{kind}_item_recall_at_20"] = wanted.scores(lists, "recall_at_20").mean()
        return metrics

    def _has_vector(self, users: np.ndarray) -> np.ndarray:
        is_known = users < len(self._training.user_ids)
        return is_known & ~np.isin(users, self._model.untrained("users"))

    def _seen(self, users: np.ndarray, split: Split) -> KnownLinks:
        return KnownLinks(self._training, links_from(users, 0, 0), split.seen)

    def _lists(self, users: np.ndarray, split: Split, choice: Choice | None = None) -> np.ndarray:
        """[users, LIST_LENGTH]: the model's. A user without a vector has an empty one."""
        choice = choice or Choice(self._model, self._model.scorer)
        lists = np.full((len(users), LIST_LENGTH), NO_TARGET, np.int32)
        places = np.flatnonzero(self._has_vector(users))
        if len(places) and choice.allows(slice(0, len(self._model.vectors))).any():
            asked, seen = links_from(users[places], 0, 0), self._seen(users[places], split)
            with self._device.active():
                search = (self._device, self._buffers, choice, LIST_LENGTH)
                for part, found in device_lists(*search, asked, seen):
                    lists[places[part]] = found.rows
        return lists

    def _baselines(self, wanted: Wanted, split: Split) -> np.ndarray:
        """[counts, metrics, users]: the scores of listing popular items, by each of `_counts`."""
        seen = self._seen(wanted.users[wanted.users < len(self._training.user_ids)], split)
        most_seen, linked = seen.sizes.max(initial=0), np.count_nonzero(self._counts[0])
        reach = int(min(LIST_LENGTH + most_seen, linked))
        scores = []
        for counts in self._counts:
            order, marks = highest(counts, reach), np.full(len(counts), -1, np.int32)
            lists = np.full((len(wanted.users), LIST_LENGTH), NO_TARGET, np.int32)
            lists[:, :reach] = order[:LIST_LENGTH]
            for pairs in known_pairs(seen, np.arange(len(seen.sizes))):
                _list_unseen(lists, order, pairs, marks)
            scores.append(wanted.scores(lists, *_METRICS))
        return np.array(scores)

    @cached_property
    def _counts(self) -> list[np.ndarray]:
        """Each item's users in all, and with times also how popular it is now."""
        users = column_sizes(self._training.items, len(self._model.vectors))
        return [users, self._model.scorer.popularity()] if self._training.has_times else [users]
