"""Files and a spec that make a job, checked before anything is uploaded."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from glob import iglob
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from gpu_core.catalog import MODELS, task_of
from gpu_core.data.readers.options import ReadOptions
from gpu_core.job.defaults import check_features
from gpu_core.job.spec import TrainingSpec
from gpu_core.spec.errors import InputError
from gpu_core.spec.requirements import ALIAS_NAME, Requirement
from gpu_core.spec.spec import SPLITS
from gpu_core.tasks.task import VECTORS
from graphkiln.client import buckets
from graphkiln.client.body import Body, Data
from graphkiln.workflow.named_files import NamedFile, named_files, tables_in

GUESSED_GRAPH = (
    "The input looks like a graph, so it is laid out as one. If its rows are vectors, choose the "
    "kind `vectors`."
)


_OF_TABLES = {"source_type", "target_type", "relation_name"}


@dataclass(frozen=True)
class RunOptions:
    """What a job that runs unattended may ask for."""

    base: str | None = None
    idempotency_key: str | None = None
    topk: Mapping[str, Any] | None = None
    """The `params` of a `topk` job on the result."""

    without: Sequence[str] = ()
    """Files of rows or ids, which are removed from the dataset before training."""

    def key_for(self, step: str) -> str | None:
        return self.idempotency_key and f"{self.idempotency_key}/{step}"


class Upload(NamedTuple):
    file: Body | str
    """What there is to upload, or else the id of a dataset or a job."""

    kind: str
    options: ReadOptions


class Order:
    """The file, and those in the spec's `features` and `evaluate`, are each an upload or an id.

    Several `NamedFile`s may take the place of one: tables, or the features of each type.
    """

    def __init__(
        self,
        file: Data,
        spec: dict[str, Any],
        options: ReadOptions,
        out: str | Path | None,
        kind: str | None = None,
        evaluation_options: Mapping[str, Any] | None = None,
        feature_options: Mapping[str, Any] | None = None,
        run_options: RunOptions | None = None,
    ) -> None:
        checked, self.run_options = check_spec(spec), run_options or RunOptions()
        tables = tables_in(file)
        body = None if tables else check_file_or_id(file)
        if self.run_options.base and not (body or tables):
            raise InputError(f"{file} is an id, and only files can be appended to a base.")
        if (options.remove or options.since or self.run_options.without) and not (body or tables):
            raise InputError(
                f"{file} is stored already. Remove rows from it with `datasets upload --base`, and "
                "train on the result."
            )
        if self.run_options.topk is not None:
            _check_lists(checked, self.run_options.topk)
        if out is not None:
            check_writable(out)
        self.spec, self.out = spec, out
        kind = kind or implied_kind(checked.model, options, bool(tables))
        self.is_guessed_graph = kind is None and is_graph_to_lay_out(checked.model, body, options)
        self.kind = "graph" if self.is_guessed_graph else check_kind(checked.model, kind)
        self.dataset = uploads_of(tables, self.kind, options) or [
            Upload(body or file, self.kind, options)
        ]
        """One file or the tables that are appended to each other, and then the removals."""

        removing = ReadOptions(remove=True)
        self.dataset += [Upload(Body(it), self.kind, removing) for it in self.run_options.without]
        of_features = ReadOptions.model_validate(feature_options or {})
        self.features = uploads_of(spec.get("features"), "vectors", of_features)
        self.earlier_jobs = [checked.init_from.job] if checked.init_from else []
        self.earlier_jobs += filter(
            None, (Requirement.parse(it).job for it in checked.require or ())
        )
        for reference, *_ in (*self.dataset, *self.features):
            if isinstance(reference, str) and _is_job(reference):
                self.earlier_jobs.append(reference)
        own = dict(evaluation_options or {})
        of_labels = ReadOptions.model_validate(_without(own, _OF_TABLES))
        # A split comes from the same data as the file, so it is read the same way.
        of_splits = options.for_reading
        if own := _without(own, ["id_type"]):
            is_named = own.keys() & _OF_TABLES
            of_splits = ReadOptions.model_validate(own if is_named else options.naming | own)
        self.evaluation: dict[str, list[Upload]] = {}
        for field in checked.evaluate.datasets():
            read_as = (self.kind, of_splits) if field in SPLITS else ("labels", of_labels)
            self.evaluation[field] = uploads_of(spec["evaluate"][field], *read_as)


def _without(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


def uploads_of(given: Any, kind: str, options: ReadOptions) -> list[Upload]:
    """A field's files, each checked, and with the options that its names add."""
    uploads = []
    for named in named_files(given):
        body = check_file_or_id(named.file)
        if body is None and (named.names or tables_in(given)):
            raise InputError(
                f"{named.file} is stored already, and only files can be given types or joined."
            )
        uploads.append(Upload(body or named.file, kind, named.options(kind, options)))
    return uploads


def implied_kind(model: str, options: ReadOptions, has_tables: bool) -> str | None:
    """The kind that tables with types or with a relation are, if there are any."""
    kinds = task_of(model).dataset_kinds
    if options.relation_name or (has_tables and ("triples" in kinds or "graph" not in kinds)):
        return "triples"
    return "graph" if has_tables or (options.has_end_types and "graph" in kinds) else None


def _check_lists(spec: TrainingSpec, params: Mapping[str, Any]) -> None:
    task, lists = task_of(spec.model), check_spec({"model": "topk", "params": params}).params
    by_default = "links" if lists.relation or task.dataset_kinds == ("interactions",) else None
    needed = VECTORS + (task.link_artifacts if (lists.rank or by_default) == "links" else ())
    if spec.outputs is not None and not set(needed) <= set(spec.outputs):
        raise InputError(f"Lists need {' and '.join(needed)} among the `outputs`.")


def check_file_or_id(reference: Data) -> Body | None:
    """What there is to upload, or None if it is the id of a dataset or a job."""
    is_named = isinstance(reference, str) and (is_id(reference) or is_alias(reference))
    if is_named and not Path(str(reference)).exists():
        return None
    return reference if isinstance(reference, Body) else Body(reference)


def is_id(reference: str) -> bool:
    return bool(re.fullmatch(r"(?:ds|job)_[^\W_]+", reference))


def is_alias(reference: str) -> bool:
    return bool(re.fullmatch(f"@{ALIAS_NAME}", reference))


def _is_job(reference: str) -> bool:
    return reference.startswith(("job_", "@")) and check_file_or_id(reference) is None


def check_kind(model: str, kind: str | None) -> str:
    """Left out, the kind that the model usually takes."""
    kinds = task_of(model).dataset_kinds
    if kind not in (None, *kinds):
        takers = [name for name in MODELS if kind in task_of(name).dataset_kinds]
        remedy = f"Choose one of the models {', '.join(takers)}." if takers else "Choose that."
        raise InputError(f"{model} takes the kind {' or '.join(kinds)}, not {kind!r}. {remedy}")
    return kind or kinds[0]


def is_graph_to_lay_out(model: str, body: Body | None, options: ReadOptions) -> bool:
    """Whether a layout's input is an edge list. A pipe is not looked into: it reads only once."""
    path = body.path if body else None
    if (
        not {"vectors", "graph"} <= set(task_of(model).dataset_kinds)
        or path is None
        or not path.is_file()
    ):
        return False
    from gpu_core.data.readers.kind import holds_edges  # commands start faster without Arrow

    return holds_edges(path, options)


def is_for_recommending(data: Any, kind: str | None, options: ReadOptions) -> bool:
    """Whether the kind, the options or a header such as `user_id,item_id` mean interactions."""
    if kind or options.user or options.item:
        return kind in (None, "interactions")
    if options.source or options.target or {options.directed, options.bipartite} != {None}:
        return False
    if options.naming or tables_in(data):
        return False
    from gpu_core.data.readers.kind import holds_interactions, name_interactions

    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | Path):
        path = Path(first)
        files = sorted(path.rglob("[!._]*")) if path.is_dir() else map(Path, iglob(str(first)))  # noqa: PTH207
        found = next((it for it in chain([path], files) if it.is_file()), None)
        return found is not None and holds_interactions(found, options)
    if hasattr(type(data), "collect_schema"):  # polars warns of a lazy frame's `columns`
        headings = data.collect_schema()
    else:
        headings = getattr(data, "column_names", None) or getattr(data, "columns", ())
    return name_interactions([name for name in headings if isinstance(name, str)])


def check_spec(spec: dict[str, Any]) -> TrainingSpec:
    """Find mistakes before a long upload."""
    fields = {name: _unnamed(value) for name, value in spec.items() if name != "dataset"}
    if isinstance(evaluate := spec.get("evaluate"), Mapping):  # any one table stands for them all
        fields["evaluate"] = {
            name: tables[0].file if (tables := tables_in(value)) else value
            for name, value in evaluate.items()
        }
    checked = TrainingSpec.model_validate(fields)
    for reference in checked.evaluate.datasets().values():
        check_file_or_id(NamedFile.of(reference).file)
    check_features(checked)
    return checked


def _unnamed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unnamed, value))
    return value.file if isinstance(value, NamedFile) else value


def check_writable(out: str | Path) -> None:
    """Better found now than after training, when the vectors would be lost."""
    if buckets.is_url(out):
        buckets.check_reachable(out)
        return
    out = Path(out)
    nearest = next(folder for folder in (out, *out.resolve().parents) if folder.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(out)) from None
