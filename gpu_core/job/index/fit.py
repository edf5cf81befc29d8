"""Giving a model its indexes, each with the least effort that finds nearly all of the exact lists.

The effort is fitted on one sample of queries, and the recall is measured on another.
"""

from collections.abc import Iterable
from functools import partial
from tempfile import TemporaryFile
from typing import cast

import faiss
import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from gpu_core.data.datasets import Triples
from gpu_core.data.threads import cores
from gpu_core.job.index.lists import InvertedLists, Space, in_threads
from gpu_core.ops.comparison import Comparison
from gpu_core.planning.index import SAMPLED_QUERIES
from gpu_core.results.choice import Choice
from gpu_core.results.chunks import chunks, look_up
from gpu_core.results.files import MemoryFiles, mapped, writer_of
from gpu_core.results.index import DEPTHS, INDEXES, Effort, Index, faiss_threads
from gpu_core.results.links import HEAD, RELATION, TAIL, links_from
from gpu_core.results.model import Model
from gpu_core.results.ranking import NO_ROWS
from gpu_core.results.scorer import Scorer
from gpu_core.spec.errors import Warn
from gpu_core.tasks.task import INDEX, NEIGHBOR_INDEX

K = 10
_COVERED = 0.98
"""The share of the exact lists that must lie in the inverted lists that are read."""

_LEAST_RECALL = 0.97
_OPTIMISMS = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
_RESCORED = (2, 4, 8, 16, 32, 64)
_QUERIES, _QUERIES_OF_MODULI = 256, 64  # a sum of moduli is no matrix product, and is far slower
_MEASURED_AT_ONCE = 32


def add_indexes(model: Model, warn: Warn) -> dict[str, float]:
    """Index the targets of links and of neighbours. Returns the metrics."""
    random, efforts = (
        np.random.default_rng(model.spec["seed"]),
        model.manifest.setdefault(INDEXES, {}),
    )
    kinds = {"links": (model.scorer, INDEX), "neighbors": (model.similarity, NEIGHBOR_INDEX)}
    metrics = {}
    with threadpool_limits(1, "blas"), faiss_threads(cores()):
        for (kind, (scorer, file)), prefix in zip(kinds.items(), ("", "neighbor_"), strict=True):
            asked = _sample_queries(model, scorer, random)
            if kind == "neighbors" and _is_cosine(model.scorer):
                index = model.indexes.get(INDEX)
            else:
                index = _fit(model, scorer, file, asked, random) if len(asked) else None
            if index:
                model.indexes[index.effort.file], efforts[kind] = index, index.effort.model_dump()
            else:
                warn(f"No index finds the best {kind} of these vectors, so those queries scan.")
            recall = _recall(model, scorer, asked[-_query_count(scorer) :]) if index else 1.0
            metrics[f"{prefix}index_recall_at_{K}"] = recall
    return metrics


def _is_cosine(scorer: Scorer) -> bool:
    return scorer.scales is not None and (scorer.biases is None or not scorer.biases.any())


def _query_count(scorer: Scorer) -> int:
    return _QUERIES_OF_MODULI if scorer.metric.comparison is Comparison.MODULI else _QUERIES


def _trained(model: Model, stem: str) -> np.ndarray:
    return np.delete(np.arange(len(model.files.table(stem))), model.untrained(stem))


def _sample_queries(model: Model, scorer: Scorer, random: np.random.Generator) -> np.ndarray:
    """Rows of (entity, relation, whether the entity is the tail), in random order."""
    if scorer.has_relations:
        triples = cast(Triples, model.dataset).triples
        triples = triples[_some(len(triples), random)]
        is_tail = random.integers(2, size=len(triples))
        entities = np.where(is_tail, triples[:, TAIL], triples[:, HEAD])
        return links_from(entities, triples[:, RELATION], is_tail)
    heads = _trained(model, scorer.head_stem)
    return links_from(heads[_some(len(heads), random)], 0, 0)


def _some(count: int, random: np.random.Generator) -> np.ndarray:
    return random.choice(count, min(count, SAMPLED_QUERIES), replace=False)


def _fit(
    model: Model, scorer: Scorer, file: str, asked: np.ndarray, random: np.random.Generator
) -> Index | None:
    """The index, which the model's files gain. None if no effort is enough."""
    if not len(rows := _trained(model, scorer.target_stem)):
        return None
    space = Space(scorer, queries := scorer.queries(asked))
    lists, queries = InvertedLists(space, rows, random), queries[: _query_count(scorer)]
    known = _excluded(model, scorer, asked[: len(queries)])
    exact = _exact_lists(scorer, queries, known, rows)
    plans = {it: _probes(lists, lists.order(queries, it), exact) for it in _OPTIMISMS}
    optimism = min(plans, key=lambda it: plans[it][1])
    content = _serialized(model, space.around(lists.index(optimism)))

    def hits(index: Index, place: int) -> np.ndarray:
        found, best = index.search(queries[place], known[place], DEPTHS[0]), exact[place, :K]
        return np.isin(best[best >= 0], found[: K * index.effort.rescored])

    for rescored in _RESCORED:
        effort = Effort(file=file, probes=plans[optimism][0], rescored=rescored)
        index = Index(content, effort, len(scorer.targets))
        if _share(in_threads(partial(hits, index), range(len(queries)))) >= _LEAST_RECALL:
            cast(MemoryFiles, model.files).add({file: writer_of(content)})
            return index
    return None


def _excluded(model: Model, scorer: Scorer, asked: np.ndarray) -> list[np.ndarray]:
    """The ascending rows that each query leaves out by default.

    A model gives its training links high scores that no clustering foresees.
    """
    if scorer is model.scorer:
        return list(map(np.sort, model.known_links(asked)))
    return [NO_ROWS] * len(asked)


def _exact_lists(
    scorer: Scorer, queries: np.ndarray, excluded: list[np.ndarray], rows: np.ndarray
) -> np.ndarray:
    """[queries, the greatest depth]: the best of the `rows`, best first, and then -1."""
    best = faiss.ResultHeap(len(queries), DEPTHS[-1], keep_max=True)
    unwanted = np.concatenate(excluded)
    askers = np.repeat(np.arange(len(queries)), list(map(len, excluded)))
    askers, unwanted = askers[order := np.argsort(unwanted)], unwanted[order]

    def score(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = scorer.against(queries, part)
        near = slice(*unwanted.searchsorted([part[0], part[-1] + 1]))
        is_here, places = look_up(unwanted[near], part)
        scores[askers[near][is_here], places] = -np.inf
        return part, scores

    parts = (rows[it] for it in chunks(len(rows), 4 * len(queries) + 2 * scorer.targets.dim))
    for part, scores in in_threads(score, parts):
        best.add_result_subset(np.arange(len(queries)), scores, part)
    best.finalize()
    return best.I


def _probes(lists: InvertedLists, order: np.ndarray, exact: np.ndarray) -> tuple[list[int], float]:
    """The lists to read for each depth, and how many targets usual searches then compare."""
    needed = 1 + np.take_along_axis(np.argsort(order, axis=1), lists.list_of[exact], axis=1)
    wanted = (np.append(needed[:, :depth][exact[:, :depth] >= 0], 1) for depth in DEPTHS)
    enough = [np.quantile(each, _COVERED, method="higher") for each in wanted]
    probes = np.maximum.accumulate(enough).tolist()
    return probes, sum(lists.sizes[order[:, :count]].sum() for count in probes[:2])


def _serialized(model: Model, index: faiss.Index) -> pa.Buffer:
    """In a mapped scratch file, which the system can page out."""
    file = TemporaryFile(dir=model.scratch)  # noqa: SIM115
    faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
    file.flush()
    return mapped(file)


def _recall(model: Model, scorer: Scorer, asked: np.ndarray) -> float:
    """The share of the exact answers that the same queries get with the index."""
    known = _excluded(model, scorer, asked)
    exact, indexed = (Choice(model, scorer, exact=it) for it in (True, False))

    def compare(places: np.ndarray) -> np.ndarray:
        excluded = [known[place] for place in places]
        pairs = zip(*(it.best(K, asked[places], excluded) for it in (exact, indexed)), strict=True)
        return np.concatenate([np.isin(right.rows, found.rows) for right, found in pairs])

    # The first batch makes what the scorer keeps, before threads share it.
    first, *others = np.split(np.arange(len(asked)), range(1, len(asked), _MEASURED_AT_ONCE))
    return _share([compare(first), *in_threads(compare, others)])


def _share(hits: Iterable[np.ndarray]) -> float:
    """The share that is true, or 1 of none."""
    return float(marks.mean()) if len(marks := np.concatenate(list(hits))) else 1.0
