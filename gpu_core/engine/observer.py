"""How a running job talks to whoever runs it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Stage = Literal["load", "train", "evaluate", "export"]


@dataclass(frozen=True)
class Progress:
    fraction: float
    samples_per_second: float
    loss: float | None
    eta_seconds: float | None
    trials: int | None = None
    """With `tune`: how many have ended, and the best validation score among them."""

    best_score: float | None = None


class Suspended(Exception):  # noqa: N818 - an outcome, not an error
    """Training stopped at a checkpoint because the observer asked it to."""


class Observer:
    """Ignores everything. Its methods are called from the thread that runs the job."""

    def stage(self, stage: Stage) -> None:
        pass

    def progress(self, progress: Progress) -> None:
        """Called when training starts, some times a second after that, and when it ends."""

    def checkpointed(self, folder: Path, fraction: float) -> None:
        """`folder` holds a complete checkpoint, and is now the observer's to move or delete."""

    def validated(self, fraction: float, score: float) -> None:
        """Called after each check of early stopping that does not end the training."""

    def tried(self, trial: dict[str, Any]) -> None:
        """Called when a trial of `tune` has ended, with its row of `trials.parquet`."""

    def should_suspend(self) -> bool:
        return False
