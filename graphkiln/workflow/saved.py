"""A model on its way to and from a folder of results, on a disk or in a bucket."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gpu_core.data.datasets import Dataset
from gpu_core.data.readers.options import ReadOptions
from gpu_core.job.load import load
from gpu_core.results.link_types import RELATION_TYPES
from gpu_core.results.made_file import LISTS
from gpu_core.results.model import Model
from gpu_core.spec.errors import InputError
from graphkiln.client import buckets, folders
from graphkiln.client.body import local_copy
from graphkiln.client.errors import DownloadError
from graphkiln.client.folders import MANIFEST
from graphkiln.workflow.order import check_kind


def holds_results(location: str | Path) -> bool:
    with buckets.reporting(location):
        return folders.job_in(location) is not None


def save_model(
    model: Model,
    out: str | Path,
    lists: Model | None = None,
    joined: folders.Checksums | None = None,
) -> list[str]:
    """Returns the files' names. With `joined`, the model's lists join that job's results."""
    if not buckets.is_url(out):
        Path(out).mkdir(parents=True, exist_ok=True)
    # Files that are staged within the folder need only be renamed.
    within = None if buckets.is_url(out) else out
    with TemporaryDirectory(prefix=".graphkiln-", dir=within) as name, buckets.reporting(out):
        files = {each.name: Path(name, each.name) for each in model.save(Path(name))}
        if lists:
            files[LISTS] = Path(name, LISTS)
            files[LISTS].write_bytes(lists.files.read(LISTS))
        if joined:
            del files[MANIFEST]
        folders.publish(out, files, joined)
    return list(files)


def load_model(
    location: str | Path, known: str | Path | None = None, options: Mapping[str, Any] = {}
) -> Model:
    """`known` is the training file, for a folder without its links. `options` may have a `kind`."""
    with ExitStack() as stack:
        folder = Path(location)
        if buckets.is_url(location):
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="graphkiln-")))
            _fetch(location, folder)
        model = load(folder)
        return load(folder, _read(Path(known), model, dict(options))) if known else model


def _fetch(url: str | Path, folder: Path) -> None:
    with buckets.reporting(url):
        if (checksums := folders.job_in(url)) is None:
            raise InputError(f"{url} has no {MANIFEST}. Give the results of a training job.")
        present = buckets.open_folder(url).has
        for name in (MANIFEST, *filter(present, filter(folders.FILE_NAME.fullmatch, checksums))):
            local_copy(url, name, folder)
            if name != MANIFEST and folders.sha256_of(folder / name) != checksums[name]:
                raise DownloadError(f"{name} in {url} is not the file that its manifest lists.")


def _read(path: Path, model: Model, options: dict[str, Any]) -> Dataset:
    from gpu_core.data.readers.read import read_dataset  # queries start faster without the readers

    usual = "graph" if model.scorer.is_layout else None  # vectors have no links to know
    usual = "triples" if RELATION_TYPES in model.manifest else usual
    kind = check_kind(model.name, options.pop("kind", usual))
    return read_dataset(path, kind, options=ReadOptions.model_validate(options)).dataset
