"""From a spec and its inputs' counts to a resolved spec and a memory plan. Touches no device."""

from functools import partial

from gpu_core.catalog import task_of
from gpu_core.job.defaults import AnySpec, declare, with_defaults
from gpu_core.job.spec import TrainingSpec
from gpu_core.job.tune.space import covering_all_trials, resolve_search
from gpu_core.planning.plan import Plan, plan_warnings
from gpu_core.planning.planner import Declare, choose_plan
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import SpecError
from gpu_core.spec.spec import DeviceKind

_USUAL_LABELS = 100
_NO_VECTORS = {"features": 0, "entries": None}

LONG_MINUTES = 10
WORKERS = "resources.workers"


def resolve(spec: AnySpec, counts: Counts) -> AnySpec:
    """Fill in every default. Raises SpecError where the spec does not suit the dataset.

    With `tune`, only that section is filled in, since each trial has defaults of its own.
    """
    _check_workers(spec, counts)
    return resolve_search(spec, spec.tune, counts) if spec.tune else with_defaults(spec, counts)


def _check_workers(spec: TrainingSpec, counts: Counts) -> None:
    """Raises SpecError for a job that cannot be shared among its `resources.workers`."""
    resources, workers = spec.resources, spec.resources.workers
    if workers == 1:
        return
    if not task_of(spec.model).trains_on_workers:
        raise SpecError(WORKERS, f"{spec.model} runs on one worker. Leave this out.")
    if spec.tune:
        raise SpecError(
            WORKERS,
            "`tune` runs on one worker. Tune on a part of the data, and submit that job's "
            "`best_spec` with this.",
        )
    if resources.devices > 1:
        raise SpecError(
            "resources.devices",
            "Each of several workers uses one device. Leave this out, and start a worker for each "
            "card.",
        )
    if 2 * workers > counts.nodes:
        raise SpecError(WORKERS, f"There are only {counts.nodes} nodes to share. Ask for fewer.")
    if (resources.partitions or workers) < workers:
        raise SpecError(
            "resources.partitions",
            f"Each worker needs a partition of its own. Ask for at least {workers}, or leave this "
            "out.",
        )


def plan(spec: TrainingSpec, counts: Counts, kind: DeviceKind, offer: int | None = None) -> Plan:
    """`offer` is what each device can give, the process's overhead included."""
    spec = resolve(spec, counts)
    named = [f"evaluate.{field}" for field in spec.evaluate.datasets()]
    named += ["init_from.job"] if spec.init_from else []
    # An input that has not been counted, as in an estimate, has a row for each node.
    like = counts.model_copy(
        update={"edges": min(counts.edges, counts.nodes), "labels": _USUAL_LABELS, **_NO_VECTORS}
    )
    counts = counts.with_others(dict.fromkeys(named, like) | counts.others)
    footprint: Declare = partial(declare, spec, counts, kind)
    if spec.tune:
        footprint = covering_all_trials(spec, counts, kind)
    return choose_plan(footprint, spec.resources, counts, kind, offer)


def warnings_of(chosen: Plan, spec: TrainingSpec, counts: Counts) -> list[str]:
    """The warnings about an impractical plan. A practical one has none."""
    if task_of(spec.model).partitions_are_exact:
        return []
    return plan_warnings(chosen, spec.resources, counts)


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
