"""The signals and the network's scores of many pairs, as `score.py` gives them for one query.

Each step is one kernel, since threads that made many short NumPy calls would wait for each other.
"""

from typing import Any, NamedTuple

import numpy as np

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.threads import inlined, kernel, read_only
from gpu_core.engine.tables import HostTable
from gpu_core.ops.search.searcher import NO_TARGET
from gpu_core.results.scorer import Scorer
from gpu_core.tasks.graph_evaluation.ranker.network import UNITS, Network
from gpu_core.tasks.graph_evaluation.ranker.paths import ALLOCATION, COMMON, DIRECT, THREE_STEPS
from gpu_core.tasks.graph_evaluation.ranker.score import FLOOR, VECTORS_SIGNAL, Signals

_PAIRS_AHEAD, _LINE_BYTES = 4, 64


class _Table(NamedTuple):
    values: np.ndarray
    """16-bit floats are held as their bits."""

    rows: np.ndarray
    """Each node's row, or empty if the two are the same."""

    @classmethod
    def of(cls, table: HostTable) -> "_Table":
        values = table.values.view(np.uint16) if table.values.itemsize == 2 else table.values
        rows = () if table.row_of_node is None else table.row_of_node
        return cls(read_only(values), read_only(np.asarray(rows, np.int32)))


class _Vectors(NamedTuple):
    """What a `GraphScorer` scores a link with. `scales` are empty unless it is a cosine."""

    heads: _Table
    tails: _Table
    dim: int
    scales: np.ndarray
    biases: np.ndarray

    @classmethod
    def of(cls, scorer: Scorer) -> "_Vectors":
        scales, biases = (
            read_only(np.asarray(() if each is None else each, np.float32))
            for each in (scorer.scales, scorer.biases)
        )
        tables = map(_Table.of, (scorer.heads, scorer.targets))
        return cls(next(tables), next(tables), scorer.targets.dim, scales, biases)


class PairSignals:
    def __init__(self, signals: Signals) -> None:
        self.signals, self._vectors = signals, _Vectors.of(signals.scorer)
        leaving = signals.graph.offsets[: None if signals.graph.directed else 0]
        self._offsets = read_only(signals.undirected.offsets), read_only(leaving)
        self._count = 7 + 3 * signals.graph.directed + signals.both_ways

    def of(self, heads: np.ndarray, tails: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """float32[pairs, signals], with zeros where the tail is `NO_TARGET`."""
        found = np.zeros((len(heads), self._count), np.float32)
        ends = (np.ascontiguousarray(each, np.int32) for each in (heads, tails))
        _describe(self._vectors, *self._offsets, self.signals.both_ways, *ends, counts, found)
        return found


def network_scores(network: Network, signals: np.ndarray) -> np.ndarray:
    """float32[pairs, signals] -> float32[pairs]"""
    hidden, output = (np.array(each, np.float32) for each in (network.hidden, network.output))
    return _scores(hidden.T.reshape(signals.shape[1], UNITS).copy(), output, signals)


@kernel
def _describe(
    vectors: _Vectors,
    offsets: np.ndarray,
    leaving: np.ndarray,
    both_ways: bool,
    heads: np.ndarray,
    tails: np.ndarray,
    counts: np.ndarray,
    signals: np.ndarray,
) -> None:
    one, floor, values = np.float32(1), np.float32(FLOOR), vectors.tails.values
    for pair in range(len(heads)):
        coming = _row(vectors.tails, max(tails[min(pair + _PAIRS_AHEAD, len(tails) - 1)], 0))
        for column in range(0, vectors.dim, _LINE_BYTES // values.itemsize):
            simd.prefetch(values, coming, column, False)
        head, tail, own = heads[pair], tails[pair], signals[pair]
        if tail == NO_TARGET:
            continue
        own[0], own[VECTORS_SIGNAL] = 1, _by_vectors(vectors, head, tail)
        own[2] = np.log(one + counts[pair, COMMON])
        own[3] = np.log(floor + counts[pair, ALLOCATION])
        own[4] = np.log(floor + counts[pair, THREE_STEPS])
        for end, node in enumerate((head, tail)):
            own[5 + end] = np.log(np.float32(max(offsets[node + 1] - offsets[node], 1)))
            if len(leaving):
                own[8 + end] = np.log(np.float32(1 + leaving[node + 1] - leaving[node]))
        if len(leaving):
            own[7] = np.log(one + np.float32(counts[pair, DIRECT] > 0))
        if both_ways:
            own[-1] = _by_vectors(vectors, tail, head)


@inlined
def _row(table: _Table, node: int) -> int:
    return table.rows[node] if len(table.rows) else node


@inlined
def _by_vectors(vectors: _Vectors, head: int, tail: int) -> Any:
    left = vectors.heads.values[_row(vectors.heads, head)]
    right, total = vectors.tails.values[_row(vectors.tails, tail)], np.float32(0)
    for i in range(vectors.dim):
        total += simd.widened(left[i]) * simd.widened(right[i])
    if len(vectors.scales):
        total *= vectors.scales[head] * vectors.scales[tail]
    return total + vectors.biases[tail]


@kernel
def _scores(weights: np.ndarray, output: np.ndarray, signals: np.ndarray) -> np.ndarray:
    scores, units = np.empty(len(signals), np.float32), np.empty((1, UNITS), np.float32)
    for pair in range(len(signals)):
        scores[pair] = forward(weights, output, signals[pair], units, 0)
    return scores


@inlined
def forward(
    weights: np.ndarray, output: np.ndarray, signals: np.ndarray, units: np.ndarray, row: int
) -> Any:
    """One pair's score. `weights` is [signals, UNITS], and `units[row]` gets the hidden layer."""
    sums, score = simd.zeros(UNITS), np.float32(0)
    for signal in range(len(signals)):
        sums = simd.multiply_add(signals[signal], simd.load(weights, signal, 0, sums), sums)
    simd.store(units, row, 0, sums)
    for unit in range(UNITS):
        score += output[unit] * (units[row, unit] if units[row, unit] > 0 else np.float32(0))
    return score
