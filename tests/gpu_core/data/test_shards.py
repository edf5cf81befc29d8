"""Finding names among many others."""

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.data import datasets, shards


@pytest.mark.parametrize("count", [0, 1, 700])
@pytest.mark.parametrize("long_from", [0, 595, 600])
def test_shards_give_each_names_first_place(monkeypatch, count, long_from):
    monkeypatch.setattr(datasets, "_IDS_A_SHARD", 3)
    monkeypatch.setattr(shards, "_STRETCH", 64)
    numbers = np.random.default_rng(0).integers(600, size=500 + count)
    names = ["é" * (it % 11 if it >= long_from else it % 3) + str(it) for it in numbers]
    known, sought = names[:500], names[500:]
    chunked = pa.chunked_array([sought[:100], sought[100:]], pa.string())
    found = datasets.places_among(chunked, pa.array(["", *known], pa.large_string())[1:])
    assert found.tolist() == [known.index(it) if it in known else -1 for it in sought]
