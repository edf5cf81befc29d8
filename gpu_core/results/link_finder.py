"""Finding the links of a few nodes, without reading all the others."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from gpu_core.data.datasets import Graph, Triples
from gpu_core.results.chunks import chunks
from gpu_core.results.files import Files
from gpu_core.results.links import HEAD, TAIL, links_from

_WIDTH = 32


class LinkFinder:
    """Links are stored in order of their heads. Their order by tails is made on first use."""

    def __init__(
        self,
        dataset: Graph | Triples,
        files: Files,
        zeros: Callable[[int, type[np.generic]], np.ndarray],
    ) -> None:
        self._dataset, self._files, self._zeros = dataset, files, zeros
        self._tails = dataset.neighbors if isinstance(dataset, Graph) else dataset.triples[:, TAIL]
        self._place_bits = len(self._tails).bit_length()

    def __call__(self, heads: np.ndarray, tails: np.ndarray) -> Iterator[np.ndarray]:
        """Chunks of the links from the `heads`, and then of those to the `tails`."""
        for head in set(heads.tolist()):
            start, stop = self._first_from(head), self._first_from(head + 1)
            for part in chunks(stop - start, _WIDTH):
                yield self._links_at(start + np.arange(part.start, part.stop))
        for tail in set(tails.tolist()):
            bounds = np.array([tail, tail + 1], np.uint64) << self._place_bits
            keys = self._by_tail[slice(*self._by_tail.searchsorted(bounds))]
            for part in chunks(len(keys), _WIDTH):
                yield self._links_at((keys[part] - bounds[0]).astype(np.int64))

    def _first_from(self, head: int) -> int:
        if isinstance(self._dataset, Graph):
            return int(self._dataset.offsets[head])
        return bisect_left(self._dataset.triples[:, HEAD], head)  # NumPy would copy the column

    def _links_at(self, places: np.ndarray) -> np.ndarray:
        if isinstance(self._dataset, Triples):
            return self._dataset.triples[places]
        heads = self._dataset.offsets.searchsorted(places, "right") - 1
        return links_from(heads, 0, self._tails[places])

    @cached_property
    def _by_tail(self) -> np.ndarray:
        """Ascending uint64, each with a link's tail in its high bits and its place in the low."""
        return self._files.derived("links-by-tail", self._sort_by_tail)

    def _sort_by_tail(self) -> np.ndarray:
        keys = self._zeros(len(self._tails), np.uint64)
        for part in chunks(len(keys), _WIDTH):
            places = np.arange(part.start, part.stop, dtype=np.uint64)
            keys[part] = self._tails[part].astype(np.uint64) << self._place_bits | places
        keys.sort()
        return keys
