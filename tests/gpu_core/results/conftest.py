import numpy as np
import pyarrow as pa
import pytest

from gpu_core.engine.tables import HostTable
from gpu_core.job.load import load
from gpu_core.results.artifacts import Export, Saving, writers_of


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a few hundred rows cross many boundaries of chunks and row groups."""
    monkeypatch.setattr("gpu_core.results.chunks.CHUNK_NUMBERS", 1000)
    monkeypatch.setattr("gpu_core.engine.tables.CHUNK_BYTES", 100)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def results_of(tmp_path):
    """Exports the vectors as a job would. Further files are given as (ids, columns)."""

    def table(values):
        return HostTable.of(values.astype(np.float32))

    def make(ids, vectors, dataset=None, model="deepwalk", params=None, **others):
        files = {"embeddings": (ids, {"vector": vectors}), **others}
        exports = [
            Export(stem, pa.array(names), {name: table(each) for name, each in columns.items()})
            for stem, (names, columns) in files.items()
        ]
        manifest = {"spec": {"model": model, "params": params or {}}}
        Saving(tmp_path).finish(writers_of(exports), manifest)
        return load(tmp_path, dataset)

    return make
