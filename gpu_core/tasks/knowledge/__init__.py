"""Knowledge-graph embeddings. Any model trains with any loss."""

from gpu_core.tasks.knowledge.config import TUNING, choose_defaults, refit_values
from gpu_core.tasks.knowledge.footprint import declare
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS
from gpu_core.tasks.task import EMBEDDINGS, ModelEntry, Task

TASK = Task(
    models={
        name: ModelEntry(model.params, model.summary) for name, model in KNOWLEDGE_MODELS.items()
    },
    dataset_kinds=("triples",),
    defaults=choose_defaults,
    footprint=declare,
    runner="gpu_core.tasks.knowledge.train:KnowledgeRunner",
    scorer="gpu_core.tasks.knowledge.score:TripleScorer",
    artifacts=(*EMBEDDINGS, "relations.parquet", "relation_metrics.parquet", "triples.npy"),
    link_artifacts=("relations.parquet",),
    warm_start_artifacts=("embeddings.parquet", "relations.parquet"),
    unused=("evaluate.labels",),
    trains_on_workers=True,
    tuning=TUNING,
    refit=refit_values,
    inherited_params=("norm", "reciprocal"),
)
