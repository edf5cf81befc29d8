"""Choosing the best targets for some queries, on the host."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from gpu_core.ops.comparison import Comparison
from gpu_core.results.candidates import Shortlist
from gpu_core.results.chunks import chunks, places_in
from gpu_core.results.index import DEPTHS, MOST_LISTED, Index
from gpu_core.results.link_types import LinkTypes
from gpu_core.results.model import Model
from gpu_core.results.ranking import NO_ROWS, Best
from gpu_core.results.scorer import Rows, Scorer

_SCORES_WIDTH = 16  # numbers for each target, beside its scores
_GATHERING_COST = 8  # of a scattered target, where one in a range or an index costs 1
_SAMPLED_TARGETS = 256


class _Search(NamedTuple):
    query: np.ndarray
    entity: int
    skipped: int
    """The query's own entity if that is no answer to it, and otherwise -1."""

    known: np.ndarray
    best: Best


class Choice:
    """The targets that an answer may list: those that are trained, and that a request allows."""

    def __init__(
        self,
        model: Model,
        scorer: Scorer,
        prefix: str = "",
        candidates: Shortlist | None = None,
        exact: bool = True,
    ) -> None:
        """Unless it is to be `exact`, `best` uses any index that the model has."""
        self._index = None if exact else model.index_of(scorer)
        self.scorer, self._ids, self._prefix = scorer, model.ids, prefix
        self._untrained = model.untrained(scorer.target_stem)
        self._rows = None if candidates is None else candidates.rows
        self._types: tuple[np.ndarray, np.ndarray] | None = None

    def by_type(
        self, types: LinkTypes | None, asked: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Self]]:
        """Groups of places in `asked`, each with this choice among the types that answer them."""
        if types is None:
            yield np.arange(len(asked)), self
            return
        for places, allowed in types.groups(asked):
            narrowed = copy(self)
            narrowed._types = allowed, types.nodes.codes
            yield places, narrowed

    def allows(self, rows: Rows) -> np.ndarray:
        """bool[rows], which are a range or ascend."""
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        allowed = np.full(count, self._rows is None)
        for listed, value in ((self._rows, True), (self._untrained, False)):
            if listed is not None:
                allowed[places_in(listed, rows)] = value
        if self._types:
            is_allowed, codes = self._types
            allowed &= is_allowed[codes[rows]]
        if self._prefix:
            allowed &= self._ids.starting_with(self._prefix, rows)
        return allowed

    def _allows_for(self, entity: int, rows: np.ndarray) -> np.ndarray:
        allowed, sides = self.allows(rows), self.scorer.sides
        if sides is not None and sides[entity]:
            allowed &= sides[rows] == -sides[entity]
        return allowed

    def best(
        self,
        k: int,
        asked: np.ndarray,
        known: Sequence[np.ndarray] | None,
        queries: np.ndarray | None = None,
        excludes: bool = True,
    ) -> list[Best]:
        """The best targets for each of a batch of queries.

        `known` has the rows that each query is linked to, which with `excludes` are left out.
        `queries` replace the scorer's own vectors.
        """
        scorer, ranker = self.scorer, self.scorer.ranker
        queries = scorer.queries(asked) if queries is None else queries
        depth = ranker.depth(k) if ranker else k
        known = known or [NO_ROWS] * len(asked)
        rankings = [Best(depth, rows if excludes else NO_ROWS) for rows in known]
        skipped = np.where(scorer.skips_itself(asked), asked[:, 0], -1).tolist()
        searches = list(map(_Search, queries, asked[:, 0].tolist(), skipped, known, rankings))
        if index := self._index:
            searches = [it for it in searches if not self._look_up(index, it, depth)]
        if searches:
            self._scan(searches)
        for best, entity in zip(rankings, asked[:, 0].tolist(), strict=True):
            if ranker:
                ranker.rerank(entity, best, k, partial(self._allows_for, entity))
            best.finish()
        return rankings

    def _scan(self, searches: Sequence[_Search]) -> None:
        """The ranking loop on the host: one pass over the targets for a batch of queries."""
        scorer, sides = self.scorer, self.scorer.sides
        queries = np.stack([search.query for search in searches])
        # A product copies no vectors, so its chunks can be long.
        copied = 0 if scorer.metric.comparison is Comparison.DOT else scorer.targets.dim
        width = (4 if copied else 2) * len(queries) + 2 * copied + _SCORES_WIDTH
        for part, unwanted in self._parts(width):
            for search, scores in zip(searches, scorer.against(queries, part), strict=True):
                scores[unwanted] = -np.inf
                if sides is not None and (side := sides[search.entity]):
                    np.putmask(scores, sides[part] != -side, -np.inf)
                if search.skipped >= 0:
                    scores[places_in(np.array([search.skipped]), part)] = -np.inf
                search.best.offer(part, scores)

    def _look_up(self, index: Index, search: _Search, k: int) -> bool:
        """Find the `k` best through the index. False if that takes a scan, or a scan is quicker.

        The index ranks all targets, so it must go deep enough to reach `k` that are allowed.
        """
        share = self._allowed_share(search.entity)
        if k >= share * DEPTHS[-1] or len(search.known) > MOST_LISTED:
            return False
        depth = max(round(k / share * (2 - share)) + 1, DEPTHS[0])
        while True:
            depth = min(depth, DEPTHS[-1])
            if self._rows is not None and _GATHERING_COST * len(self._rows) < index.rows_read(
                depth
            ):
                return False
            ranked = index.search(search.query, np.sort(search.known), depth)
            allowed = self._answers(search, ranked)
            if np.count_nonzero(allowed[:depth]) >= k:
                break
            if depth == DEPTHS[-1]:
                return False
            depth *= 4
        rows = np.sort(ranked[allowed][: k * index.effort.rescored])
        if len(search.known) > len(search.best.excluded):  # they are wanted, and often the best
            rows = np.union1d(rows, search.known[self._answers(search, search.known)])
        for part in chunks(len(rows), 4 * len(search.query)):
            search.best.offer(rows[part], self.scorer.against(search.query[None], rows[part])[0])
        return True

    def _answers(self, search: _Search, rows: np.ndarray) -> np.ndarray:
        """bool[rows], which are in any order: whether the search may list them."""
        distinct, places = np.unique(rows, return_inverse=True)
        return self._allows_for(search.entity, distinct)[places] & (rows != search.skipped)

    def _allowed_share(self, entity: int) -> float:
        """Roughly, and as a share of the trained targets."""
        count, sides = len(self._ids), self.scorer.sides
        if not (self._prefix or self._types or (sides is not None and sides[entity])):
            trained = count - len(self._untrained)
            return 1 if self._rows is None else len(self._rows) / trained
        sample = np.arange(0, count, -(-count // _SAMPLED_TARGETS))
        return float(self._allows_for(entity, sample).mean())

    def most_popular(self, k: int, excluded: Sequence[np.ndarray]) -> list[Best]:
        """A recommender's lists for users without a history. `excluded` has rows for each."""
        popularity, rankings = self.scorer.popularity(), [Best(k, rows) for rows in excluded]
        for part, unwanted in self._parts(_SCORES_WIDTH):
            scores = popularity[part].copy()
            scores[unwanted] = -np.inf
            for best in rankings:
                best.offer(part, scores.copy())
        for best in rankings:
            best.finish()
        return rankings

    def _parts(self, width: int) -> Iterator[tuple[Rows, np.ndarray]]:
        """Chunks that hold all the allowed targets, each with the places of the others in it."""
        count = len(self._ids)
        if self._rows is not None and _GATHERING_COST * len(self._rows) < count:
            for part in chunks(len(self._rows), _SCORES_WIDTH):
                yield from self._scattered(self._rows[part][self.allows(self._rows[part])], width)
            return
        is_narrowed = self._rows is not None or self._prefix or self._types
        for part in chunks(count, width):
            if not is_narrowed:
                yield part, places_in(self._untrained, part)
            elif _GATHERING_COST * np.count_nonzero(allowed := self.allows(part)) < len(allowed):
                yield from self._scattered(part.start + np.flatnonzero(allowed), width)
            else:
                yield part, np.flatnonzero(~allowed)

    def _scattered(self, rows: np.ndarray, width: int) -> Iterator[tuple[Rows, np.ndarray]]:
        """Their vectors are copied to be scored."""
        return ((rows[it], NO_ROWS) for it in chunks(len(rows), width + self.scorer.targets.dim))
