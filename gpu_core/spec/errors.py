"""Failures that a user can act on. Each message names the cause and the remedy."""

from collections.abc import Callable, Iterable
from typing import Any

Warn = Callable[[str], None]
"""Adds a sentence to a job's warnings."""


class GraphkilnError(Exception):
    """Running the same work again would fail the same way, unless a subclass says otherwise."""

    code = "failed"


class InputError(GraphkilnError):
    code = "unreadable_input"
    headings: list[str]
    """Set where reading came as far as a table's columns."""


class SpecError(GraphkilnError):
    """A spec that is well formed, but wrong for its model or its dataset."""

    code = "invalid_spec"

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class NoArtifactsError(GraphkilnError):
    code = "no_artifacts"


def not_written(names: Iterable[str], job: str = "The job") -> NoArtifactsError:
    return NoArtifactsError(
        f"{job} did not write {' and '.join(names)}, which this needs. Run it again with that "
        "among its `outputs`, or leave `outputs` out."
    )


class DivergedError(GraphkilnError):
    code = "diverged"


class EvaluationError(GraphkilnError):
    code = "evaluation_failed"


class DeviceUnavailableError(GraphkilnError):
    code = "device_unavailable"


class DoesNotFitError(GraphkilnError):
    code = "does_not_fit"

    def __init__(
        self, message: str, needed_bytes: int, available_bytes: int, would_fit: list[dict[str, Any]]
    ) -> None:
        super().__init__(message)
        self.needed_bytes = needed_bytes
        self.available_bytes = available_bytes
        self.would_fit = would_fit


class OutOfMemoryError(GraphkilnError):
    """The device had less free memory than the plan. A smaller plan may succeed."""

    code = "out_of_memory"


class TeamLostError(GraphkilnError):
    """Another of the job's workers has gone, or cannot be reached. A new attempt may succeed."""

    code = "crashed"


class UnsuitableQueryError(GraphkilnError):
    code = "unsuitable_query"


def describe(error: GraphkilnError) -> dict[str, Any]:
    """The error as it is stored and shown: its attributes are fields beside `code` and `detail`."""
    return {"code": error.code, "detail": str(error), **vars(error)}
