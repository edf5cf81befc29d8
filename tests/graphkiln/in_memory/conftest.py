import pytest

from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import read_dataset
from graphkiln.in_memory.inputs import as_file


@pytest.fixture
def read(tmp_path):
    def read(data, kind="graph", **options):
        name, options = as_file(data, kind, ReadOptions(**options), tmp_path / "data")
        return read_dataset(tmp_path / name, kind, name, options, ReadLimits()).dataset

    return read
