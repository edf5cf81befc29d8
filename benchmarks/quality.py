"""Quality and training time on the public data sets, which docs/benchmarks.md describes.

python -m benchmarks.quality DATA blogcatalog/deepwalk gowalla/als --device cuda --seeds 5
python -m benchmarks.quality DATA fb15k-237/complex.yaml      the spec fb15k-237-complex.yaml
python -m benchmarks.quality DATA ppi/deepwalk --set evaluate.holdout=0.1 --set deterministic=true
python -m benchmarks.quality DATA blogcatalog/deepwalk blogcatalog/gensim        beside a peer
"""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

import pandas as pd
import yaml
from sklearn.metrics import roc_auc_score

import graphkiln
from benchmarks.command import Command, changed
from benchmarks.peers import PEERS
from benchmarks.public import PublicSet
from benchmarks.report import Row
from gpu_core.catalog import task_of

_SPECS = Path(__file__).with_name("specs")
_SHOWN_METRICS = (
    *("micro_f1", "macro_f1", "mrr", "baseline_mrr", "auc"),
    *("recall_at_20", "ndcg_at_20", "ndcg_at_10", "baseline_recall_at_20", "baseline_ndcg_at_10"),
)


def one_job(data: PublicSet, spec: dict[str, Any], keep: Path | None) -> dict[str, float]:
    """`job s` has all stages from the loaded data to the metrics."""
    vectors = graphkiln.embed(data.source, kind=data.kind, out=keep, progress=False, **spec)
    timings, metrics = vectors.job.timings, vectors.metrics
    figures = {"train s": timings["train"], "job s": sum(timings.values())}
    figures |= {name: value for name in _SHOWN_METRICS if (value := metrics.get(name)) is not None}
    if data.kind == "vectors":
        figures |= data.layout_scores(vectors.to_numpy())
    if test := spec["evaluate"].get("test_labels"):
        truth = pd.read_csv(test, sep="\t", names=["id", "true"], dtype=str)
        found = truth.merge(vectors.predictions().to_pandas())
        if found.true.nunique() == 2:
            chances = found.probability.where(found.label == "1", 1 - found.probability)
            figures["label auc"] = roc_auc_score(found.true, chances)
    return figures


def spec_of(data: PublicSet, name: str, options: Namespace) -> dict[str, Any]:
    """`name` is a model's, or the end of a file's in `specs`."""
    spec: dict[str, Any] = {"model": name}
    if name.endswith(".yaml"):
        spec = yaml.safe_load((_SPECS / f"{data.folder.name}-{name}").read_text())
    spec["evaluate"] = data.evaluation | spec.get("evaluate", {})
    if task_of(spec["model"]).takes_features:
        spec["features"] = data.features
    return changed(spec, [f"resources.device={options.device}", *options.set])


def quality(options: Namespace, _: Path) -> Iterator[Row]:
    """Times are medians over the seeds, and scores are means."""
    for run in options.runs:
        folder, name = run.split("/")
        data, seeds = PublicSet(options.data / folder), range(1, options.seeds + 1)
        if name in PEERS:
            results = [PEERS[name](data, options.device, seed) for seed in seeds]
        else:
            spec = spec_of(data, name, options)
            keep = options.keep and options.keep / f"{folder}-{name}"
            results = [one_job(data, spec | {"seed": it}, keep and keep / str(it)) for it in seeds]
        yield {"run": run} | {
            key: (median if key.endswith(" s") else mean)(float(it[key]) for it in results)
            for key in results[0]
        }


if __name__ == "__main__":
    command = Command(__doc__, [quality])
    command.add_argument("runs", nargs="+", metavar="SET/MODEL", help=f"peers: {' '.join(PEERS)}")
    command.add_argument("--seeds", type=int, default=1)
    command.add_argument("--set", action="append", default=[], metavar="FIELD=VALUE")
    command.run()
