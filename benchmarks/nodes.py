"""The node models with default settings, through the API and a worker, beside their peers.

python -m benchmarks.nodes DATA --device cuda

DATA has the folders that docs/benchmarks.md describes.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks import direct
from benchmarks.graphs import synthetic_file
from benchmarks.harness.calls import Calls, Json
from benchmarks.harness.installation import Graphkiln
from benchmarks.harness.timing import timed
from benchmarks.public import BLOGCATALOG, CORA, DBLP, GRAPHVITE_ON_H100, PPI, WIKIPEDIA, Labelled
from benchmarks.report import Row, report

WORK = [
    (BLOGCATALOG, "deepwalk"),
    (BLOGCATALOG, "node2vec"),
    (BLOGCATALOG, "line"),
    (CORA, "deepwalk"),
    (PPI, "deepwalk"),
    (WIKIPEDIA, "deepwalk"),
    (DBLP, "deepwalk"),
]
STAGES = ("queue", "load", "train", "evaluate", "export")
POLL_SECONDS = 0.02


def finish(calls: Calls, dataset: str, options: argparse.Namespace, **spec: object) -> Json:
    job_id = calls.submit(dataset, resources={"device": options.device}, **spec)
    while (job := (calls.job if options.poll else calls.finished)(job_id))["finished_at"] is None:
        time.sleep(POLL_SECONDS)
    if job["status"] != "succeeded":
        raise SystemExit(f"{spec} ended as {job['status']}: {job['error']}")
    return job


def speed(calls: Calls, dataset: str, options: argparse.Namespace, **spec: object) -> Row:
    """Medians of jobs that do not evaluate, each submitted to an idle worker.

    `other` is the rest of the time that the service records: syncing the files, and starting a
    process if no standby was ready. `answer` is what the client waits beyond that.
    """
    runs = []
    for _ in range(options.repeats):
        job, whole = timed(lambda: finish(calls, dataset, options, **spec), options.pause)
        created, ended = (datetime.fromisoformat(job[f"{at}_at"]) for at in ("created", "finished"))
        inside, stages = (ended - created).total_seconds(), job["timings"]
        rest = {"other": inside - sum(stages.values()), "answer": whole - inside}
        runs.append({"whole job": whole, **{name: stages[name] for name in STAGES}, **rest})
        calls.delete(f"/v1/jobs/{job['id']}").raise_for_status()
    seconds = {f"{name} s": median(run[name] for run in runs) for name in runs[0]}
    pairs = job["spec"]["epochs"] * calls.read(f"/v1/datasets/{dataset}")["num_edges"]
    return {**seconds, "G pairs/s": pairs / seconds["train s"] / 1e9}


def quality(
    calls: Calls, dataset: str, options: argparse.Namespace, graph: Labelled, model: str
) -> Row:
    labels = calls.upload(graph.labels(options.data).read_bytes(), kind="labels")
    spec = {"model": model, "evaluate": {"labels": labels, "train_share": graph.train_share}}
    job, whole = timed(lambda: finish(calls, dataset, options, **spec), options.pause)
    target = Path(os.devnull)
    if options.keep:
        target = options.keep / f"{graph.name}-{model}" / "embeddings.parquet"
        target.parent.mkdir(parents=True, exist_ok=True)
    _, fetching = timed(lambda: download(calls, job["id"], target))
    return {**job["metrics"], "with labels s": whole, "download s": fetching}


def download(calls: Calls, job_id: str, target: Path) -> None:
    path = f"/v1/jobs/{job_id}/artifacts/embeddings.parquet"
    with calls.stream("GET", path) as answer, target.open("wb") as file:
        file.writelines(answer.raise_for_status().iter_raw())


def measure(calls: Calls, options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    def row(graph: str, model: str, *figures: Row) -> Row:
        peer = {"GraphVite on an H100": GRAPHVITE_ON_H100.get((graph, model), "")}
        return {"graph": graph, "model": model} | {
            k: v for f in (*figures, peer) for k, v in f.items()
        }

    for graph, model in WORK[: 1 if options.first else None]:
        if graph is not DBLP or options.device == "cuda":
            content = graph.edges(options.data).read_bytes()
            dataset, upload = timed(partial(calls.upload, content), options.pause)
            scores = {**quality(calls, dataset, options, graph, model), "upload s": upload}
            yield row(graph.name, model, speed(calls, dataset, options, model=model), scores)
    if options.first:
        return
    if options.device == "cuda":
        dataset = calls.upload(synthetic_file())
        yield row("synthetic", "deepwalk", speed(calls, dataset, options, params={"window": 5}))
    elif find_spec("gensim"):
        yield from beside_gensim(calls, options, scratch)


def beside_gensim(calls: Calls, options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """The two take turns, so that they meet the same machine."""
    from benchmarks.gensim_peer import gensim_seconds

    file = BLOGCATALOG.edges(options.data)
    dataset, folder = calls.upload(file.read_bytes()), direct.parse(file, "graph", scratch)
    turns = [
        (gensim_seconds(folder), finish(calls, dataset, options)["timings"]["train"])
        for _ in range(options.repeats)
    ]
    for name, seconds in zip(("gensim", "beside it"), zip(*turns, strict=True), strict=True):
        yield {"graph": BLOGCATALOG.name, "model": name, "train s": median(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cpu")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--pause", type=float, default=3, help="idle seconds before a timed job")
    parser.add_argument("--first", action="store_true", help="only DeepWalk on BlogCatalog")
    parser.add_argument("--poll", action="store_true", help="poll for the end, without `wait`")
    parser.add_argument("--json", type=Path, default=Path("benchmarks.json"))
    parser.add_argument("--keep", type=Path, help="a folder for the downloaded vectors")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        service = Graphkiln("serve", Path(folder, "log"), {}, ["--data-dir", folder])
        with service, Calls(service.url) as calls:
            report(measure(calls, options, Path(folder)), options.json)


if __name__ == "__main__":
    main()
