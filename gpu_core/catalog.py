"""The models on offer."""

from dataclasses import dataclass

from gpu_core.fields import Section
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS
from gpu_core.tasks.layout.params import LargeVisParams
from gpu_core.tasks.nodes.params import DeepWalkParams, LineParams, Node2VecParams


@dataclass(frozen=True)
class Model:
    task: str
    """The package under `gpu_core.tasks` that trains it."""

    dataset_kinds: tuple[str, ...]
    """What it trains on; the first is the usual kind."""

    params: type[Section]
    summary: str


MODELS = {
    "deepwalk": Model("nodes", ("graph", "text"), DeepWalkParams, "Skip-gram on random walks."),
    "line": Model(
        "nodes", ("graph", "text"), LineParams, "First- or second-order proximity of nodes."
    ),
    "node2vec": Model(
        "nodes", ("graph", "text"), Node2VecParams, "Skip-gram on walks biased by p and q."
    ),
    **{
        name: Model("knowledge", ("triples",), model.params, model.summary)
        for name, model in KNOWLEDGE_MODELS.items()
    },
    "largevis": Model(
        "layout", ("vectors", "graph", "text"), LargeVisParams, "A 2-D or 3-D layout to look at."
    ),
}
