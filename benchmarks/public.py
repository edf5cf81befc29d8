"""A folder of public data: what a job is given of it, and how a peer's results are scored."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.manifold import trustworthiness
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from gpu_core.data.datasets import places_among
from gpu_core.data.readers.read import read_dataset
from gpu_core.engine.tables import HostTable
from gpu_core.tasks.graph_evaluation.classification import classify

_TRUSTED_POINTS, _RANKED_AT_ONCE = 3000, 256


@dataclass(frozen=True)
class PublicSet:
    """The names of its files tell what it is."""

    folder: Path

    def _files(self, *patterns: str) -> list[Path]:
        return [file for pattern in patterns for file in sorted(self.folder.glob(pattern))]

    @property
    def kind(self) -> str:
        kinds = {"edges.*": "graph", "valid.*": "triples", "train.*": "interactions"}
        kinds["mnist*"] = "vectors"
        return next((kind for name, kind in kinds.items() if self._files(name)), "triples")

    @cached_property
    def source(self) -> Any:
        """A file, the digits as a matrix, or a typed graph's tables."""
        if self.kind == "vectors":
            return self._digits["images"].astype(np.float32)
        tables = {("paper", it.name[6:].partition(".")[0]): it for it in self._files("paper-*")}
        return tables or self._files("edges.*", "train.*")[0]

    @property
    def features(self) -> Path | dict[str, Path] | None:
        typed = {it.name.partition("-")[0]: it for it in self._files("*-features.npz")}
        return typed or next(iter(self._files("features.npz")), None)

    @property
    def evaluation(self) -> dict[str, Any]:
        """The classifier learns from a fifth of the labels, or a tenth as the literature does."""
        found: dict[str, Any] = {it: self._files(f"{it}.tsv.gz") for it in ("valid", "test")}
        found["labels"] = self._files("train-labels.*", "labels-top100.*", "labels.*")
        found["test_labels"] = self._files("test-labels.*")
        given = {name: files[0] for name, files in found.items() if files}
        if "labels" in given and "test_labels" not in given:
            given["train_share"] = 0.1 if self._files("features.*", "labels-top100.*") else 0.2
        return given

    @cached_property
    def dataset(self) -> Any:
        return read_dataset(self.source, self.kind).dataset

    @cached_property
    def _digits(self) -> dict[str, np.ndarray]:
        return dict(np.load(self._files("mnist*")[0]))

    def label_scores(self, ids: pa.Array, vectors: np.ndarray) -> dict[str, float]:
        labels: Any = read_dataset(self.evaluation["labels"], "labels").dataset
        share = self.evaluation["train_share"]
        return classify(HostTable.of(vectors), ids, labels, share, False, print)

    def layout_scores(self, places: np.ndarray) -> dict[str, float]:
        labels, first = self._digits["labels"], slice(_TRUSTED_POINTS)
        return {
            "kNN accuracy": cross_val_score(KNeighborsClassifier(10), places, labels, cv=5).mean(),
            "trustworthiness": trustworthiness(self.source[first], places[first], n_neighbors=10),
        }

    def list_scores(self, users: np.ndarray, items: np.ndarray) -> dict[str, float]:
        """By brute force, from a vector for each user and item of the dataset."""
        seen, scores = self.dataset, []
        test: Any = read_dataset(self.evaluation["test"], self.kind).dataset
        rows, numbers = places_among(test.user_ids, seen.user_ids), places_among(seen.ids, test.ids)
        gains, tested = 1 / np.log2(np.arange(2, 12)), np.flatnonzero(rows >= 0)
        for part in np.array_split(tested, len(tested) // _RANKED_AT_ONCE + 1):
            for user, row, own in zip(part, rows[part], users[rows[part]] @ items.T, strict=True):
                own[seen.items[seen.offsets[row] : seen.offsets[row + 1]]] = -np.inf
                best = np.argpartition(-own, 20)[:20]
                wanted = test.items[test.offsets[user] : test.offsets[user + 1]]
                hits = np.isin(numbers[best[np.argsort(-own[best])]], wanted)
                ndcg = hits[:10] @ gains / gains[: len(wanted)].sum()
                scores.append((hits.sum() / len(wanted), ndcg))
        return dict(zip(("recall_at_20", "ndcg_at_10"), np.mean(scores, axis=0), strict=True))
