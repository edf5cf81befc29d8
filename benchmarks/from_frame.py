"""From a DataFrame in a fresh process to everyone's top ten in memory, beside `implicit`.

python -m benchmarks.from_frame DATA --device cuda

`whole s` includes the imports. Both libraries import lazily, so a second process first imports all
that the first one came to need (`imports s`), and only then does the work (`after imports s`).
"""

import json
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

_K = 10


def with_graphkiln(frame: pd.DataFrame, device: str, settings: dict[str, Any]) -> Any:
    import graphkiln

    model = graphkiln.embed(frame, "als", progress=False, resources={"device": device}, **settings)
    return model.topk(_K, device=device)


def with_implicit(frame: pd.DataFrame, device: str, settings: dict[str, Any]) -> Any:
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    (rows, users), (columns, items) = frame["user"].factorize(), frame["item"].factorize()
    confidences = np.full(len(frame), settings.pop("confidence"), np.float32)
    matrix = csr_matrix((confidences, (rows, columns)))
    with threadpool_limits(1, "blas"):  # as it advises
        model = AlternatingLeastSquares(**settings, use_gpu=device == "cuda")
        model.fit(matrix, show_progress=False)
        best, _ = model.recommend(np.arange(len(users)), matrix, _K)
    return {"id": users.repeat(_K), "target": items[best.ravel()]}


def one_run(library: str, folder: str, device: str, settings: str, *modules: str) -> None:
    """The fresh process, which imports the `modules` first."""
    train, test = (
        pd.read_csv(Path(folder, f"{split}.tsv.gz"), sep="\t", names=["user", "item"])
        for split in ("train", "test")
    )
    before, started = set(sys.modules), time.perf_counter()
    for name in modules:
        with suppress(ImportError):  # some are made by other modules
            import_module(name)
    imported = time.perf_counter()
    run = with_graphkiln if library == "graphkiln" else with_implicit
    lists = run(train, device, json.loads(settings))
    figures: dict[str, Any] = {
        "work": time.perf_counter() - imported,
        "imports": imported - started,
    }
    figures["modules"] = [name for name in list(sys.modules) if name not in before]
    listed = pd.DataFrame({"user": lists["id"], "item": lists["target"]}).astype(int)
    hits = test.merge(listed).groupby("user").size()
    figures["recall"] = (hits / test.groupby("user").size()).fillna(0).mean()
    print(json.dumps(figures))


def measured(*arguments: str) -> dict[str, float]:
    def in_process(*modules: str) -> dict[str, Any]:
        code = "import sys, benchmarks.from_frame as it; it.one_run(*sys.argv[1:])"
        command = [sys.executable, "-c", code, *arguments, *modules]
        return json.loads(subprocess.check_output(command))

    whole = in_process()
    apart = in_process(*whole["modules"])
    seconds = {"whole s": whole["work"], "imports s": apart["imports"]}
    return seconds | {"after imports s": apart["work"], "recall_at_10": whole["recall"]}


def beside_implicit(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    """The libraries take turns. `implicit` gets our default settings, as far as it has them."""
    from benchmarks import direct
    from benchmarks.recommend_peers import implicit_settings
    from gpu_core.data.datasets import load_dataset

    folder = options.data / options.set
    counts = load_dataset(direct.parse(folder / "train.tsv.gz", "interactions", scratch)).counts
    settings = {"graphkiln": {}, "implicit": implicit_settings(counts)}
    if options.epochs:
        settings["graphkiln"]["epochs"], settings["implicit"]["iterations"] = options.epochs
    turns = [
        [measured(it, str(folder), options.device, json.dumps(settings[it])) for it in settings]
        for _ in range(options.turns)
    ]
    for library, runs in zip(settings, zip(*turns, strict=True), strict=True):
        yield {"library": library} | {name: median(run[name] for run in runs) for name in runs[0]}


if __name__ == "__main__":
    from benchmarks.command import Command  # the fresh processes must not import the library

    command = Command(__doc__, [beside_implicit])
    command.add_argument("--set", default="gowalla")
    command.add_argument("--turns", type=int, default=3)
    command.add_argument("--epochs", type=int, nargs=2, help="of graphkiln, and of implicit")
    command.run()
