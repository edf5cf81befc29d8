"""`graphkiln run`: from a file to vectors."""

from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Any

from typer import Argument, Option

from gpu_core.catalog import MODELS
from gpu_core.readers.options import ReadOptions
from graphkiln.cli import steps
from graphkiln.cli.flags import Out, Service, SpecFlags, assignments, with_flag_groups
from graphkiln.cli.output import say
from graphkiln.client import Client, ServiceError


@with_flag_groups
def run(
    file: Annotated[str, Argument(help="The graph, or with --url the id of a dataset.")],
    flags: SpecFlags,
    service: Service,
    options: ReadOptions,
    out: Out = Path("embeddings"),
    kind: Annotated[str | None, Option(help="Left out, the kind that the model takes.")] = None,
    eval_option: Annotated[
        list[str] | None,
        Option(metavar="OPTION=VALUE", help="How to read evaluation files, such as header=true."),
    ] = None,
) -> None:
    """Upload a file, train, and download the vectors. Needs no running service."""
    evaluation_options = assignments(eval_option, "--eval-option")
    embed_file(file, flags.values(), out, service, options, kind, evaluation_options)


def embed_file(
    file: str,
    spec: dict[str, Any],
    out: Path,
    service: Service,
    options: ReadOptions,
    kind: str | None = None,
    evaluation_options: dict[str, str] | None = None,
) -> None:
    checked = steps.check_spec(spec)
    kind = kind or MODELS[checked.model].dataset_kinds[0]
    steps.check_file_or_dataset(file)
    own_options = ReadOptions.model_validate(evaluation_options or {})
    _check_writable(out)

    with service.client() if service.url else steps.private_client() as client:
        spec = spec | {"dataset": _dataset_id(client, file, kind, options)}
        for field, (reference, its_kind) in checked.evaluate.datasets().items():
            # A file of the same kind is a split of the same data, so it is read the same way.
            its_options = options if its_kind == kind and not evaluation_options else own_options
            try:
                dataset_id = _dataset_id(client, reference, its_kind, its_options)
            except ServiceError as error:
                hint = " Options for this file are given as --eval-option OPTION=VALUE."
                raise ServiceError(
                    error.code, f"{error}{hint * ('option' in str(error))}"
                ) from None
            spec["evaluate"] = spec["evaluate"] | {field: dataset_id}
        job = client.submit(spec)
        with steps.leaving_job(client, job.id) if service.url else nullcontext():
            say(f"Submitted {job.id}")
            steps.wait_for_job(client, job.id)
            steps.download(client, job.id, out)


def _check_writable(out: Path) -> None:
    """Better found now than after training, when a private service would take the vectors along."""
    nearest = next(folder for folder in (out, *out.resolve().parents) if folder.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(out)) from None


def _dataset_id(client: Client, reference: str, kind: str, options: ReadOptions) -> str:
    if (path := steps.check_file_or_dataset(reference)) is None:
        return reference
    dataset = steps.upload(client, path, kind, options)
    steps.print_dataset(dataset)
    return dataset.id
