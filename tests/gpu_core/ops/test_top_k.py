"""Lists against brute force."""

import numpy as np
import pytest

from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.ops.search.buffers import MAX_K, search_buffers
from gpu_core.ops.search.searcher import NO_TARGET, TopK
from gpu_core.planning.buffers import map_leaves
from gpu_core.planning.footprint import PlanChoices

DOT = Metric(Comparison.DOT)


def find(device, queries, targets, k, allowed, metric=DOT, limit=None, cosine=False):
    """`allowed` is bool[queries, targets]."""
    choices = PlanChoices(device.kind, limit=limit)
    declared = search_buffers(*targets.shape, min(k, MAX_K), choices, len(queries))
    search = TopK(device, map_leaves(device.allocate, declared), targets, metric, cosine)
    candidates = np.flatnonzero(allowed.any(axis=0)).astype(np.int32)
    step = declared.products.shape[0]
    parts = [
        search.lists(queries[rows], candidates, k, np.argwhere(~allowed[rows]))
        for rows in (slice(start, start + step) for start in range(0, len(queries), step))
    ]
    return map(np.concatenate, zip(*parts, strict=True))


def brute_force(scores, allowed, k):
    scores = np.pad(np.where(allowed, scores, -np.inf), ((0, 0), (0, k)), constant_values=-np.inf)
    rows = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    best = np.take_along_axis(scores, rows, 1)
    return np.where(best > -np.inf, rows, NO_TARGET), best


@pytest.mark.parametrize(
    ("count", "targets", "dim", "k", "limit"),
    [
        (1, 1, 1, 3, None),
        (19, 7, 3, 10, None),  # fewer candidates than k
        (71, 301, 13, 5, 100_000),  # resident, in chunks
        (11, 151, 133, 7, 120_000),  # streamed
        (67, 2701, 45, 33, None),  # screened by earlier chunks, and on a CPU as bytes
        (3, 33_001, 9, 5, None),  # more spans in a chunk than a warp has lanes
        (2, 400, 5, MAX_K + 9, None),
    ],
)
def test_lists_equal_brute_force_with_ties_and_exclusions(device, count, targets, dim, k, limit):
    rng = np.random.default_rng(0)
    # Sums of whole numbers are exact in float32, and often equal. 16 bits round the large ones.
    queries, vectors = (rng.choice([-301, -1, 0, 1, 300], (n, dim)) for n in (count, targets))
    queries[-1] = 0
    allowed = (rng.random((count, targets)) < 0.8) & (rng.random(targets) < 0.9)
    allowed[count // 3] &= count < 3
    rows, scores = find(device, np.float32(queries), np.float32(vectors), k, allowed, DOT, limit)
    expected_rows, expected_scores = brute_force(queries @ vectors.T, allowed, k)
    np.testing.assert_array_equal(rows, expected_rows)
    np.testing.assert_array_equal(scores, expected_scores)


def test_a_few_exclusions_hold_in_every_chunk(device):
    rng = np.random.default_rng(2)
    queries, targets = (np.float32(rng.normal(size=(n, 35))) for n in (65, 2300))
    targets *= np.float32(rng.lognormal(size=(2300, 1)))
    scores = np.float64(queries) @ np.float64(targets).T
    allowed = scores < np.sort(scores)[:, [-3]]
    rows, found = find(device, queries, targets, 5, allowed)
    expected = brute_force(scores, allowed, 5)
    np.testing.assert_array_equal(rows, expected[0])
    np.testing.assert_allclose(found, expected[1], rtol=1e-5)


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ([1 + 0.99 / 256] * 32, [1 + 0.99 / 256] * 32),
        ([0] + [1] * 31, [63] + [0.499] * 31),
        ([127] + [0.499] * 31, [0] + [1] * 31),
    ],
    ids=["bfloat16", "the candidate's bytes", "the query's bytes"],
)
def test_a_candidate_is_found_when_all_rounding_is_against_it(device, query, best):
    targets = np.zeros((2100, 32), np.float32)
    targets[0], targets[-1] = 0.9999 * np.array(best), best
    rows, _ = find(device, np.float32([query] * 64), targets, 1, np.ones((64, 2100), bool))
    assert (rows == 2099).all()


def test_targets_that_all_point_one_way(device):
    """A CPU finds in the first chunk that bytes rule out nothing, and goes on in float32."""
    rng = np.random.default_rng(3)
    queries, targets = rng.integers(-3, 4, (64, 32)), 5000 + rng.integers(-9, 9, (2200, 32))
    allowed = np.ones((64, 2200), bool)
    rows, _ = find(device, np.float32(queries), np.float32(targets), 3, allowed)
    np.testing.assert_array_equal(rows, brute_force(queries @ targets.T, allowed, 3)[0])


def moduli(gaps, parts):
    return np.linalg.norm(gaps.reshape(*gaps.shape[:2], parts, -1), axis=2).sum(axis=2)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("size", [1e-12, 1e12])
@pytest.mark.parametrize(
    ("metric", "cosine", "score"),
    [
        (DOT, False, lambda a, b: a @ b.T),
        (DOT, True, lambda a, b: unit(a) @ unit(b).T),
        (Metric(), False, lambda a, b: -np.linalg.norm(a[:, None] - b, axis=2)),
        (Metric(Comparison.MODULI, 1, 70), False, lambda a, b: -moduli(a[:, None] - b, 1)),
        (Metric(Comparison.MODULI, 2, 35), False, lambda a, b: -moduli(a[:, None] - b, 2)),
    ],
)
def test_each_metric_tells_apart_what_sixteen_bits_cannot(device, metric, cosine, score, size):
    rng = np.random.default_rng(1)
    queries = np.float32(size * rng.normal(size=(5, 70)))
    targets = np.float32(size * (rng.normal(size=70) + 0.003 * rng.normal(size=(61, 70))))
    allowed = rng.random((5, 61)) < 0.8
    rows, scores = find(device, queries, targets, 4, allowed, metric, cosine=cosine)
    expected = brute_force(score(np.float64(queries), np.float64(targets)), allowed, 4)
    np.testing.assert_array_equal(rows, expected[0])
    np.testing.assert_allclose(scores, expected[1], rtol=1e-4)
