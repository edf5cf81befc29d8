"""A `topk` job's params and source, as a search."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from gpu_core.data.datasets import Dataset, Graph, Interactions, Triples
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.results.query.results import Results
from gpu_core.results.query.scorer import LinkSearch
from gpu_core.tasks.topk.params import TopkParams


class Question(NamedTuple):
    askers: pa.Array
    search: LinkSearch
    known: csr_array | None
    """[askers, targets]: pairs that are left out."""

    skips_own: bool


def question_of(
    params: TopkParams, ids: pa.Array, vectors: np.ndarray, source: Results | None
) -> Question:
    """`source` is None for a dataset of vectors."""
    if source is None or params.rank == "neighbors":
        search, known = LinkSearch(vectors.__getitem__, vectors, cosine=True), None
        if source and source.is_layout:
            search = search._replace(metric=Metric(Comparison.EUCLIDEAN), cosine=False)
        if source and params.exclude_linked:
            known = _known_links(source.dataset, None)
            known = csr_array(known + known.T)
        return Question(ids, search, known, skips_own=True)
    dataset, known = source.dataset, None
    relation = None if params.relation is None else source.relations.row(params.relation)
    if params.exclude_seen and params.filter_known:
        known = _known_links(dataset, relation)
    askers = dataset.user_ids if isinstance(dataset, Interactions) else ids
    search = source.scorer.link_search(relation or 0)
    return Question(askers, search, known, skips_own=isinstance(dataset, Graph))


def _known_links(dataset: Dataset | None, relation: int | None) -> csr_array:
    if isinstance(dataset, Triples):
        triples = dataset.triples
        heads, _, tails = (triples if relation is None else triples[triples[:, 1] == relation]).T
        return csr_array((np.ones(len(heads), bool), (heads, tails)), 2 * (len(dataset.ids),))
    assert isinstance(dataset, Graph | Interactions)
    columns = dataset.neighbors if isinstance(dataset, Graph) else dataset.items
    shape = (len(dataset.offsets) - 1, len(dataset.ids))
    return csr_array((np.ones(len(columns), bool), columns, dataset.offsets), shape)
