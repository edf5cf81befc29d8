"""2-D and 3-D layouts, after LargeVis (Tang et al. 2016)."""

from gpu_core.tasks.layout.config import TUNING, LargeVisParams, choose_defaults
from gpu_core.tasks.layout.footprint import declare
from gpu_core.tasks.task import EMBEDDINGS, GRAPH, PREDICTIONS, ModelEntry, Task

TASK = Task(
    models={"largevis": ModelEntry(LargeVisParams, "A 2-D or 3-D layout to look at.")},
    dataset_kinds=("vectors", "graph", "text"),
    defaults=choose_defaults,
    footprint=declare,
    runner="gpu_core.tasks.layout.train:LayoutRunner",
    scorer="gpu_core.results.scorer:LayoutScorer",
    artifacts=(*EMBEDDINGS, "layout.png", PREDICTIONS, *GRAPH),
    unused=("init_from", "index", "evaluate.holdout", "evaluate.valid", "evaluate.test"),
    tuning=TUNING,
)
