"""SplitMix64 streams that start from a key and an index. `random.cuh` draws the same numbers."""

import numpy as np

from gpu_core.devices.cpu.threads import inlined

_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def start(stream: np.ndarray, key: int, index: int) -> None:
    """`stream` is an array of one uint64."""
    stream[0] = _mix(np.uint64(key) + np.uint64(index) * _GAMMA)


@inlined
def bits(stream: np.ndarray) -> np.uint64:
    stream[0] += _GAMMA
    return _mix(stream[0])


@inlined
def uniform(stream: np.ndarray) -> np.float32:
    return np.float32(np.int32(bits(stream) >> np.uint64(40))) * np.float32(2.0**-24)


@inlined
def below(stream: np.ndarray, count: int) -> np.int64:
    return np.int64(np.int64(bits(stream) >> np.uint64(11)) * 2.0**-53 * count)
