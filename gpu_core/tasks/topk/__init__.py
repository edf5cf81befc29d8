"""Lists for everyone, from a finished job: what its query routes would answer one by one."""

from gpu_core.tasks.task import ModelEntry, Task
from gpu_core.tasks.topk.config import TopkParams, choose_defaults, declare

TASK = Task(
    models={"topk": ModelEntry(TopkParams, "Everyone's recommendations, links or neighbours.")},
    dataset_kinds=("vectors",),
    defaults=choose_defaults,
    footprint=declare,
    runner="gpu_core.tasks.topk.run:TopkRunner",
    artifacts=("topk.parquet",),
    queries_its_source=True,
    unused=(
        "index",
        *("preset", "dim", "epochs", "optimizer", "seed", "deterministic", "init_from", "tune"),
        *("evaluate", "checkpoint_seconds", "resources.devices", "resources.partitions"),
    ),
    partitions_are_exact=True,
)
