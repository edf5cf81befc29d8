"""Filling in what a spec leaves out, and the footprint that follows."""

import json
import re
from dataclasses import replace
from typing import Any, TypeVar

from gpu_core.catalog import task_of
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.buffers import row_width
from gpu_core.planning.footprint import Footprint, PlanChoices
from gpu_core.planning.index import host_bytes_to_index
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import SpecError
from gpu_core.spec.spec import DeviceKind, EvaluateSpec
from gpu_core.spec.times import spelled_time, time_of

AnySpec = TypeVar("AnySpec", bound=TrainingSpec)


def with_defaults(spec: AnySpec, counts: Counts) -> AnySpec:
    """Raises SpecError where the spec does not suit the dataset."""
    task = task_of(spec.model)
    if (spec.resources.partitions or 1) > counts.nodes:
        raise SpecError(
            "resources.partitions",
            f"There are more partitions than nodes. Ask for {counts.nodes} or fewer.",
        )
    if counts.categories and not counts.features:
        raise SpecError("dataset", f"It has only categories, and {spec.model} needs numbers.")
    if not counts.edges and not (counts.features and "vectors" in task.dataset_kinds):
        raise SpecError("counts.edges", f"{spec.model} needs the number of edges, at least 1.")
    if spec.evaluate.test_labels and not spec.evaluate.labels:
        raise SpecError("evaluate.test_labels", "Give `evaluate.labels` too, to learn from.")
    _check_test_set(spec.evaluate, counts)
    check_features(spec)
    if spec.index and "index" in task.unused:
        raise SpecError("index", f"{spec.model} makes no vectors that need one. Leave it out.")
    given, defaults = spec.model_dump(exclude_none=True), task.defaults(spec, counts)
    for field in ("dim", "epochs", "optimizer"):
        if field not in defaults and given.get(field, {}) != {}:
            raise SpecError(field, f"{spec.model} has no `{field}`. Leave it out.")
    return type(spec).model_validate(_overlay(given, defaults))


def _check_test_set(evaluate: EvaluateSpec, counts: Counts) -> None:
    given = [name for name in ("test", "holdout", "after") if getattr(evaluate, name)]
    if len(given) > 1:
        cause = f"It would make a second test set, beside `evaluate.{given[0]}`."
        raise SpecError(f"evaluate.{given[1]}", f"{cause} Leave one out.")
    if evaluate.after and not counts.events:
        raise SpecError(
            "evaluate.after",
            "It needs interactions that have times. Upload them with kind=interactions, and name "
            "the column of times with the `time` option. Without times, use `evaluate.holdout`.",
        )
    if evaluate.after and counts.first_time is not None and counts.last_time is not None:
        time_of_cut(evaluate.after, counts.first_time, counts.last_time)


def time_of_cut(after: str, first: float, last: float) -> float:
    """Where `evaluate.after` cuts events of these times. Raises SpecError for an empty side."""
    if first < (time := time_of(after, last)) <= last:
        return time
    lack = "before it to train on" if time <= first else "after it to score"
    remedy = "Cut between those" if first < last else "Use `evaluate.holdout`"
    raise SpecError(
        "evaluate.after",
        f"The cut is at {spelled_time(time)}, and there is no event {lack}. The first is at "
        f"{spelled_time(first)} and the last at {spelled_time(last)} (UTC). {remedy}.",
    )


def check_features(spec: TrainingSpec) -> None:
    if spec.features and not task_of(spec.model).takes_features:
        recommends = "interactions" in task_of(spec.model).dataset_kinds
        remedy = f"Leave them out, or use {'`two_tower`' if recommends else '`sgc`'}."
        raise SpecError("features", f"{spec.model} takes no features. {remedy}")
    if len(fields := spec.feature_inputs()) > 1:
        if not task_of(spec.model).takes_edges:
            raise SpecError("features", f"{spec.model} takes one dataset of them, and no list.")
        for field in (field for field, id_ in fields.items() if re.fullmatch(r"job_[^\W_]+", id_)):
            raise SpecError(field, "A list of features holds datasets. Give a job by itself.")


def _overlay(given: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    sections = {
        name: _overlay(given[name], value)
        for name, value in defaults.items()
        if isinstance(value, dict)
    }
    return defaults | given | sections


def inherit(spec: AnySpec, earlier: TrainingSpec) -> AnySpec:
    """The spec, before `resolve`, with what gives the vectors of `spec.init_from` their meaning.

    `earlier` is that job's resolved spec. Raises SpecError where `spec` contradicts it.
    """
    task = task_of(spec.model)
    related = task is task_of(earlier.model) and task.interchangeable(spec.params, earlier.params)
    if spec.model != earlier.model and not related:
        remedy = f"Use that model, or name a job of {spec.model} with the same parameters."
        raise SpecError("init_from.job", f"That job trained {earlier.model}. {remedy}")
    if task.takes_features and bool(spec.features) != bool(earlier.features):
        cause, remedy = ("with", "Give them") if earlier.features else ("without", "Leave them out")
        raise SpecError("features", f"The vectors of `init_from` were made {cause} them. {remedy}.")
    own = spec.params.model_dump(include=set(task.inherited_params))
    fixed = earlier.params.model_dump(include=set(own))
    pairs = {f"params.{name}": (own[name], fixed[name]) for name in fixed}
    for field, (given, value) in {"dim": (spec.dim, earlier.dim), **pairs}.items():
        if given not in (None, value):
            cause = f"The vectors of `init_from` were trained with {json.dumps(value)}."
            raise SpecError(field, f"{cause} Leave this out to use the same.")
    continued, searched = set(task.continued_params), (spec.tune and spec.tune.space) or {}
    if any(f"params.{name}" in searched for name in continued):
        continued = set()
    if spec.model == earlier.model and not spec.params.model_dump(
        include=continued, exclude_none=True
    ):
        fixed |= earlier.params.model_dump(include=continued)
    params = spec.params.model_copy(update=fixed)
    return spec.model_copy(update={"dim": earlier.dim, "params": params})


def declare(
    spec: TrainingSpec, counts: Counts, kind: DeviceKind, partitions: int, limit: int | None
) -> Footprint:
    """The footprint of a resolved spec. A plan's `partitions` and `limit_bytes` give its own."""
    resources, workers = spec.resources, spec.resources.workers
    devices = resources.devices * workers
    choices = PlanChoices(kind, partitions, devices, limit, resources.compress, workers)
    task, config = task_of(spec.model), spec.config()
    footprint = task.footprint(config, counts, choices)
    if spec.index:
        indexing = host_bytes_to_index(counts.nodes, config.dim)
        footprint = replace(footprint, host_bytes=footprint.host_bytes + indexing)
    if workers > 1 or not (spec.refits and task.refit(config)):  # the leader's are in a file
        return footprint
    # The first run's vectors stay on the host until the second has started from them.
    rows = sum(table.rows for table in footprint.tables) or counts.nodes + counts.users
    kept = 4 * row_width(config.dim) * rows
    return replace(footprint, host_bytes=footprint.host_bytes + kept)
