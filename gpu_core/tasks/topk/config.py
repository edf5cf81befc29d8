"""The `params` of `topk`, which mean what they do in queries, its defaults and its footprint.

The search takes its vectors in chunks, so there are no partitions.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from gpu_core.ops.search.buffers import MAX_K, search_buffers, waiting_bytes
from gpu_core.planning.footprint import Footprint, PlanChoices
from gpu_core.planning.planner import PARQUET_COPIES
from gpu_core.spec.config import Config
from gpu_core.spec.counts import TRAINED_ON, Counts
from gpu_core.spec.errors import SpecError
from gpu_core.spec.fields import Section
from gpu_core.spec.spec import EvaluateSpec, Spec
from gpu_core.tasks.graph_evaluation.footprint import ranker_bytes
from gpu_core.tasks.graph_evaluation.ranker import shortlist_depth
from gpu_core.tasks.graph_evaluation.ranker.buffers import ranker_buffers

ALL_RELATIONS = "*"


class TopkParams(Section):
    k: int = Field(10, ge=1, le=1024)
    rank: Literal["neighbors", "links"]
    """`links` are a user's items, a node's likeliest links, or a head's tails.

    They are the default for interactions, and with a `relation`.
    """

    relation: str | Annotated[list[str], Field(min_length=1)] | None = None
    """The relation whose `links` are listed. With a list, or `*` for all, rows name theirs."""

    any_type: bool = False
    """For `links` in a typed graph: also types that the training set never links in this way."""

    prefix: str = ""
    """Only targets that start with this."""

    candidates: list[str] | None = None
    """Only these targets. Unknown ones are skipped, with a warning."""

    ids: list[str] | None = None
    """Only the lists of these users or nodes. Unknown ones are skipped, with a warning."""

    id_prefix: str = ""
    """Only the lists of users or nodes whose ids start with this."""

    exclude_seen: bool = True
    """For `links`: leave out those of the training set. It is also taken as `filter_known`."""

    exclude_linked: bool = False
    """For `neighbors`: leave out nodes that share an edge or a triple, in either direction."""

    @property
    def named_relations(self) -> list[str]:
        """The distinct relations that it names. `*` names none."""
        if isinstance(self.relation, list):
            return list(dict.fromkeys(self.relation))
        return [] if self.relation in (None, ALL_RELATIONS) else [str(self.relation)]

    @model_validator(mode="before")
    @classmethod
    def _either_name(cls, given: object) -> object:
        """An alias would refuse the stored specs that have both names. False in either wins."""
        if not isinstance(given, dict) or "filter_known" not in given:
            return given
        fields = dict(given)
        filter_known = fields.pop("filter_known")
        if fields.get("exclude_seen", True) is True:
            fields["exclude_seen"] = filter_known
        return fields


def choose_defaults(spec: Spec, counts: Counts) -> dict[str, Any]:
    for field, is_given in {
        "init_from": spec.init_from,
        "evaluate": spec.evaluate != EvaluateSpec(),
        "resources.devices": spec.resources.devices > 1,
    }.items():
        if is_given:
            raise SpecError(field, "topk only lists, on one device. Leave this out.")
    if not counts.features:
        raise SpecError("counts.features", "topk needs the length of the vectors.")
    if counts.entries is not None:
        raise SpecError("dataset", "topk compares dense vectors of numbers, and these are not.")
    params, links = spec.params, counts.others.get(TRAINED_ON)
    has_users, has_relations = bool(links and links.users), bool(links and links.relations)
    rank = params.rank or ("links" if has_users or params.relation is not None else "neighbors")
    if params.relation is not None and not (has_relations and rank == "links"):
        raise SpecError("params.relation", "It is for a knowledge graph's `links`. Leave it out.")
    if rank == "links" and not links:
        raise SpecError("params.rank", "These vectors have no links. Rank their `neighbors`.")
    if rank == "links" and links and has_relations and links.directed and params.relation is None:
        raise SpecError(
            "params.relation",
            "Name the relation whose tails are to be listed, or give a list of them, or `*`.",
        )
    if params.exclude_linked and (rank == "links" or not links or has_users):
        raise SpecError("params.exclude_linked", "It is for a graph's `neighbors`. Leave it out.")
    return {"params": {"rank": rank}}


def declare(spec: Config[TopkParams], counts: Counts, choices: PlanChoices) -> Footprint:
    k, links = spec.params.k, counts.others.get(TRAINED_ON) or Counts(nodes=1)
    askers = counts.nodes + links.users
    # A node model's targets end in a bias.
    is_node_model = not (links.users or links.relations) or links.has_triples_as_edges
    may_rerank = spec.params.rank == "links" and is_node_model
    width, k = counts.features + may_rerank, shortlist_depth(k) if may_rerank else k
    work = search_buffers(counts.nodes, width, min(k, MAX_K), choices, outside=askers)
    # The vectors, and for links those of the users, or the contexts without and with their biases.
    host_bytes = 4 * width * (askers + 2 * counts.nodes * (width > counts.features))
    host_bytes += 2 * PARQUET_COPIES * counts.bytes_of_ids + 128 * askers
    host_bytes += 96 * (links.edges + links.unliked)
    host_bytes += ranker_bytes(links) * may_rerank
    host_bytes += work.products.shape[0] * 192 * k  # lists on their way to the file
    host_bytes += waiting_bytes(work, counts.nodes)
    sizes = counts.nodes, counts.features, links, spec.params.k, work.products
    for_ranker = ranker_buffers(*sizes, choices) if may_rerank else None
    return Footprint(choices, host_bytes, (work, for_ranker))
