"""`"tune": {}` against the defaults, through the API and a worker.

python -m benchmarks.tuning nodes DATA --device cuda [--only ppi ...]
python -m benchmarks.tuning knowledge DATA --device cuda

A node model's job gets two fifths of the labels, and is scored on the others.
"""

import argparse
import gzip
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from benchmarks import direct
from benchmarks.command import Command
from benchmarks.harness.calls import Calls, Json
from benchmarks.harness.installation import Graphkiln
from benchmarks.public import SMALL, Labelled
from benchmarks.report import Row
from gpu_core.data.datasets import Labels, load_dataset
from gpu_core.engine.tables import HostTable
from gpu_core.tasks.graph_evaluation.classification import classify

GIVEN_SHARE, TUNED_ON_SHARE, SCORER_SHARE = 0.4, 0.8, 0.33


@contextmanager
def service(scratch: Path) -> Iterator[Calls]:
    program = Graphkiln("serve", scratch / "log", {}, ["--data-dir", str(scratch / "data")])
    with program, Calls(program.url) as calls:
        yield calls


def finish(
    calls: Calls, dataset: str, options: argparse.Namespace, **spec: Any
) -> tuple[Json, float]:
    started = time.perf_counter()
    job_id = calls.submit(dataset, resources={"device": options.device}, **spec)
    while not (job := calls.finished(job_id))["finished_at"]:
        pass
    if job["status"] != "succeeded":
        raise SystemExit(f"{spec} ended as {job['status']}: {job['error']}")
    return job, time.perf_counter() - started


def divide_labels(file: Path, seed: int) -> tuple[bytes, bytes]:
    """The lines of the nodes that the job is given, and of the others."""
    lines = np.array(gzip.decompress(file.read_bytes()).splitlines(keepends=True))
    names, node = np.unique([line.split(b"\t")[0] for line in lines], return_inverse=True)
    given = np.random.default_rng(seed).permutation(len(names))[node] < GIVEN_SHARE * len(names)
    return b"".join(lines[given]), b"".join(lines[~given])


def compare(
    calls: Calls,
    dataset: str,
    options: argparse.Namespace,
    graph: Labelled,
    seed: int,
    folder: Path,
) -> dict[str, float]:
    given, others = divide_labels(graph.labels(options.data), seed)
    folder.mkdir(parents=True)
    (folder / "others.tsv.gz").write_bytes(gzip.compress(others))
    labels = load_dataset(direct.parse(folder / "others.tsv.gz", "labels", folder))
    assert isinstance(labels, Labels)

    def micro_f1(name: str, job: Json) -> float:
        content = calls.get(f"/v1/jobs/{job['id']}/artifacts/embeddings.parquet").content
        (folder / name).mkdir()
        (folder / name / "embeddings.parquet").write_bytes(content)
        table = pq.read_table(io.BytesIO(content))
        vectors = HostTable.of(np.stack(table["vector"].to_numpy()))
        ids = table["id"].combine_chunks().cast(labels.ids.type)
        return classify(vectors, ids, labels, SCORER_SHARE, False, print)["micro_f1"]

    evaluate = {"labels": calls.upload(given, kind="labels"), "train_share": TUNED_ON_SHARE}
    tuned, seconds = finish(calls, dataset, options, seed=seed, evaluate=evaluate, tune={})
    again = {name: tuned["best_spec"][name] for name in ("seed", "epochs", "params", "optimizer")}
    return {
        "defaults": micro_f1("defaults", finish(calls, dataset, options, seed=seed)[0]),
        "tuned": micro_f1("tuned", tuned),
        "best_spec again": micro_f1("again", finish(calls, dataset, options, **again)[0]),
        "whole job s": seconds,
        "changed": tuned["metrics"]["tune_score"] != tuned["metrics"]["tune_default_score"],
    }


def nodes(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    with service(scratch) as calls:
        for graph in SMALL:
            if options.only and graph.name not in options.only:
                continue
            dataset = calls.upload(graph.edges(options.data).read_bytes())
            finish(calls, dataset, options)  # which compiles the kernels
            runs = [
                compare(
                    calls,
                    dataset,
                    options,
                    graph,
                    seed,
                    (options.keep or scratch) / f"{graph.name}-{seed}",
                )
                for seed in range(1, options.repeats + 1)
            ]
            yield {
                "graph": graph.name,
                **{name: mean(float(run[name]) for run in runs) for name in runs[0]},
                "least tuned": min(run["tuned"] for run in runs),
                "least gain": min(run["tuned"] - run["defaults"] for run in runs),
            }


def knowledge(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    with service(scratch) as calls:
        for name in options.only or ["fb15k-237" if options.device == "cuda" else "umls"]:
            train, valid, test = (
                calls.upload((options.data / name / f"{split}.tsv.gz").read_bytes(), kind="triples")
                for split in ("train", "valid", "test")
            )
            spec = {"model": "complex", "evaluate": {"valid": valid, "test": test}, "tune": {}}
            job, seconds = finish(calls, train, options, **spec)
            content = calls.get(f"/v1/jobs/{job['id']}/artifacts/trials.parquet").content
            trials = pq.read_table(io.BytesIO(content)).to_pylist()
            (chosen,) = [trial for trial in trials if trial["chosen"]]
            yield {
                "data": name,
                "whole job s": seconds,
                "mrr": job["metrics"]["mrr"],
                "stopped early": sum(trial["outcome"] == "stopped" for trial in trials),
                **{path: chosen[path] for path in job["spec"]["tune"]["space"]},
            }


def main() -> None:
    command = Command(__doc__, [nodes, knowledge])
    command.add_argument("--only", nargs="+", help="names of data sets")
    command.add_argument("--repeats", type=int, default=3, help="seeds, for `nodes`")
    command.run()


if __name__ == "__main__":
    main()
