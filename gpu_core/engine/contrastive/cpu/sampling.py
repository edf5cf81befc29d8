"""Drawing a batch. `sampling.cuh` draws the same."""

import numpy as np

from gpu_core.devices.cpu import random
from gpu_core.devices.cpu.threads import inlined, kernel
from gpu_core.engine.contrastive.term import INVERTED, RELATION, SOURCE, TARGET, Batch


@inlined
def _shuffle(position: int, size: int, key: int, stream: np.ndarray) -> int:
    """A permutation of [0, size): a Feistel network, repeated until it lands in range."""
    half = 1
    while 1 << 2 * half < size:
        half += 1
    mask = (1 << half) - 1
    while True:
        left, right = position >> half, position & mask
        for round_ in range(4):
            random.start(stream, key + round_, right)
            left, right = right, left ^ int(np.int64(random.bits(stream)) & mask)
        position = left << half | right
        if position < size:
            return position


@kernel
def draw_samples(
    samples: np.ndarray, triples: np.ndarray, buckets: np.ndarray, batch: Batch, inverse_shift: int
) -> None:
    """`inverse_shift` is 0 where relations have no inverse of their own."""
    stream, ends = np.empty(1, np.uint64), buckets[:, 0]
    for index in range(len(samples)):
        position = (batch.first + index) % batch.block_size
        position, bucket = _shuffle(position, batch.block_size, batch.order_key, stream), 0
        while ends[bucket] <= position:
            bucket += 1
        _, begin, first_source, first_target, backward = buckets[bucket]
        triple = triples[begin + position - (ends[bucket - 1] if bucket else 0)]
        samples[index, SOURCE] = first_source + triple[2 * backward]
        samples[index, RELATION] = triple[1] + backward * inverse_shift
        samples[index, TARGET] = first_target + triple[2 - 2 * backward]
        samples[index, INVERTED] = backward and not inverse_shift


@kernel
def draw_rows(rows: np.ndarray, count: int, key: int) -> None:
    stream = np.empty(1, np.uint64)
    for index in range(len(rows)):
        random.start(stream, key, index)
        rows[index] = random.below(stream, count)
