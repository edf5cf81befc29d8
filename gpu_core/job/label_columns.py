"""Finding the columns of features that are the labels over again, by their values alone."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from gpu_core.data.datasets import Labels, SparseVectors, Vectors, category_name, places_among

Features = Vectors | SparseVectors

_SAMPLED_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 2**22, 2_000, 50_000
_MOST_WRONG = 0.04  # of the rows
_MOST_WRONG_OF_MINORITY = 0.2  # of those outside the largest class, which any constant gets right
_LEAST_FILLED = 0.05
_LEAST_COVERED = 0.9  # of the labels, so that a trait of a few classes is not taken for them all
_SMALL_CLASS = 5
_CHANCE = 1e-4  # at most, that any column of a table is left out by coincidence
_NO_LABEL = {"?", "-", "na", "n/a", "nan", "none", "null", "unknown", "unlabeled", "unlabelled"}
_BOOLEANS = {"false": "0", "true": "1"}
_BETWEEN_LABELS = re.compile(r"""[\s,;|/\[\](){}'"]+""")


class _Sample(NamedTuple):
    rows: np.ndarray
    """The sampled rows of the features, all of which have labels."""

    truth: Any
    """int32[rows, labels] in SciPy's CSR: 1 where a row has a label."""

    names: list[str]


def without_label_columns(
    features: Features, labels: Sequence[Labels]
) -> tuple[Features, list[str]]:
    """The features without the label columns, and those columns' names, or numbers in a matrix.

    They are blanked, so that every column keeps its name and its place: numbers become 0, and
    categories empty. The features themselves are not changed.
    """
    found: set[int] = set()  # categorical columns are numbered after the others
    for sample in _samples(features, labels):
        table = _Table(features, sample)
        found |= {*table.copies(), *table.indicators(), *table.verbatim(sample.names)}
    if not found:
        return features, []
    for slots in _slots(features):
        if not found.isdisjoint(own := (features.counts.features + slots).tolist()):
            found.update(own)
    columns = np.array(sorted(found))
    return _blanked(features, columns), list(dict.fromkeys(_name(features, it) for it in columns))


def _samples(features: Features, labels: Sequence[Labels]) -> Iterator[_Sample]:
    """Gives each set of labels, since a column may hold only one of them, and then all together."""
    size = _SAMPLED_CELLS // (features.counts.features + _categories(features).shape[1] + 1)
    size = min(max(size, _FEWEST_SAMPLED), _MOST_SAMPLED)
    parts = [_sampled_pairs(features.ids, each, size) for each in labels]
    if len(parts) > 1:
        all_rows, all_names = zip(*parts, strict=True)
        parts.append((np.concatenate(all_rows), pa.concat_arrays(all_names)))
    for rows, names in parts:
        if len(rows):
            rows, places = np.unique(rows, return_inverse=True)
            coded = names.dictionary_encode()
            tags = coded.indices.to_numpy()
            truth = sparse.csr_array((np.ones(len(tags), np.int32), (places, tags)))
            yield _Sample(rows, truth.sign(), coded.dictionary.to_pylist())


def _sampled_pairs(ids: pa.Array, labels: Labels, size: int) -> tuple[np.ndarray, pa.Array]:
    """Gives rows of `ids`, each beside the name of one of its labels."""
    random, count = np.random.default_rng(0), len(labels.ids)
    for tried in (min(size, count), count):  # all of them only if most are not among the ids
        nodes = random.choice(count, tried, replace=False)
        places = places_among(ids, labels.ids.take(nodes))
        rows = np.flatnonzero(places >= 0)
        if 2 * len(rows) >= tried or tried == count:
            break
    rows, row_of = random.permutation(rows)[:size], np.full(count, -1)
    row_of[nodes[places[rows]]] = rows
    pairs = labels.pairs[row_of[labels.pairs[:, 0]] >= 0]
    return row_of[pairs[:, 0]], labels.label_ids.take(pairs[:, 1])


class _Table:
    """The features of a sample's rows, beside their labels."""

    def __init__(self, features: Features, sample: _Sample) -> None:
        self._features, self._truth = features, sample.truth
        whole = features.values if isinstance(features, Vectors) else features.matrix()
        self._numbers, self._categories = whole[sample.rows], _categories(features)[sample.rows]
        self._rows, self._width = self._numbers.shape
        self._is_table = getattr(features, "columns", None) is not None
        self._log_columns = math.log(max(self._width + self._categories.shape[1], 1))
        # A class is a whole set of labels.
        keys = np.random.default_rng(0).integers(2**40, size=self._truth.shape[1])
        self._classes = np.unique(self._truth @ keys, return_inverse=True)[1]
        self._sizes = np.bincount(self._classes)

    def copies(self) -> Iterator[int]:
        """Gives the columns whose values and the classes determine each other."""
        for column, values in self._numbers_with_few_values():
            if self._is_copy(values):
                yield column
                continue
            # Empty cells have become a number, which is then the one that mixes the classes.
            blank = _most_mixed(values, self._classes)
            if self._is_copy(values, values != blank) and self._means_empty(column, values, blank):
                yield column
        for slots in _slots(self._features):
            column, places = self._width + int(slots[0]), self._categories[:, slots[0]]
            values, is_word = self._spellings(places)
            if len(slots) > 1:
                values = np.unique(self._categories[:, slots], axis=0, return_inverse=True)[
                    1
                ].ravel()
            filled = places >= 0
            if self._is_copy(values, filled) or self._is_copy(values, filled & ~is_word):
                yield column

    def verbatim(self, names: list[str]) -> Iterator[int]:
        """Gives a table's columns that spell every row's label, which takes fewer rows to tell."""
        is_narrow = self._width + self._categories.shape[1] < self._rows
        if not (self._is_table and is_narrow and self._truth.nnz == self._rows > len(names) > 1):
            return
        labels, names = self._truth.indices, list(map(category_name, names))
        with suppress(ValueError):  # labels that are no numbers
            numbers = np.array([_BOOLEANS.get(name, name) for name in names], float)[labels, None]
            yield from np.flatnonzero((self._numbers == numbers).all(axis=0)).tolist()
        values: Any = getattr(self._features, "category_values", None)
        for column, places in enumerate(self._categories.T, self._width):
            if (
                places.min() >= 0
                and values.take(places).to_pylist() == np.take(names, labels).tolist()
            ):
                yield column

    def indicators(self) -> Iterator[int]:
        """Gives the columns of one-hot or multi-hot copies, which are judged as a whole."""
        marks, columns = self._marks()
        while len(chosen := self._one_hot(marks, 0.4)) or len(chosen := self._one_hot(marks, 0.8)):
            yield from columns[chosen].tolist()
            others = np.flatnonzero(~np.isin(columns, columns[chosen]))
            marks, columns = marks[:, others], columns[others]

    def _numbers_with_few_values(self) -> Iterator[tuple[int, np.ndarray]]:
        numbers, columns = self._numbers, np.arange(self._width)
        if sparse.issparse(numbers):
            columns, filled = np.unique(numbers.indices, return_counts=True)
            columns = columns[filled >= _LEAST_FILLED * (self._rows - self._sizes.max())]
        large = np.sort(self._sizes[self._sizes >= _SMALL_CLASS])[::-1]
        fewest = max(np.searchsorted(large.cumsum(), _LEAST_COVERED * large.sum()) + 1, 2)
        most = len(self._sizes) + 1 + _MOST_WRONG * self._rows
        step, by_class = _SAMPLED_CELLS // self._rows + 1, np.argsort(self._classes)
        most_changes = len(self._sizes) + 2 * _MOST_WRONG * self._rows
        for some in np.split(columns, range(step, len(columns), step)):
            block = numbers[:, some].toarray().T if sparse.issparse(numbers) else numbers.T[some]
            ordered = np.sort(block, axis=1)
            distinct = 1 + np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
            # Two values leave none for empty cells, so a copy hardly changes within a class.
            changes = np.count_nonzero(np.diff((block == ordered[:, :1])[:, by_class]), axis=1)
            could_be = (distinct > 2) | (changes <= most_changes)
            for place in np.flatnonzero(could_be & (fewest <= distinct) & (distinct <= most)):
                counts = np.sort(np.unique(ordered[place], return_counts=True)[1])
                # A copy has one value for each class and one for empty cells, in nearly all rows.
                if counts[: -len(self._sizes) - 1].sum() <= _MOST_WRONG * self._rows:
                    yield int(some[place]), block[place]

    def _means_empty(self, column: int, values: np.ndarray, blank: float) -> bool:
        """A table's empty cell is its column's mean. People write 0 or -1, below the classes."""
        if blank <= 0 and blank == values.min():
            return True
        if not self._is_table:
            return False
        mean = self._features.values[:, column].mean(dtype=np.float64)
        return math.isclose(blank, mean, rel_tol=1e-6, abs_tol=1e-9)

    def _spellings(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Numbers the cells, whatever the order of the labels in one, and marks words for none."""
        assert isinstance(self._features, Vectors) and self._features.category_values is not None
        distinct, inverse = np.unique(places, return_inverse=True)
        names = self._features.category_values.take(pa.array(distinct, mask=distinct < 0))
        texts = [(name or "").casefold() for name in names.to_pylist()]
        is_word = np.array([text in _NO_LABEL for text in texts])[inverse]
        if self._truth.nnz == self._rows:
            return places, is_word
        seen: dict[frozenset[str], int] = {}
        sets = (frozenset(_BETWEEN_LABELS.split(text)) - {""} for text in texts)
        return np.array([seen.setdefault(each, len(seen)) for each in sets])[inverse], is_word

    def _is_copy(self, values: np.ndarray, filled: np.ndarray | slice = slice(None)) -> bool:
        values, classes = values[filled], self._classes[filled]
        if not len(values):
            return False
        of_value, of_class, counts = _contingency(values, classes)
        # Each value stands for its commonest class, and each class keeps its commonest value.
        pairs = np.unique(of_value, return_index=True)[1]
        pairs = pairs[np.argsort(-counts[pairs], kind="stable")]
        matched, first = np.unique(of_class[pairs], return_index=True)
        right, sizes = counts[pairs[first]], np.bincount(classes)
        large = self._sizes * (self._sizes >= _SMALL_CLASS)
        if large[matched].sum() < _LEAST_COVERED * large.sum():
            return False
        # The first row with a value is no evidence, because it could have any class.
        evidence = (right - 1) @ np.log(len(values) / sizes[matched])
        return _is_convincing(sizes, len(values) - right.sum(), evidence - self._log_columns)

    def _marks(self) -> tuple[Any, np.ndarray]:
        """Gives int32[rows, marks], with 1 where a cell could say yes, and each mark's column."""
        numbers, columns = self._numbers, np.arange(self._width)
        if sparse.issparse(numbers):
            columns, places = np.unique(numbers.indices, return_inverse=True)
            arrays = (numbers.data > 0, places, numbers.indptr)
            parts = [sparse.csr_array(arrays, (self._rows, len(columns)))]
        else:
            low, high = numbers.min(axis=0), numbers.max(axis=0)
            is_marked = numbers > low  # a matrix's rows may each have been scaled
            if self._is_table:  # a cell is yes, no, or empty and thus the mean
                is_yes, is_mean = (
                    numbers == high,
                    abs(numbers - numbers.mean(0)) < (high - low) / 20,
                )
                is_marked = is_yes & is_marked & (is_yes | is_mean | ~is_marked).all(axis=0)
            columns = columns[np.count_nonzero(is_marked, axis=0) < self._rows - 1]
            parts = [sparse.csr_array(is_marked[:, columns])]
        for column, places in enumerate(self._categories.T, self._width):
            if len(words := np.unique(places[places >= 0])) <= 2:
                parts.append(sparse.csr_array(places[:, None] == words))
                columns = np.r_[columns, np.full(len(words), column)]
        return sparse.hstack(parts, "csr", np.int32), columns

    def _one_hot(self, marks: Any, least_overlap: float) -> np.ndarray:
        """Gives each label's likeliest mark if together they spell the labels, and else none."""
        sizes, both = self._truth.sum(axis=0), (self._truth.T @ marks).tocoo()
        overlap = both.data / (sizes[both.row] + marks.sum(axis=0)[both.col] - both.data)
        close, nothing = np.flatnonzero(overlap >= least_overlap), np.empty(0, int)
        if not len(close):
            return nothing
        # A rare label can tie with a rare word. Its own column is the one beside the others.
        distance = np.abs(both.col[close] - both.col[close[both.data[close].argmax()]])
        close = close[np.lexsort((distance, -overlap[close]))]
        best = close[np.unique(both.row[close], return_index=True)[1]]
        tags, chosen = both.row[best], both.col[best]
        spared = np.delete(sizes, tags).max(initial=0)  # an encoder may leave one label out
        if len(set(chosen)) < 2 or sizes[tags].sum() < _LEAST_COVERED * (sizes.sum() - spared):
            return nothing
        said, true = marks[:, chosen], self._truth[:, tags]
        filled = (said.sum(axis=1) > 0) | (true.sum(axis=1) == 0)
        wrong = int(np.count_nonzero(abs(said - true).sum(axis=1)[filled]))
        evidence = both.data[best] * np.log(self._rows / sizes[tags]) - self._log_columns
        is_copy = _is_convincing(np.bincount(self._classes[filled]), wrong, evidence.sum())
        return chosen if is_copy else nothing


def _is_convincing(sizes: np.ndarray, wrong: int, evidence: float) -> bool:
    """`sizes` are the classes'. `evidence` is minus the log of the right rows' chance by luck."""
    rows = sizes.sum()
    if wrong > min(_MOST_WRONG * rows, _MOST_WRONG_OF_MINORITY * (rows - sizes.max())):
        return False
    ways_to_be_wrong = (
        math.lgamma(rows + 1) - math.lgamma(wrong + 1) - math.lgamma(rows - wrong + 1)
    )
    return evidence - ways_to_be_wrong > -math.log(_CHANCE)


def _contingency(values: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Gives the value, the class and the count of each pair that occurs, the commonest first."""
    distinct, base = np.unique(values), classes.max() + 1
    pairs, counts = np.unique(distinct.searchsorted(values) * base + classes, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return distinct[pairs[order] // base], pairs[order] % base, counts[order]


def _most_mixed(values: np.ndarray, classes: np.ndarray) -> float:
    of_value, _, counts = _contingency(values, classes)
    distinct, first, inverse = np.unique(of_value, return_index=True, return_inverse=True)
    return float(distinct[(np.bincount(inverse, counts) - counts[first]).argmax()])


def _categories(features: Features) -> np.ndarray:
    places = getattr(features, "categories", None)
    return np.empty((len(features.ids), 0), np.int32) if places is None else places


def _slots(features: Features) -> list[np.ndarray]:
    """For each categorical column, its places in a row of `categories`. Tags take several."""
    slots = np.arange(_categories(features).shape[1])
    if not getattr(features, "separators", None):
        return list(slots[:, None])
    names = np.array([_name(features, features.counts.features + slot) for slot in slots.tolist()])
    return [slots[names == name] for name in dict.fromkeys(names)]


def _name(features: Features, column: int) -> str:
    if isinstance(features, SparseVectors):
        return str(column)
    if (width := features.values.shape[1]) > column:
        return str(column if features.columns is None else features.columns[column].as_py())
    assert features.category_columns is not None
    return str(features.category_columns[_categories(features)[:, column - width].max()].as_py())


def _blanked(features: Features, columns: np.ndarray) -> Features:
    if isinstance(features, SparseVectors):
        gone = np.isin(features.indices, columns)
        offsets = features.offsets - np.flatnonzero(gone).searchsorted(features.offsets)
        indices, values = features.indices[~gone], features.values[~gone]
        return replace(features, offsets=offsets, indices=indices, values=values)
    values, categories, width = features.values, features.categories, features.values.shape[1]
    if len(numeric := columns[columns < width]):
        values = values.copy()
        values[:, numeric] = 0
    if categories is not None and len(categorical := columns[columns >= width] - width):
        categories = categories.copy()
        categories[:, categorical] = -1
    return replace(features, values=values, categories=categories)
