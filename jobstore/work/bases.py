"""What an upload takes over from the dataset that it is appended to."""

from gpu_core.data.readers.options import COLUMN_OPTIONS
from gpu_core.spec.errors import SpecError
from jobstore.database.tables import DatasetRow, Json

_COPIES_IN_MEMORY = 4  # of the base's files, at most: an unweighted graph can gain weights


def check_base(base: DatasetRow, kind: str, options: Json) -> Json:
    """The options to read the upload with. Until the base is ready, they are those given."""
    if base.error:
        raise SpecError("base", f"{base.id} could not be read. {base.error['detail']}")
    if base.kind == "vectors":
        raise SpecError("base", "Vectors cannot be appended to. Upload all of them together.")
    if kind != base.kind:
        raise SpecError("base", f"{base.id} is of kind {base.kind}, not {kind}. Leave `kind` out.")
    if base.status != "ready":
        return options
    fixed = _fixed_options(base)
    if kind == "text" and fixed["min_count"] > 1:
        raise SpecError(
            "base",
            f"{base.id} left out its rare words, which more text could make frequent. Upload all "
            "of the text together, or begin with a base that has min_count=1.",
        )
    for name, value in fixed.items():
        if options.get(name, value) != value:
            raise SpecError(
                name, f"{base.id} was read with {name}={str(value).lower()}. Leave the option out."
            )
    picks = COLUMN_OPTIONS.get(kind, set())
    if not options.keys() & picks:
        options = options | {name: it for name, it in base.options.items() if name in picks}
    return options | fixed


def take_over(dataset: DatasetRow, base: DatasetRow) -> None:
    """Once the base is no longer being parsed."""
    dataset.options = check_base(base, dataset.kind, dataset.options)
    dataset.parse_bytes += _COPIES_IN_MEMORY * base.stored_bytes


def _fixed_options(base: DatasetRow) -> Json:
    """Those that decide what an id or a stored number means."""
    assert base.counts and base.reading
    read_as, directed = base.reading["read_as"], base.counts["directed"]
    if base.kind == "graph":
        return {"directed": directed, "bipartite": read_as.get("bipartite", False)}
    if base.kind == "text":
        return {"directed": directed, **{name: read_as[name] for name in ("window", "min_count")}}
    return {}
