"""How strongly a job's model believes in given edges or triples."""

import numpy as np

from gpu_core.datasets import Graph
from gpu_core.query.chunks import chunks
from gpu_core.query.results import Results, UnsuitableQueryError
from gpu_core.query.schemas import ScoredLink, ScoreRequest
from gpu_core.query.triple_scorer import TripleScorer
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS


def score(results: Results, request: ScoreRequest) -> list[ScoredLink]:
    links = request.links
    named = [link.relation for link in links if link.relation is not None]
    scorer = TripleScorer(results) if named else None
    if results.model in KNOWLEDGE_MODELS and len(named) < len(links):
        raise UnsuitableQueryError(f"{results.model} scores triples. Give each link a relation.")
    nodes, unknown = results.ids.look_up([end for link in links for end in (link.head, link.tail)])
    relations, unknown_relations = results.relations.look_up(named) if named else ({}, {})
    scored = [
        ScoredLink(
            link=link,
            error=unknown.get(link.head)
            or unknown_relations.get(link.relation or "")
            or unknown.get(link.tail),
        )
        for link in links
    ]
    answerable = [each for each in scored if not each.error]
    for part in chunks(len(answerable), 4 * results.vectors.shape[1]):
        batch = [each.link for each in answerable[part]]
        rows = np.array(
            [(nodes[it.head], relations.get(it.relation or "", 0), nodes[it.tail]) for it in batch]
        )
        scores = scorer.of_triples(rows) if scorer else _of_edges(results, rows[:, 0], rows[:, 2])
        for each, value in zip(answerable[part], scores.tolist(), strict=True):
            each.score = value
    return scored


def _of_edges(results: Results, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """What `evaluate.holdout` ranks edges by."""
    if results.is_layout or not isinstance(results.dataset, Graph):
        raise UnsuitableQueryError(
            "Scoring edges needs a node model and the graph that it was trained on."
        )
    contexts = results.exported_vectors("context", "vector", np.concatenate([sources, targets]))
    of_sources, of_targets = np.split(contexts, 2)
    scores = np.vecdot(results.vectors[sources], of_targets)
    if not results.dataset.directed:
        scores += np.vecdot(results.vectors[targets], of_sources)
    return scores
