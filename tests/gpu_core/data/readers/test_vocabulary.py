import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from gpu_core.data.context import IN_MEMORY
from gpu_core.data.readers.vocabulary import Vocabulary


@pytest.mark.parametrize(
    "letters",
    [["é" * 11] * 60, ["é" * 3] * 60, ["é" * 3] * 30 + ["é" * 11, "é"] * 15, ["a", "\0"] * 30],
    ids=["long", "short", "long later", "NUL"],
)
def test_names_are_numbered_as_they_first_appear_across_batches(small_blocks, letters):
    rng = random.Random(0)
    added = []
    with ThreadPoolExecutor(3) as executor:
        vocabulary = Vocabulary(executor, IN_MEMORY, 1, 0)
        for own in letters:
            names = [
                str(rng.randrange(40)) + own[: rng.randrange(12)] for _ in range(rng.randrange(80))
            ]
            vocabulary.add(pa.array(["unused", *names], pa.large_string())[1:])
            added += names
        (numbers,) = vocabulary.take_numbers()
    ids = vocabulary.take_names()
    assert ids.to_pylist() == list(dict.fromkeys(added))
    assert ids.take(numbers[:]).to_pylist() == added


def test_the_many_rows_of_a_short_file_are_numbered_in_short_batches(monkeypatch):
    monkeypatch.setattr("gpu_core.data.readers.vocabulary.DEALT_BYTES", 2**16)
    names = pa.array(["a"] * 4000)
    tracemalloc.start()
    try:
        with ThreadPoolExecutor(1) as executor:
            vocabulary = Vocabulary(executor, IN_MEMORY, 1, 0)
            for _ in range(100):
                vocabulary.add(names)
            vocabulary.take_numbers()
        assert tracemalloc.get_traced_memory()[1] < 12 * 100 * len(names)
    finally:
        tracemalloc.stop()
