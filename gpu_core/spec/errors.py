"""Failures that a user can act on. Each message names the cause and the remedy."""


class GraphkilnError(Exception):
    """Running the same work again would fail the same way, unless a subclass says otherwise."""

    code = "failed"


class InputError(GraphkilnError):
    code = "unreadable_input"


class SpecError(GraphkilnError):
    """A spec that is well formed, but wrong for its model or its dataset."""

    code = "invalid_spec"

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class DivergedError(GraphkilnError):
    code = "diverged"


class EvaluationError(GraphkilnError):
    code = "evaluation_failed"


class DeviceUnavailableError(GraphkilnError):
    code = "device_unavailable"


class DoesNotFitError(GraphkilnError):
    code = "does_not_fit"


class OutOfMemoryError(GraphkilnError):
    """The device had less free memory than the plan. A smaller plan may succeed."""

    code = "out_of_memory"
