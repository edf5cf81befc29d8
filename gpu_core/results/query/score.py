"""How strongly a job's model believes in given edges or triples."""

import numpy as np

from gpu_core.results.query.chunks import chunks
from gpu_core.results.query.known_links import no_edges_warnings
from gpu_core.results.query.predict import refuse_recommender
from gpu_core.results.query.results import Results
from gpu_core.results.query.schemas import ScoredLink, ScoreRequest
from gpu_core.results.query.scorer import UnsuitableQueryError


def score(results: Results, request: ScoreRequest) -> list[ScoredLink]:
    refuse_recommender(results)
    links = request.links
    named = [link.relation for link in links if link.relation is not None]
    if results.scorer.has_relations and len(named) < len(links):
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
    warnings = no_edges_warnings(results, nodes)
    for each in answerable:
        each.warning = warnings.get(each.link.head) or warnings.get(each.link.tail)
    for part in chunks(len(answerable), 4 * results.vectors.shape[1]):
        batch = [each.link for each in answerable[part]]
        rows = np.array(
            [(nodes[it.head], relations.get(it.relation or "", 0), nodes[it.tail]) for it in batch]
        )
        scores = results.scorer.of_links(rows)
        for each, value in zip(answerable[part], scores.tolist(), strict=True):
            each.score = value
    return scored
