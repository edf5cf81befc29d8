from dataclasses import dataclass

import numpy as np
import pytest

from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import Reading, read_dataset
from gpu_core.spec.errors import InputError


@dataclass(frozen=True)
class Result(Reading):
    """A reading, with its dataset in terms of names."""

    @property
    def ids(self):
        return self.dataset.ids.to_pylist()

    @property
    def weights(self):
        """By edge. An undirected one appears once, in sorted order."""
        graph, ids = self.dataset, self.ids
        if graph.kind == "interactions":
            return self.by_pair(
                np.ones(len(graph.items)) if graph.weights is None else graph.weights
            )
        starts = np.repeat(np.arange(len(ids)), np.diff(graph.offsets))
        weights = np.ones(len(starts)) if graph.weights is None else graph.weights
        return {
            (ids[start], ids[end]): float(weight)
            for start, end, weight in zip(starts, graph.neighbors, weights, strict=True)
            if graph.directed or ids[start] <= ids[end]
        }

    @property
    def rows(self):
        dataset, ids = self.dataset, self.ids
        if dataset.kind == "triples":
            relations = dataset.relation_ids.to_pylist()
            return {(ids[h], relations[r], ids[t]) for h, r, t in dataset.triples}
        if dataset.kind == "labels":
            return {(ids[node], dataset.label_ids[label].as_py()) for node, label in dataset.pairs}
        return set(self.weights)

    def by_pair(self, values):
        dataset = self.dataset
        users, items = dataset.user_ids.take(dataset.users), dataset.ids.take(dataset.items)
        pairs = zip(users.to_pylist(), items.to_pylist(), strict=True)
        return dict(zip(pairs, values.tolist(), strict=True))

    def warns(self, text):
        return any(text in warning for warning in self.warnings)


@pytest.fixture
def read(tmp_path):
    def read(content, kind="graph", name="upload", limits=None, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        reading = read_dataset(path, kind, name, ReadOptions(**options), ReadLimits(**limits or {}))
        return Result(**vars(reading))

    return read


@pytest.fixture
def refusal(read):
    def refusal(*arguments, **options):
        with pytest.raises(InputError) as caught:
            read(*arguments, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def small_blocks(monkeypatch):
    """Many blocks, even in a short file."""
    monkeypatch.setattr("gpu_core.data.readers.text.BLOCK_CHARACTERS", 150)
    monkeypatch.setattr("gpu_core.data.readers.formats.json_lines.SHORT_BYTES", 0)
