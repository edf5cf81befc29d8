"""Files and a spec that make a job, checked before anything is uploaded."""

import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from gpu_core.catalog import MODELS, task_of
from gpu_core.data.readers.options import ReadOptions
from gpu_core.job.defaults import check_features
from gpu_core.job.spec import TrainingSpec
from gpu_core.spec.errors import InputError
from gpu_core.spec.spec import SPLITS
from graphkiln.client.client import RestClient

DEFAULT_MODEL = "deepwalk"
GUESSED_GRAPH = (
    "The input looks like a graph, so it is laid out as one. If its rows are vectors, choose the "
    "kind `vectors`."
)


class Order:
    """The file, and those in the spec's `features` and `evaluate`, are each a path or an id."""

    def __init__(
        self,
        file: str,
        spec: dict[str, Any],
        options: ReadOptions,
        out: Path,
        kind: str | None = None,
        evaluation_options: Mapping[str, Any] | None = None,
        feature_options: Mapping[str, Any] | None = None,
    ) -> None:
        checked = check_spec(spec)
        path = check_file_or_id(file)
        _check_writable(out)
        self.file, self.spec, self.options, self.out = file, spec, options, out
        self.is_guessed_graph = kind is None and is_graph_to_lay_out(checked.model, path, options)
        self.kind = "graph" if self.is_guessed_graph else check_kind(checked.model, kind)
        self.earlier_jobs = [checked.init_from.job] if checked.init_from else []
        for reference in filter(None, (file, checked.features)):
            if check_file_or_id(reference) is None and reference.startswith("job_"):
                self.earlier_jobs.append(reference)
        self.feature_options = ReadOptions.model_validate(feature_options or {})
        own_options = ReadOptions.model_validate(evaluation_options or {})
        self.evaluation: dict[str, tuple[str, str, ReadOptions]] = {}
        # A split comes from the same data as the file, so it is read the same way.
        split = (self.kind, own_options if evaluation_options else options)
        for field, reference in checked.evaluate.datasets().items():
            its_kind, its_options = split if field in SPLITS else ("labels", own_options)
            self.evaluation[field] = reference, its_kind, its_options


def check_file_or_id(reference: str) -> Path | None:
    """The file that it names, or None if it is the id of a dataset or a job."""
    path = Path(reference)
    if path.is_dir():
        raise InputError(f"{reference} is a folder. Name the file in it that holds the data.")
    if path.exists():
        return path
    if not re.fullmatch(r"(?:ds|job)_[^\W_]+", reference):
        raise InputError(f"There is no file {reference}. Check the path.")
    return None


def default_model(spec: Mapping[str, Any], client: RestClient | None) -> str:
    """A warm start continues with its job's model, if there is a service to ask."""
    match spec.get("init_from"):
        case {"job": str(job_id)} if client:
            return client.job(job_id).spec["model"]
    return "sgc" if spec.get("features") else DEFAULT_MODEL


def check_kind(model: str, kind: str | None) -> str:
    """Left out, the kind that the model usually takes."""
    kinds = task_of(model).dataset_kinds
    if kind not in (None, *kinds):
        takers = [name for name in MODELS if kind in task_of(name).dataset_kinds]
        remedy = f"Choose one of the models {', '.join(takers)}." if takers else "Choose that."
        raise InputError(f"{model} takes the kind {' or '.join(kinds)}, not {kind!r}. {remedy}")
    return kind or kinds[0]


def is_graph_to_lay_out(model: str, path: Path | None, options: ReadOptions) -> bool:
    """A pipe is not looked into, because it can be read only once."""
    if (
        not {"vectors", "graph"} <= set(task_of(model).dataset_kinds)
        or path is None
        or not path.is_file()
    ):
        return False
    from gpu_core.data.readers.kind import holds_edges  # commands start faster without Arrow

    return holds_edges(path, options)


def check_spec(spec: dict[str, Any]) -> TrainingSpec:
    """Find mistakes before a long upload."""
    checked = TrainingSpec.model_validate({name: spec[name] for name in spec if name != "dataset"})
    for reference in checked.evaluate.datasets().values():
        check_file_or_id(reference)
    check_features(checked)
    return checked


def _check_writable(out: Path) -> None:
    """Better found now than after training, when a private service would take the vectors along."""
    nearest = next(folder for folder in (out, *out.resolve().parents) if folder.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(out)) from None
