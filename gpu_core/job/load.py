"""`load`: a model from the artifacts that a job has stored."""

import json
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from pkgutil import resolve_name

import pyarrow as pa

from gpu_core.catalog import MODELS, task_of
from gpu_core.data.datasets import Dataset
from gpu_core.results.artifacts import FORMAT_VERSION
from gpu_core.results.files import Share, StoredFiles, mapped
from gpu_core.results.model import MANIFEST, Model
from gpu_core.results.scorer import Scorer
from gpu_core.spec.errors import InputError


def open_model(
    read: Callable[[str], pa.Buffer],
    dataset: Dataset | None = None,
    scratch: Path | None = None,
    present: Collection[str] | None = None,
    share: Share | None = None,
) -> Model:
    """`read` gives an artifact's bytes. `present` are those at hand, unless all are."""
    manifest = json.loads(read(MANIFEST).to_pybytes())
    if (version := manifest["format_version"]) != FORMAT_VERSION:
        raise InputError(f"These results have the format {version}. Use a newer graphkiln.")
    names = [name for name in manifest["checksums"] if present is None or name in present]
    files = StoredFiles(read, names, manifest.get("omitted", ()), scratch, share)
    # The vectors of a later release's model still have neighbours.
    name = manifest["spec"]["model"]
    scorer = resolve_name(task_of(name).scorer) if name in MODELS else Scorer
    return Model(manifest, files, scorer, dataset, scratch)


def load(folder: Path, dataset: Dataset | None = None, scratch: Path | None = None) -> Model:
    """`dataset` is what it was trained on, for a folder that does not hold its links.

    The files are mapped, so the folder may be replaced or removed afterwards.
    """
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} has no {MANIFEST}. Give the results of a training job.")
    try:
        listed = [*json.loads((folder / MANIFEST).read_bytes())["checksums"], MANIFEST]
        paths = [path for path in folder.iterdir() if path.name in listed]
        contents = {path.name: _map(path) for path in paths}
        if not any(name.startswith("embeddings.") for name in contents):
            raise InputError(f"{folder} has no embeddings. Give the results of a training job.")
        model = open_model(contents.__getitem__, dataset, scratch, contents)
        if dataset and not model.matches(dataset):
            raise InputError(
                f"The vectors in {folder} were not trained on this file. Give the same file, "
                "with the same options."
            )
        if len(model.vectors) != len(model.ids):
            raise ValueError("its ids and its vectors differ in number")
    except ValueError as error:
        raise InputError(
            f"A file in {folder} is damaged or cut short ({error}). Download it again."
        ) from error
    return model


def _map(path: Path) -> pa.Buffer:
    """Windows can neither remove nor replace a mapped file, so there it is read."""
    return pa.py_buffer(path.read_bytes()) if sys.platform == "win32" else mapped(path.open("rb"))
