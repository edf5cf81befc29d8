"""Finding rows by name. The list stays in place, and its index is a scratch file."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from operator import call
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.results.chunks import chunks, name_chunks, on_disk, places_in
from gpu_core.results.ranking import NO_ROWS, Best
from gpu_core.results.schemas import Candidate, UnknownName
from gpu_core.spec.errors import GraphkilnError

NAME_WIDTH = 32
_MOST_SUGGESTED_FOR = 20
"""Each search reads the whole list, and a batch may hold nothing but unknown names."""

_FEW_NAMES = 32  # are read sooner one by one, and Arrow's first `take` imports pandas
_SHORTLIST = 200
_PIECES = 8
_COMPARED_CHARACTERS = 200


class UnknownNameError(GraphkilnError):
    """Raised for a name that the model lacks or has not trained, where no batch goes on."""

    def __init__(self, unknown: UnknownName) -> None:
        super().__init__(unknown.detail)
        self.code = unknown.code
        self.name = unknown.name
        self.close_matches = unknown.close_matches


class Names:
    def __init__(
        self,
        names: pa.Array | pa.ChunkedArray,
        noun: str,
        scratch: Path | None = None,
        suggests: bool = True,
        share: Callable[[Callable[[], np.ndarray]], np.ndarray] = call,
    ) -> None:
        """An index of names. With `suggests`, the error for an unknown one lists close matches.

        `share` may take the index from a process with the same hashes, such as a forked one.
        """
        self._share = share
        self.array, self._noun, self._scratch, self._suggests = names, noun, scratch, suggests
        self._row_bits = len(names).bit_length()

    def __len__(self) -> int:
        return len(self.array)

    def row(self, name: str, untrained: np.ndarray = NO_ROWS) -> int:
        rows, unusable = self.look_up([name], untrained)
        if unusable:
            raise UnknownNameError(unusable[name])
        return rows[name]

    def rows(self, names: Sequence[str], untrained: np.ndarray = NO_ROWS) -> np.ndarray:
        """The row of each name, or -1 for one that is unknown or `untrained`."""
        rows = np.full(len(names), -1)
        for part in chunks(len(names), NAME_WIDTH):
            rows[part] = self._find(np.array(names[part], object))
        if len(untrained):
            places = np.searchsorted(untrained, rows.astype(untrained.dtype))
            rows[untrained[places.clip(max=len(untrained) - 1)] == rows] = -1
        return rows

    def _find(self, names: np.ndarray) -> np.ndarray:
        """Each name is compared with the rows that share its hash, one after another."""
        index, keys = self._index, self._keys(names)
        rows, places = np.full(len(names), -1), np.searchsorted(index, keys)
        sought = np.arange(len(names))
        while len(sought := sought[places[sought] < len(index)]):
            found = index[places[sought]] ^ keys[sought]  # the row, if the hashes are equal
            has_hash = (found >> self._row_bits) == 0
            sought, found = sought[has_hash], found[has_hash]
            is_same = self._take(found) == names[sought]
            rows[sought[is_same]] = found[is_same]
            sought = sought[~is_same]
            places[sought] += 1
        return rows

    def _take(self, rows: np.ndarray) -> np.ndarray:
        """The names as objects. Arrow's own `take` would first join a chunked array."""
        if len(rows) <= _FEW_NAMES:
            return np.array(list(self.at(rows)), object)
        if isinstance(self.array, pa.Array):
            return self.array.take(rows).to_numpy(zero_copy_only=False)
        names, starts = np.empty(len(rows), object), self._chunk_starts
        holders = np.searchsorted(starts, rows, "right") - 1
        for chunk in np.unique(holders):
            own = self.array.chunk(chunk).take(rows[holders == chunk] - starts[chunk])
            names[holders == chunk] = own.to_numpy(zero_copy_only=False)
        return names

    def look_up(
        self, names: Collection[str], untrained: np.ndarray = NO_ROWS
    ) -> tuple[dict[str, int], dict[str, UnknownName]]:
        """The row of each usable name, and the error for each that is unknown or `untrained`."""
        distinct = list(dict.fromkeys(names))
        found = self.rows(distinct)
        rows, errors = {}, {}
        for name, row in zip(distinct, found.tolist(), strict=True):
            if len(untrained) and len(places_in(untrained, slice(row, row + 1))):
                errors[name] = self._untrained(name)
            elif row < 0:
                suggests = self._suggests and len(errors) < _MOST_SUGGESTED_FOR
                errors[name] = self._unknown(name, self.close_matches(name) if suggests else [])
            else:
                rows[name] = row
        return rows, errors

    def require(self, names: Collection[str]) -> dict[str, int]:
        rows, unknown = self.look_up(names)
        if unknown:
            raise UnknownNameError(next(iter(unknown.values())))
        return rows

    def at(self, rows: np.ndarray) -> Iterator[str]:
        """One at a time, because names can be long."""
        return (self.array[row].as_py() for row in rows.tolist())

    def candidates(self, best: Best) -> Iterator[Candidate]:
        pairs = zip(self.at(best.rows), map(float, best.scores), strict=True)
        return (Candidate(id=name, score=score) for name, score in pairs)

    def starting_with(self, prefix: str, rows: slice | np.ndarray) -> np.ndarray:
        names = self.array[rows] if isinstance(rows, slice) else self.array.take(rows)
        return np.asarray(pc.starts_with(names, prefix))

    def close_matches(self, text: str, count: int = 5) -> list[str]:
        """Names that contain the text or resemble it, in any letter case; the closest first."""
        lower = text.lower()[:_COMPARED_CHARACTERS]
        ranked = []
        for name in self._shortlist(lower):
            other = name.lower()[:_COMPARED_CHARACTERS]
            likeness = SequenceMatcher(None, lower, other, autojunk=False).ratio()
            if lower in other or likeness >= 0.6:
                ranked.append((name != text, lower not in other, -likeness, name))
        return [name for *_, name in sorted(ranked)[:count]]

    @cached_property
    def _index(self) -> np.ndarray:
        """Ascending int64, each with a name's hash in its high bits and its row in the low ones."""
        return self._share(self._make_index)

    def _make_index(self) -> np.ndarray:
        index = on_disk(len(self), 1, np.int64, self._scratch)[:, 0]
        for part in name_chunks(self.array, NAME_WIDTH):
            keys = self._keys(self.array[part].to_pylist())
            index[part] = keys | np.arange(part.start, part.stop)
        index.sort()
        return index

    @cached_property
    def _chunk_starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.array.chunks)])

    def _keys(self, names: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(hash, names), np.int64) << self._row_bits

    def _shortlist(self, text: str) -> Iterator[str]:
        """The names that share the most pieces of the text, and are nearest to it in length."""
        size = max(min(len(text) // 2, 3), -(-len(text) // _PIECES), 1)
        starts = np.linspace(0, max(len(text) - size, 0), _PIECES).round().astype(int)
        pieces = {text, *(text[start : start + size] for start in starts)}
        best = Best(_SHORTLIST)
        for part in name_chunks(self.array, NAME_WIDTH):
            names = pc.utf8_lower(self.array[part])
            scores = 1 / (2 + np.abs(np.asarray(pc.utf8_length(names)) - len(text)))
            for piece in pieces:
                scores += np.asarray(pc.match_substring(names, piece))
            best.offer(part, scores)
        return self.at(best.rows)

    def _unknown(self, name: str, matches: list[str]) -> UnknownName:
        remedy = "Names are case-sensitive, and come from the file that the job was trained on."
        if matches:
            remedy = f"Close matches: {', '.join(map(repr, matches))}."
        detail = f"There is no {self._noun} {name!r}. {remedy}"
        return UnknownName(detail=detail, name=name, close_matches=matches)

    def _untrained(self, name: str) -> UnknownName:
        detail = (
            f"The {self._noun} {name!r} was never trained, so its vector says nothing: the job had "
            "no link of it to learn from. Train again on data that has some."
        )
        return UnknownName(code="untrained", detail=detail, name=name, close_matches=[])
