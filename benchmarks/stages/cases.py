"""The cases: a job, its generated files, and what a user does with its results."""

import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.stages import tables
from gpu_core.data.threads import map_ahead

_FEWEST_IDS = 300


@dataclass(frozen=True)
class File:
    """One input. Its `name` tells its format: CSV, or else a folder of Parquet parts."""

    name: str
    kind: str
    rows: Callable[[], tables.Tables]
    part_rows: int = 0

    def written_to(self, folder: Path) -> Path:
        """Its path. A file that an earlier run has left there is used again."""
        if not (path := folder / self.name).exists():
            shutil.rmtree(unfinished := folder / "unfinished" / self.name, ignore_errors=True)
            unfinished.parent.mkdir(parents=True, exist_ok=True)
            (self._write_csv if path.suffix == ".csv" else self._write_parts)(unfinished)
            unfinished.rename(path)
        return path

    def _write_csv(self, path: Path) -> None:
        def text(table: pa.Table) -> tuple[list[str], pa.Buffer]:
            options = csv.WriteOptions(include_header=False, quoting_style="none")
            csv.write_csv(table, sink := pa.BufferOutputStream(), options)
            return table.column_names, sink.getvalue()

        with path.open("wb") as file:
            for names, lines in map_ahead(text, self.rows()):
                file.writelines([b"" if file.tell() else f"{','.join(names)}\n".encode(), lines])

    def _write_parts(self, folder: Path) -> None:
        parts = (part for table in self.rows() for part in table.to_batches(self.part_rows))
        for number, part in enumerate(parts):
            (own := folder / f"shard={number // 4:03}").mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.table(part), own / f"part-{number:04}.parquet")


@dataclass(frozen=True)
class Case:
    spec: Mapping[str, Any]
    files: Mapping[str, File]
    """The `dataset`, and perhaps its `features` and `labels`."""

    nodes: int
    users: int = 0
    queries: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The arguments of one query, by the name of its command."""

    extras: tuple[str, ...] = ()
    """Which of `download`, `topk`, `embeddings.txt` and `append` follow the job."""

    is_in_bucket: bool = False

    def without(self, steps: Collection[str]) -> "Case":
        """`steps` are among the `extras`, or `queries`."""
        extras = tuple(it for it in self.extras if it not in steps)
        return replace(self, extras=extras, queries={} if "queries" in steps else self.queries)


def cases(scale: float) -> dict[str, Case]:
    """The sizes written here are those at a `scale` of 1."""

    def scaled(count: float) -> int:
        return max(round(count * scale), _FEWEST_IDS)

    nodes, users, rows = scaled(1e6), scaled(2e6), scaled(30e6)
    few_items, few_users, many_nodes = scaled(1e5), scaled(2e5), scaled(4.85e6)
    linked = partial(tables.edges, nodes, scaled(10e6), prefix="n")
    edges, labels = File("edges.csv", "graph", linked), partial(tables.labels, nodes)
    events = File("events.csv", "interactions", partial(tables.events, users, nodes, rows))
    undated = partial(tables.events, users, nodes, rows, dates=None)
    sales = partial(tables.events, few_users, few_items, rows // 10, "%d/%m/%Y %H:%M:%S")
    shop = File("shop.csv", "interactions", sales)
    large = File("large.csv", "graph", partial(tables.edges, many_nodes, scaled(69e6)))
    facts = File("facts.csv", "triples", partial(tables.triples, nodes, 100, scaled(10e6)))
    wide = File("wide.csv", "vectors", partial(tables.features, few_items, 500))
    with_features = {
        "dataset": edges,
        "features": File("features.csv", "vectors", partial(tables.features, nodes, 40, 2)),
        "labels": File("labels.csv", "labels", labels),
    }
    of_users = {"recommend": {"user": "u7"}, "history": {"user": "u7"}}
    of_nodes = {
        "neighbors": {"id": "n7"},
        "predict": {"head": "n7"},
        "score": {"head": "n7", "tail": "n8"},
    }
    only_vectors = {"outputs": ["embeddings.parquet"]}
    quick: dict[str, Any] = {
        "model": "deepwalk",
        "preset": "fast",
        "params": {"precision": "float16"},
    }

    def job(model: str, holdout: float) -> dict[str, Any]:
        return {"model": model, "evaluate": {"holdout": holdout}}

    return {
        "events": Case(job("als", 0.1), {"dataset": events}, nodes, users, of_users, ("topk",)),
        "parts": Case(
            job("als", 0.1),
            {"dataset": File("pairs", "interactions", undated, 2**16)},
            nodes,
            users,
        ),
        "mf": Case(job("mf", 0.1), {"dataset": shop}, few_items, few_users, of_users),
        "two_tower": Case(job("two_tower", 0.1), {"dataset": shop}, few_items, few_users, of_users),
        "features": Case(
            {"model": "sgc"},
            with_features,
            nodes,
            queries={"embed": {"neighbor": "n7"}},
            extras=("embeddings.txt",),
        ),
        "graph": Case(
            job("deepwalk", 0.01),
            {"dataset": edges},
            nodes,
            queries=of_nodes,
            extras=("download", "append"),
        ),
        "hub": Case(
            job("cleora", 0.01),
            {"dataset": File("hub.csv", "graph", partial(linked, hub=0.2))},
            nodes,
            queries=of_nodes,
        ),
        "triples": Case(
            job("complex", 0.001),
            {"dataset": facts},
            nodes,
            queries={"predict": {"head": "n7", "relation": "r0"}},
        ),
        "layout": Case({"model": "largevis"}, {"dataset": wide}, few_items),
        "bucket": Case(
            {"model": "fastrp", **only_vectors}, {"dataset": edges}, nodes, is_in_bucket=True
        ),
        "bucket-parts": Case(
            {"model": "fastrp", **only_vectors},
            {"dataset": File("edges", "graph", linked, 2**16)},
            nodes,
            is_in_bucket=True,
        ),
        "large": Case(quick | only_vectors, {"dataset": large}, many_nodes, extras=("download",)),
    }
