"""`graphkiln export`: the files that a service makes on request, for a folder of results."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, BadParameter

from gpu_core.results.made_file import LISTS, LISTS_CSV, VECTORS_TEXT
from gpu_core.spec.errors import InputError
from graphkiln.client import buckets, folders
from graphkiln.client.body import local_copy
from graphkiln.workflow.terminal import say


def export(
    folder: Annotated[str, Argument(help="A folder or URL of results.")],
    name: Annotated[str, Argument(help=f"{LISTS_CSV} or {VECTORS_TEXT}.")],
) -> None:
    """Add the lists as CSV, or the vectors as word2vec text, to a folder of results."""
    if name not in (LISTS_CSV, VECTORS_TEXT):
        raise BadParameter(f"name {LISTS_CSV} or {VECTORS_TEXT}", param_hint="NAME")
    if not (buckets.is_url(folder) or Path(folder).is_dir()):
        raise InputError(f"{folder} is no folder. For a job, use `graphkiln jobs download`.")
    with TemporaryDirectory(prefix="graphkiln-") as staging, buckets.reporting(folder):
        with Path(staging, name).open("wb") as file:
            file.writelines(_lists(folder) if name == LISTS_CSV else _vectors(folder))
        folders.publish(folder, {name: Path(staging, name)}, folders.job_in(folder))
    say(f"Wrote {name} to {folder}")


def _lists(folder: str) -> Iterable[bytes]:
    from pyarrow import ArrowInvalid  # commands start faster without Arrow

    from gpu_core.results.lists_csv import csv_sections

    if not buckets.open_folder(folder).has(LISTS):
        command = "graphkiln run FOLDER --model topk --out FOLDER"
        raise InputError(f"{folder} has no {LISTS}. `{command}` adds it.")
    try:
        with TemporaryDirectory(prefix="graphkiln-") as scratch:
            path = local_copy(folder, LISTS, Path(scratch))
            yield from chain.from_iterable(csv_sections(lambda: path.open("rb")))
    except ArrowInvalid:
        raise InputError(f"{LISTS} in {folder} is damaged or cut short. Make it again.") from None


def _vectors(folder: str) -> Iterable[bytes]:
    from gpu_core.results.word2vec import text_sections
    from graphkiln.workflow.saved import load_model

    return chain.from_iterable(text_sections(load_model(folder)))
