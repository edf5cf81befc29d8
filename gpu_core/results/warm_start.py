"""The vectors of an earlier job, matched by id with the rows of a new one."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpu_core.data.datasets import Dataset, places_among
from gpu_core.engine.tables import HostTable
from gpu_core.results.artifacts import exported_ids
from gpu_core.spec.errors import SpecError
from gpu_core.spec.spec import Spec

MOST_HOPS = 4
"""A new node that is further from every old one starts at random."""

_MANY_DROPPED = 0.1


class Match:
    """Between some of that job's Parquet files, which have the same ids, and a list of `ids`."""

    def __init__(self, file: Path, ids: pa.Array) -> None:
        self._folder = file.parent
        old_ids = pq.read_table(file, columns=["id"])["id"].cast(ids.type)
        self._places = places_among(old_ids, ids)
        self.known = np.zeros(len(ids), bool)
        self.known[self._places[self._places >= 0]] = True
        self.vanished = int(np.count_nonzero(self._places < 0))

    def copy(self, stem: str, table: HostTable, column: str = "vector", shift: int = 0) -> None:
        """Fill the known rows of `table`, from row `shift` on."""
        dim, first = table.dim, 0
        with pq.ParquetFile(self._folder / f"{stem}.parquet") as file:
            for group in range(file.num_row_groups):
                lists = file.read_row_group(group, [column])[column].combine_chunks()
                vectors = lists.flatten().to_numpy().reshape(len(lists), dim)
                places = self._places[first : first + len(lists)]
                rows = table.rows(places[places >= 0] + shift)
                table.values[rows, :dim] = vectors[places >= 0]
                first += len(lists)


class WarmStart:
    def __init__(self, folder: Path, spec: Spec[Any], ids: pa.Array) -> None:
        """`folder` holds the artifacts of the job in `spec.init_from`."""
        assert spec.init_from is not None
        self.folder, self._freeze, self._trains = folder, spec.init_from.freeze, spec.epochs != 0
        self.nodes = self.match("embeddings", ids)
        if not self.nodes.known.any():
            raise SpecError(
                "init_from.job",
                f"No id of the dataset has a vector in {spec.init_from.job}. Ids are compared as "
                "case-sensitive text. Name a job that has the same ids, or leave `init_from` out.",
            )

    @property
    def manifest(self) -> dict[str, Any]:
        return json.loads((self.folder / "manifest.json").read_bytes())

    def match(self, stem: str, ids: pa.Array) -> Match:
        return Match(self.folder / f"{stem}.parquet", ids)

    def lr_scales(self, match: Match) -> np.ndarray:
        """float32[rows]: 0 for those that are frozen, else 1."""
        return (~(match.known & self._freeze)).astype(np.float32)

    def warnings(self, dataset: Dataset) -> list[str]:
        warnings, dropped = [], self.nodes.vanished
        earlier = dropped + int(np.count_nonzero(self.nodes.known))
        if dropped > _MANY_DROPPED * earlier:
            warnings.append(
                f"{dropped:,} of the {earlier:,} nodes of `init_from` are not in the dataset, and "
                "their vectors were dropped. To keep them, give the old edges along with the new."
            )
        if self._freeze and self._trains and not self._has_new_rows(dataset):
            warnings.append(
                "`init_from.freeze` left nothing to train, because the dataset has no new id. The "
                "vectors are unchanged. Leave it out to learn from new edges."
            )
        return warnings

    def _has_new_rows(self, dataset: Dataset) -> bool:
        named = exported_ids(dataset).items()
        return not all(self.match(stem, ids).known.all() for stem, ids in named)

    @property
    def metrics(self) -> dict[str, float]:
        new = int(np.count_nonzero(~self.nodes.known))
        return {"new_nodes": float(new), "dropped_nodes": float(self.nodes.vanished)}
