import numpy as np
import pyarrow as pa
import pytest

from gpu_core.data import invariants
from gpu_core.data.datasets import save_dataset
from gpu_core.data.readers.build import build_graph, build_labels, build_triples

IDS = pa.array([f"node-{number}" for number in range(1500)])
A, B, C = np.random.default_rng(0).integers(1500, size=(3, 4000), dtype=np.int32)
DATASETS = {
    "undirected": build_graph(IDS, A, B, None, False),
    "directed": build_graph(IDS, A, B, 1 + C.astype(np.float32), True),
    "triples": build_triples(IDS, IDS[:9], A, C % 9, B),
    "labels": build_labels(IDS, IDS[:9], A, C % 9),
}


@pytest.mark.parametrize("name", DATASETS)
def test_any_zeroed_page_or_truncation_is_found(tmp_path, monkeypatch, name):
    monkeypatch.setattr(invariants, "_CHUNK", 1000)
    save_dataset(DATASETS[name], tmp_path)
    invariants.check_saved_dataset(tmp_path)
    for path in tmp_path.iterdir():
        intact = path.read_bytes()
        for start in range(0, len(intact), 4096):
            zeroed = intact[:start] + bytes(4096) + intact[start + 4096 :]
            for damaged in (zeroed[: len(intact)], intact[:start]):
                path.write_bytes(damaged)
                with pytest.raises(ValueError):
                    invariants.check_saved_dataset(tmp_path)
        path.write_bytes(intact)
