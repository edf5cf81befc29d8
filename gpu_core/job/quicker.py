"""What a job that is going to take long can do about it."""

from gpu_core.catalog import task_of
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.plan import Plan

LONG_MINUTES = 10


def long_run_warning(spec: TrainingSpec, plan: Plan, on_cpu: bool) -> str:
    task, ways = task_of(spec.model), []
    if spec.tune:
        ways.append("lower `tune.seconds`")
    if "preset" not in task.unused and spec.preset != "fast":
        ways.append("choose the `preset` fast, and leave `epochs`, `dim` and `params` to it")
    elif spec.epochs:
        ways.append("lower `epochs`")
    if task.quicker:
        ways.append(task.quicker)
    if plan.partitions > 1 and spec.resources.partitions:
        ways.append("leave `resources.partitions` out")
    elif plan.partitions > 1 and spec.resources.memory_limit:
        ways.append("raise `resources.memory_limit`, for fewer partitions")
    if spec.deterministic:
        ways.append("turn `deterministic` off")
    if on_cpu:
        ways.append("run it on a GPU")
    remedy = f" To be quicker, cancel it and {', or '.join(ways)}." if ways else ""
    return f"At its present rate, this job trains for over {LONG_MINUTES} minutes.{remedy}"
