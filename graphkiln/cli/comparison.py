"""Telling jobs apart by their settings and metrics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from graphkiln.workflow.terminal import print_table, say
from jobstore.resources import Job

_MAIN_METRICS = (
    "micro_f1",
    "auc",
    "mrr",
    "recall_at_20",
    "knn_accuracy",
    "valid_mrr",
    "neighbor_recall",
)


class Comparison(BaseModel):
    """What differs, with a value for each of `jobs`."""

    jobs: list[str]
    settings: dict[str, list[Any]]
    metrics: dict[str, list[float | None]]


def main_metric(job: Job) -> str | None:
    """The name and value of the metric that a list of jobs shows."""
    for name in _MAIN_METRICS:
        if (value := job.metrics.get(name)) is not None:
            return f"{name} {value:.4f}"
    return None


def compare_jobs(jobs: Sequence[Job]) -> Comparison:
    return Comparison(
        jobs=[job.id for job in jobs],
        settings=_differences([dict(_flatten(job.spec)) for job in jobs]),
        metrics=_differences([job.metrics for job in jobs]),
    )


def print_comparison(comparison: Comparison) -> None:
    rows = [[field, *map(_spell, values)] for field, values in comparison.settings.items()]
    for name, values in comparison.metrics.items():
        rows.append([name, *(None if v is None else f"{round(v, 4):.12g}" for v in values)])
    if rows:
        print_table(("FIELD", *comparison.jobs), rows)
    else:
        say("The jobs have the same settings and metrics.")


def _spell(value: object) -> object:
    """A value, spelled as `--set` takes it."""
    return str(value).lower() if isinstance(value, bool) else value


def _flatten(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _differences(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    rows = {name: [each.get(name) for each in records] for record in records for name in record}
    return {name: row for name, row in rows.items() if any(value != row[0] for value in row)}
