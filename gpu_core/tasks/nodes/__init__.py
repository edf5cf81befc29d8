"""Node embeddings by skip-gram with negative sampling (Mikolov et al. 2013).

DeepWalk is from Perozzi et al. 2014, LINE from Tang et al. 2015, and node2vec from Grover and
Leskovec 2016.
"""

from gpu_core.tasks.nodes.config import (
    TUNING,
    DeepWalkParams,
    LineParams,
    Node2VecParams,
    choose_defaults,
    refit_values,
)
from gpu_core.tasks.nodes.footprint import declare
from gpu_core.tasks.task import EMBEDDINGS, LABELS, RANKED_GRAPH, ModelEntry, Task

TASK = Task(
    models={
        "deepwalk": ModelEntry(DeepWalkParams, "Skip-gram on random walks."),
        "line": ModelEntry(LineParams, "First- or second-order proximity of nodes."),
        "node2vec": ModelEntry(Node2VecParams, "Skip-gram on walks biased by p and q."),
    },
    dataset_kinds=("graph", "text", "triples"),
    defaults=choose_defaults,
    footprint=declare,
    runner="gpu_core.tasks.nodes.train:NodeRunner",
    scorer="gpu_core.tasks.nodes.score:EdgeScorer",
    artifacts=(*EMBEDDINGS, "context.parquet", *LABELS, *RANKED_GRAPH),
    link_artifacts=("context.parquet",),
    warm_start_artifacts=("embeddings.parquet", "context.parquet"),
    quicker="use the `model` cleora",
    unused=("evaluate.patience",),
    trains_on_workers=True,
    tuning=TUNING,
    refit=refit_values,
    inherited_params=("order",),
    continued_params=("window", "weight_decay"),
    # The models differ only in their walks, except for first-order LINE.
    interchangeable=lambda one, other: not (one.first_order or other.first_order),
)
