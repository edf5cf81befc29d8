"""Opening a finished job for queries, with the scorer of its task."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import BinaryIO

from gpu_core.catalog import MODELS, task_of
from gpu_core.data.datasets import Dataset
from gpu_core.results.query.results import Results
from gpu_core.results.query.scorer import Scorer
from gpu_core.spec.errors import InputError


def open_results(
    open_file: Callable[[str], BinaryIO], dataset: Dataset | None, scratch: Path | None
) -> Results:
    return Results(open_file, dataset, scratch, _scorer_of)


def results_in_folder(folder: Path, dataset: Dataset | None = None) -> Results:
    """Of downloaded artifacts."""
    if (folder / "manifest.json").exists() and not any(folder.glob("embeddings.*")):
        raise InputError(f"{folder} has no embeddings. Give the results of a training job.")
    try:
        results = open_results(lambda name: (folder / name).open("rb"), dataset, None)
    except ValueError as error:
        raise InputError(
            f"A file in {folder} is damaged or cut short ({error}). Download it again."
        ) from error
    if dataset and not results.matches(dataset):
        raise InputError(
            f"The vectors in {folder} were not trained on this file. Give the same file, "
            "with the same options."
        )
    return results


def _scorer_of(model: str) -> type[Scorer]:
    # The vectors of a later release's model still have neighbours.
    return resolve_name(task_of(model).scorer) if model in MODELS else Scorer
