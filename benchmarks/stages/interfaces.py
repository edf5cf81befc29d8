"""One case through Python, the command line or HTTP, as a series of timed stages."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

import graphkiln
from benchmarks.harness.bucket import DELAY_SECONDS, SlowBucket
from benchmarks.harness.timing import timed
from benchmarks.stages.cases import Case
from benchmarks.stages.floors import Floors, bytes_in, reading
from benchmarks.stages.profile import profiled
from gpu_core.tasks.graph_evaluation import MAX_RANKED_PRODUCTS

Result = TypeVar("Result")

_TEXT = "embeddings.txt"
_QUERY_REPEATS = 5
_MOST_RANKED = 200_000  # users or triples, as the evaluations sample them


class Stage(NamedTuple):
    name: str
    seconds: float
    floor: float | None = None
    """Training has none here: `benchmarks.kernels` gives its share of the device's limits."""

    metrics: Mapping[str, float | None] = {}


@dataclass
class Run:
    """A case with its files, and the floors that follow from its sizes."""

    case: Case
    spec: dict[str, Any]
    paths: dict[str, Path]
    out: Path
    floors: Floors
    bucket: SlowBucket
    service: Callable[[], graphkiln.Client]
    is_profiled: bool = False

    def location(self, role: str) -> str:
        path = self.paths[role]
        return self.bucket.url_of(path) if self.case.is_in_bucket else str(path)

    def spec_with(self, given: Mapping[str, str]) -> dict[str, Any]:
        """The spec, with these names for its features and labels."""
        spec: dict[str, Any] = self.spec | {
            role: given[role] for role in given.keys() & {"features"}
        }
        if "labels" in given:
            spec["evaluate"] = {**spec.get("evaluate", {}), "labels": given["labels"]}
        return spec

    def timed(self, action: Callable[[], Result]) -> tuple[Result, float]:
        with profiled() if self.is_profiled else nullcontext():
            return timed(action)

    def to_read(self, *roles: str) -> float:
        """A bucket adds the delays of one listing and one read."""
        delays = 2 * DELAY_SECONDS * self.case.is_in_bucket
        return sum(reading(self.paths[role]).seconds + delays for role in roles)

    def to_load(self) -> float:
        """Each input is copied once, as four bytes a cell, and its ids are matched."""
        cells = sum(reading(path).cells for path in self.paths.values())
        others = (reading(path).rows for role, path in self.paths.items() if role != "dataset")
        return self.floors.copying(4 * cells) + self.floors.matching(sum(others))

    def to_evaluate(self, dim: int) -> float:
        """One pass over the vectors, and the products that rank the held-out rows."""
        case, dataset = self.case, self.case.files["dataset"]
        share = self.spec.get("evaluate", {}).get("holdout") or 0
        held = share * reading(self.paths["dataset"]).rows
        ranked = {
            "interactions": min(held, case.users, _MOST_RANKED),
            "triples": 2 * min(held, _MOST_RANKED),
            "graph": min(held, MAX_RANKED_PRODUCTS / (case.nodes * dim)),
        }.get(dataset.kind, 0)
        one_pass = self.floors.copying(4 * dim * (case.nodes + case.users))
        return one_pass + self.floors.products(round(ranked), case.nodes, dim)

    def to_save(self) -> float:
        """The largest file is hashed, beside the others."""
        return self.floors.hashing(max(map(bytes_in, self.out.iterdir())))

    def to_answer(self, query: str, dim: int) -> float:
        return self.floors.scanning(1 if query in ("history", "score") else self.case.nodes, dim)

    def to_list(self, dim: int) -> float:
        return self.floors.products(self.case.users or self.case.nodes, self.case.nodes, dim)

    def of_job(self, job: graphkiln.Job) -> Iterator[Stage]:
        yield Stage("load", job.timings["load"], self.to_load())
        yield Stage("train", job.timings["train"])
        yield Stage(
            "evaluate", job.timings["evaluate"], self.to_evaluate(job.spec["dim"]), job.metrics
        )

    def of_queries(self, asker: Any, dim: int, *job: str) -> Iterator[Stage]:
        """`asker` is `Embeddings`, or a client with the id of a `job`."""
        for name, given in self.case.queries.items():
            method = getattr(asker, "embed_nodes" if name == "embed" else name)
            if name in ("neighbors", "history"):
                (asked,) = given.values()
            else:
                asked = [
                    {"id": "new", "neighbors": [given["neighbor"]]} if name == "embed" else given
                ]
            times = [timed(lambda: method(*job, asked))[1] for _ in range(1 + _QUERY_REPEATS)]  # noqa: B023
            yield Stage(f"first {name}", times[0], self.to_answer(name, dim))
            yield Stage(name, median(times[1:]), self.to_answer(name, dim))


def python(run: Run) -> Iterator[Stage]:
    """`read` is what `embed` takes beyond its job's own stages."""
    given = {role: run.location(role) for role in run.paths}
    spec, kind = run.spec_with(given), run.case.files["dataset"].kind
    vectors, whole = run.timed(
        lambda: graphkiln.embed(given["dataset"], kind=kind, progress=False, **spec)
    )
    job = vectors.job
    assert job
    yield Stage("read", whole - sum(job.timings.values()), run.to_read(*given))
    yield from run.of_job(job)
    yield Stage("file to vectors", whole)
    yield Stage("save", run.timed(lambda: vectors.save(run.out))[1], run.to_save())
    yield from run.of_queries(vectors, dim := job.spec["dim"])
    if "topk" in run.case.extras:
        yield Stage(
            "topk", run.timed(lambda: vectors.topk(**run.spec["resources"]))[1], run.to_list(dim)
        )


def command_line(run: Run) -> Iterator[Stage]:
    """Each stage is a fresh process. `run` is timed without the training that it reports."""

    def command(*arguments: object) -> tuple[str, float]:
        whole = [sys.executable, "-m", "graphkiln", *map(str, arguments)]
        ended, seconds = timed(lambda: subprocess.run(whole, capture_output=True, text=True))
        if ended.returncode:
            raise SystemExit(ended.stderr)
        return ended.stdout, seconds

    given, start = {role: run.location(role) for role in run.paths}, run.floors.starting
    (spec := run.out.with_suffix(".json")).write_text(json.dumps(run.spec_with(given)))
    kind = run.case.files["dataset"].kind
    said, whole = command("run", given["dataset"], "--kind", kind, "--spec", spec, "--out", run.out)
    dim, training = map(float, re.findall(r"dim (\d+), in ([\d.]+) s", said)[0])
    dim = int(dim)
    floor = start + run.to_read(*given) + run.to_load() + run.to_evaluate(dim) + run.to_save()
    yield Stage("run, but for training", whole - training, floor)
    yield Stage("file to vectors", whole)
    for name, asked in run.case.queries.items():
        flags = [value if flag == "id" else f"--{flag}={value}" for flag, value in asked.items()]
        yield Stage(name, command(name, run.out, *flags)[1], start + run.to_answer(name, dim))
    if _TEXT in run.case.extras:
        floor = start + run.floors.formatting(run.case.nodes * dim)
        yield Stage(_TEXT, command("export", run.out, _TEXT)[1], floor)
    if "topk" in run.case.extras:
        device = run.spec["resources"]["device"]
        _, seconds = command("run", run.out, "--model=topk", "--device", device, "--out", run.out)
        yield Stage("topk", seconds, start + run.to_list(dim))


def http(run: Run) -> Iterator[Stage]:
    """Uploads are timed until they are `ready`, and jobs from their submission to their end."""
    client, floors, datasets, whole = run.service(), run.floors, {}, 0.0

    def ready(location: str | Path, kind: str, **options: Any) -> str:
        dataset = client.wait_for_dataset(client.upload(location, kind, **options).id)
        if dataset.error:
            raise SystemExit(dataset.error.detail)
        return dataset.id

    def finished(spec: dict[str, Any]) -> graphkiln.Job:
        if (job := client.wait_for_job(client.submit(spec).id)).error:
            raise SystemExit(job.error.detail)
        return job

    for role, path in run.paths.items():
        kind = run.case.files[role].kind
        datasets[role], seconds = timed(lambda: ready(run.location(role), kind))  # noqa: B023
        yield Stage(f"upload {role}", seconds, run.to_read(role) + floors.writing(bytes_in(path)))
        whole += seconds
    job, seconds = timed(
        lambda: finished(run.spec_with(datasets) | {"dataset": datasets["dataset"]})
    )
    yield from run.of_job(job)
    size = sum(artifact.size for artifact in client.artifacts(job.id))
    worked = sum(job.timings[stage] for stage in ("load", "train", "evaluate"))
    yield Stage("export", seconds - worked - job.timings["queue"], floors.writing(size))
    yield Stage("job", seconds)
    yield Stage("file to vectors", whole + seconds)
    run.out.mkdir(exist_ok=True)
    if "download" in run.case.extras:
        _, seconds = timed(lambda: client.download(job.id, run.out, ["embeddings.parquet"]))
        yield Stage("download", seconds, run.to_save())
    yield from run.of_queries(client, dim := job.spec["dim"], job.id)
    if _TEXT in run.case.extras:
        _, seconds = timed(lambda: client.download(job.id, run.out, [_TEXT]))
        yield Stage(_TEXT, seconds, floors.formatting(run.case.nodes * dim))
    if "topk" in run.case.extras:
        spec = {"model": "topk", "dataset": job.id, "resources": run.spec["resources"]}
        lists, seconds = timed(lambda: finished(spec))
        yield Stage("topk", seconds, run.to_list(dim))
        client.delete_job(lists.id)
    client.delete_job(job.id)
    if "append" in run.case.extras:
        path, base = run.paths["dataset"], datasets["dataset"]
        with path.open("rb") as file, (few := run.out / path.name).open("wb") as start:
            start.writelines(islice(file, reading(path).rows // 100))
        floor = floors.writing(client.dataset(base).stored_bytes or 0) + reading(few).seconds
        for name, options in {"append 1%": {}, "remove 1%": {"remove": True}}.items():
            _, seconds = timed(lambda: ready(few, "graph", base=base, **options))  # noqa: B023
            yield Stage(name, seconds, floor)


INTERFACES = {"python": python, "cli": command_line, "http": http}
