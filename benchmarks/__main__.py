"""The node models with default settings, through the API and a worker, beside their peers.

python -m benchmarks DATA --device cuda

DATA has the folders blogcatalog, cora and com-dblp that docs/benchmarks.md describes.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks import direct
from benchmarks.graphs import synthetic_file
from benchmarks.harness.calls import Calls, Json
from benchmarks.harness.installation import Graphkiln
from benchmarks.public import BLOGCATALOG, CORA, DBLP, GRAPHVITE_ON_H100, Labelled
from benchmarks.report import Row, report

WORK = [
    (BLOGCATALOG, "deepwalk"),
    (BLOGCATALOG, "node2vec"),
    (BLOGCATALOG, "line"),
    (CORA, "deepwalk"),
    (DBLP, "deepwalk"),
]


def finish(calls: Calls, dataset: str, **spec: object) -> Json:
    job = calls.finished(calls.submit(dataset, **spec))
    if job["status"] != "succeeded":
        raise SystemExit(f"{spec} ended as {job['status']}: {job['error']}")
    return job


def speed(calls: Calls, dataset: str, options: argparse.Namespace, **spec: object) -> Row:
    """Medians of jobs that do not evaluate, each submitted to an idle worker."""
    jobs, waits = [], []
    for _ in range(options.repeats):
        time.sleep(options.pause)
        started = time.perf_counter()
        jobs.append(finish(calls, dataset, resources={"device": options.device}, **spec))
        waits.append(time.perf_counter() - started)
    train = median(job["timings"]["train"] for job in jobs)
    pairs = jobs[0]["spec"]["epochs"] * calls.read(f"/v1/datasets/{dataset}")["num_edges"]
    return {"train s": train, "whole job s": median(waits), "G pairs/s": pairs / train / 1e9}


def quality(
    calls: Calls, dataset: str, options: argparse.Namespace, graph: Labelled, model: str
) -> Row:
    labels = calls.upload(graph.labels(options.data).read_bytes(), kind="labels")
    evaluate = {"labels": labels, "train_share": graph.train_share}
    job = finish(
        calls, dataset, model=model, evaluate=evaluate, resources={"device": options.device}
    )
    if options.keep:
        folder = options.keep / f"{graph.name}-{model}"
        folder.mkdir(parents=True, exist_ok=True)
        answer = calls.get(f"/v1/jobs/{job['id']}/artifacts/embeddings.parquet").raise_for_status()
        (folder / "embeddings.parquet").write_bytes(answer.content)
    return job["metrics"]


def measure(calls: Calls, options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    def row(graph: str, model: str, *figures: Row) -> Row:
        peer = {"GraphVite on an H100": GRAPHVITE_ON_H100.get((graph, model), "")}
        return {"graph": graph, "model": model} | {
            k: v for f in (*figures, peer) for k, v in f.items()
        }

    for graph, model in WORK:
        if graph is not DBLP or options.device == "cuda":
            dataset = calls.upload(graph.edges(options.data).read_bytes())
            scores = quality(calls, dataset, options, graph, model)
            yield row(graph.name, model, speed(calls, dataset, options, model=model), scores)
    if options.device == "cuda":
        dataset = calls.upload(synthetic_file())
        yield row("synthetic", "deepwalk", speed(calls, dataset, options, params={"window": 5}))
    elif find_spec("gensim"):
        from benchmarks.gensim_peer import gensim_seconds

        seconds = gensim_seconds(direct.parse(BLOGCATALOG.edges(options.data), "graph", scratch))
        yield row(BLOGCATALOG.name, "gensim", {"train s": seconds})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--pause", type=float, default=2, help="idle seconds before a timed job")
    parser.add_argument("--json", type=Path, default=Path("benchmarks.json"))
    parser.add_argument("--keep", type=Path, help="a folder for the downloaded vectors")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        service = Graphkiln("serve", Path(folder, "log"), {}, ["--data-dir", folder])
        with service, Calls(service.url) as calls:
            report(measure(calls, options, Path(folder)), options.json)


if __name__ == "__main__":
    main()
