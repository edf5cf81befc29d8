"""The vectors of an earlier model, matched by id with the rows of a new one."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Dataset, places_among
from gpu_core.data.threads import for_each
from gpu_core.engine.tables import HostTable
from gpu_core.results.artifacts import exported_ids
from gpu_core.results.chunks import chunks
from gpu_core.results.files import Files
from gpu_core.results.model import Model
from gpu_core.spec.errors import SpecError, Warn
from gpu_core.spec.spec import Spec

MOST_HOPS = 4
"""A new node that is further from every old one starts at random."""

_MANY_DROPPED, _TOO_MANY_DROPPED = 0.1, 0.5
_PIECES_OF_A_CHUNK = 4
_NOUNS = {"embeddings": "nodes", "users": "users"}


class Match:
    """Pairs the rows of one list of names with those of the earlier model."""

    def __init__(self, files: Files | None, places: np.ndarray, count: int) -> None:
        """`places` has the new row of each earlier one, or -1."""
        self._files, self.places = files, places
        self.dropped = int(np.count_nonzero(places < 0))
        self.known = np.zeros(count, bool)
        """Whether a row has a trained vector in the earlier model."""

        self.known[places[places >= 0]] = True
        self.placed = np.zeros(count, bool)
        """Whether a new row has been given a start among its neighbours. The task sets this."""

    def rows(self, earlier_rows: np.ndarray) -> np.ndarray:
        """The new rows of those that are still there."""
        return (places := self.places[earlier_rows])[places >= 0]

    def copy(self, stem: str, table: HostTable, column: str = "vector", shift: int = 0) -> None:
        """Fill the known rows of `table`, from row `shift` on."""
        assert self._files is not None

        def fill(piece: tuple[np.ndarray, np.ndarray]) -> None:
            places, vectors = piece
            is_copied = (places >= 0) & self.known[places]
            kept = slice(None) if is_copied.all() else is_copied
            table.values[table.rows(places[kept] + shift), : table.dim] = vectors[kept]

        for_each(fill, self._pieces(self._files.chunks(stem, column)), lambda it: it[1].nbytes)

    def _pieces(self, earlier: Iterator[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few of the earlier vectors at a time, after their new rows."""
        places = self.places
        for vectors in earlier:
            for part in chunks(len(vectors), _PIECES_OF_A_CHUNK * vectors.shape[1]):
                yield places[part], vectors[part]
            places = places[len(vectors) :]


class WarmStart:
    def __init__(
        self,
        earlier: Model | None,
        dataset: Dataset,
        freeze: bool = False,
        pruned_ids: int | None = None,
    ) -> None:
        """`earlier` is None for a run that resumes, and whose rows are all in its checkpoint.

        `pruned_ids` is given if rows were removed from the dataset, and counts its own ids. Those
        after them only have features, and start anew: their vectors may come from removed rows.
        """
        self.earlier, self.freeze, self._is_pruned = earlier, freeze, pruned_ids is not None
        self.matches = {stem: self._match(stem, ids) for stem, ids in exported_ids(dataset).items()}
        self.nodes = self.matches["embeddings"]
        if pruned_ids is not None:
            self.nodes.known[pruned_ids:] = False

    def _match(self, stem: str, ids: pa.Array) -> Match:
        if (earlier := self.earlier) is None:
            return Match(None, np.arange(len(ids)), len(ids))
        old = earlier.files.ids(stem)
        places = np.arange(len(ids)) if old is ids else places_among(old.cast(ids.type), ids)
        match = Match(earlier.files, places, len(ids))
        # A node counts as trained if its vector as a target is, which every linked node's is.
        own = earlier.scorer.target_stem if stem == "embeddings" else stem
        match.known[match.rows(earlier.untrained(own))] = False
        return match

    def lr_scales(self, match: Match) -> np.ndarray:
        """float32[rows]: 0 for those that are frozen, else 1."""
        return (~(match.known & self.freeze)).astype(np.float32)

    def check(self, spec: Spec, warn: Warn) -> dict[str, float]:
        """Refuse to lose most of the earlier rows unless that is meant. Returns metrics."""
        assert spec.init_from is not None
        may_drop = spec.init_from.drop_missing or self._is_pruned
        for stem in _NOUNS.keys() & self.matches.keys():
            dropped, earlier = self.matches[stem].dropped, len(self.matches[stem].places)
            noun = "items" if stem == "embeddings" and "users" in self.matches else _NOUNS[stem]
            loss = f"{dropped:,} of the {earlier:,} {noun} of `init_from` are not in the dataset"
            if dropped > _TOO_MANY_DROPPED * earlier and not may_drop:
                raise SpecError(
                    "init_from.drop_missing",
                    f"{loss}, and would lose their vectors. Give the old rows along with the new, "
                    "as --base does, or set `init_from.drop_missing` to let them go.",
                )
            if dropped > _MANY_DROPPED * earlier:
                warn(f"{loss}, and their vectors were dropped.")
        if self.freeze and spec.epochs != 0 and all(m.known.all() for m in self.matches.values()):
            warn(
                "`init_from.freeze` left nothing to train, because the dataset has no new id. The "
                "vectors are unchanged. Leave it out to learn from new edges."
            )
        new = len(self.nodes.known) - len(self.nodes.places) + self.nodes.dropped
        return {"new_nodes": float(new), "dropped_nodes": float(self.nodes.dropped)}
