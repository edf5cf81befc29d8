"""The steps of a job as the terminal shows them, shared by `run` and the single commands."""

import shlex
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from gpu_core.errors import InputError
from gpu_core.readers.options import DELIMITERS, ReadOptions
from gpu_core.spec import TrainingSpec
from graphkiln.cli.output import complain, progress_bar, say
from graphkiln.client import Client, Dataset, Job, ServiceError, UnreachableError

INTERRUPTED = 130


def check_file_or_dataset(reference: str) -> Path | None:
    """The file that it names, or None if it is the id of a dataset."""
    path = Path(reference)
    if path.is_dir():
        raise InputError(f"{reference} is a folder. Name the file in it that holds the data.")
    if path.exists():
        return path
    if not (reference.startswith("ds_") and reference[3:].isalnum()):
        raise InputError(f"There is no file {reference}. Check the path.")
    return None


def check_spec(spec: dict[str, Any]) -> TrainingSpec:
    """Find mistakes before a long upload."""
    checked = TrainingSpec.model_validate({name: spec[name] for name in spec if name != "dataset"})
    for reference, _ in checked.evaluate.datasets().values():
        check_file_or_dataset(reference)
    return checked


def upload(
    client: Client, path: Path, kind: str, options: ReadOptions, name: str | None = None
) -> Dataset:
    with progress_bar() as bar:
        sending = f"Uploading {path.name}"
        stored = client.upload(
            path, kind, options, name, lambda done, total: bar.show_bytes(sending, done, total)
        )
        reading = f"Reading {path.name}"
        dataset = client.wait_for_dataset(
            stored.id,
            lambda now: bar.show(f"Waiting for {now.waiting_for}" if now.waiting_for else reading),
        )
    if dataset.error:
        raise ServiceError(dataset.error.code, f"{path.name}: {dataset.error.detail}")
    return dataset


def print_dataset(dataset: Dataset) -> None:
    rows = "edges" if dataset.kind == "graph" else dataset.kind
    facts = [f"{dataset.num_nodes:,} nodes", f"{dataset.num_edges:,} {rows}"]
    if dataset.num_relations:
        facts.append(f"{dataset.num_relations:,} relations")
    if dataset.kind == "graph":
        facts.append("directed" if dataset.directed else "undirected")
        facts.append(
            f"total weight {dataset.total_weight:,.12g}" if dataset.weighted else "unweighted"
        )
    say(f"{dataset.name} ({dataset.id}): {', '.join(facts)}")
    read_as = (f"{name} {_spell(value)}" for name, value in (dataset.read_as or {}).items())
    say(f"  read as: {', '.join(read_as)}")
    for warning in dataset.warnings:
        say(f"  warning: {warning}")


def _spell(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{role}={column!r}" for role, column in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return next((name for name, mark in DELIMITERS.items() if mark == value), str(value))


def wait_for_job(client: Client, job_id: str) -> Job:
    """Raises unless it succeeds."""
    with progress_bar() as bar:
        job = client.wait_for_job(job_id, bar.show_job)
    for warning in job.warnings:
        say(f"  warning: {warning}")
    if job.error:
        raise ServiceError(job.error.code, f"{job.id} {job.status}: {job.error.detail}")
    if job.status != "succeeded":
        raise ServiceError(job.status, f"{job.id} was {job.status}.")
    seconds = job.timings.get("train", 0)
    say(f"Trained {job.spec['model']}, dim {job.spec['dim']}, in {seconds:.2f} s on {job.device}")
    for metric, value in job.metrics.items():
        if value is not None:
            say(f"  {metric}: {value:.4f}")
    return job


def download(client: Client, job_id: str, out: Path, names: Sequence[str] = ()) -> None:
    with progress_bar() as bar:
        paths = client.download(
            job_id, out, names, lambda done, total: bar.show_bytes("Downloading", done, total)
        )
    say(f"Saved in {out.resolve()}: {', '.join(path.name for path in paths)}")


@contextmanager
def leaving_job(client: Client, job_id: str) -> Iterator[None]:
    """If the user or the network cuts the wait short, say how to get back to the job."""
    where = f"{job_id} --url {shlex.quote(client.url)}"
    try:
        yield
    except (KeyboardInterrupt, UnreachableError) as error:
        complain(f"{job_id} stays on the service, and runs on if it has not finished.")
        for command in ("watch", "download", "cancel"):
            complain(f"  graphkiln jobs {command} {where}")
        if isinstance(error, UnreachableError):
            raise
        raise typer.Exit(INTERRUPTED) from None


@contextmanager
def private_client() -> Iterator[Client]:
    """A client of a service that lasts as long as the block."""
    from graphkiln.embedded import private_service

    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up
    try:
        with private_service() as url, Client(url) as client:
            yield client
    except KeyboardInterrupt:
        complain("Interrupted. The private service has stopped, and its job is cancelled.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, earlier)
