import random

import pyarrow as pa
import pytest

from gpu_core.data.readers import scanning
from gpu_core.data.readers.scanning import count_byte, distinct_bytes, split_at


@pytest.mark.parametrize("long_bytes", [0, scanning.LONG_BYTES])
@pytest.mark.parametrize("seed", range(20))
def test_short_and_long_text_agree_with_pythons_own_methods(seed, long_bytes, monkeypatch):
    monkeypatch.setattr(scanning, "LONG_BYTES", long_bytes)
    rng = random.Random(seed)
    letters = rng.choice([",a", ",-é\0abcdefgh", ",", "-+"])
    rows = ["".join(rng.choices(letters, k=rng.randrange(30))) for _ in range(seed)]
    found = split_at(pa.array(["not, this", *rows])[1:], ",")
    found.validate(full=True)
    assert found.type == pa.list_(pa.string())
    assert found.to_pylist() == [row.split(",") for row in rows]
    data = "".join(rows).encode()
    assert count_byte(data, b",") == data.count(b",")
    assert distinct_bytes(data) == bytes(sorted(set(data)))
