import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.data.context import BuildContext
from gpu_core.data.readers.vocabulary import Vocabulary


def numbered(blocks, width=1):
    with ThreadPoolExecutor(3) as executor:
        vocabulary = Vocabulary(executor, BuildContext(2**30), width)
        for block in blocks:
            vocabulary.add(block)
        numbers = np.column_stack([column[:] for column in vocabulary.take_numbers()])
    return vocabulary.take_names(), numbers.ravel()


@pytest.mark.parametrize(
    "letters",
    [["é" * 11] * 60, ["é" * 3] * 60, ["é" * 3] * 30 + ["é" * 11, "é"] * 15, ["a", "\0"] * 30],
    ids=["long", "short", "long later", "NUL"],
)
def test_names_are_numbered_as_they_first_appear_across_blocks(letters):
    rng = random.Random(0)
    blocks = [
        ["", *(str(rng.randrange(40)) + own[: rng.randrange(12)] for _ in range(rng.randrange(80)))]
        for own in letters
    ]
    ids, numbers = numbered(pa.array(["unused", *names])[1:] for names in blocks)
    added = [name for names in blocks for name in names]
    assert ids.to_pylist() == list(dict.fromkeys(added))
    assert ids.take(numbers).to_pylist() == added


def test_the_table_grows_while_other_threads_read_it():
    names = pa.array(np.random.default_rng(0).integers(600_000, size=10**6)).cast(pa.string())
    ids, numbers = numbered((names[start:][:20_000] for start in range(0, 10**6, 20_000)), 2)
    expected = names.dictionary_encode()
    assert ids.cast(pa.string()) == expected.dictionary
    assert np.array_equal(numbers, expected.indices)


def test_long_names_of_one_hash_stay_apart():
    def mixed(state, word):
        state = (state ^ int.from_bytes(word, "little")) * 0x9E3779B97F4A7C15 % 2**64
        return state ^ state >> 32

    # The second half of each cancels what its first half has added to the hash.
    halves = [b"%08d" % number for number in range(3)]
    names = [half + mixed(16, half).to_bytes(8, "little") for half in halves]
    ids, numbers = numbered([pa.array(names[::order]).view(pa.string()) for order in [1, -1] * 9])
    assert ids.view(pa.large_binary()).to_pylist() == names
    assert numbers.tolist() == [0, 1, 2, 2, 1, 0] * 9
