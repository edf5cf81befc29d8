"""Jobs whose other inputs outweigh their dataset stay within the host memory that they reserve.

Every task in the catalog meets each of these inputs that it accepts.
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from benchmarks import direct
from benchmarks.graphs import numbered_ids, skewed_graph, skewed_interactions, skewed_triples
from gpu_core.catalog import TASKS
from gpu_core.data.datasets import Labels, Vectors, save_dataset
from gpu_core.engine.tables import HostTable
from gpu_core.job.plan import resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.results.artifacts import Export, Saving, writers_of
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import SpecError
from gpu_core.tasks.knowledge import evaluate as evaluation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

NODES, LONG_IDS = 200, 24_000
STRAINS = {
    "many labels": {"dim": 4096, "evaluate": {"labels": "given", "train_share": 0.02}},
    "a large test set": {"dim": 8, "evaluate": {"test": "given"}},
    "a warm start from long ids": {"dim": 8, "init_from": {"job": "given", "drop_missing": True}},
    "a job with long ids as the dataset": {},
    "more features than nodes": {"features": "given", "epochs": None},
}


def cases():
    choose = random.Random(0).choice
    for task in TASKS:
        for strain, fields in STRAINS.items():
            if "features" in fields and not task.takes_features:
                continue
            fields = {"model": choose(list(task.models)), "epochs": 0.5, **fields}
            try:
                resolve(
                    TrainingSpec(**fields),
                    Counts(nodes=NODES, edges=NODES, relations=2, users=NODES),
                )
            except SpecError:
                continue
            if "dataset" not in strain or "vectors" in task.dataset_kinds:
                yield pytest.param(task, strain, fields, id=f"{fields['model']}, {strain}")


def linked(kind, nodes, edges):
    if kind == "interactions":
        return skewed_interactions(nodes, nodes, edges)
    return skewed_triples(nodes, 2, edges) if kind == "triples" else skewed_graph(nodes, edges)


def earlier_job(folder, model):
    """Its first ids are the datasets' own."""
    long = pc.utf8_rpad(numbered_ids(LONG_IDS)[NODES:], 8192, "x")
    vectors = HostTable.of(np.random.default_rng(0).random((LONG_IDS, 8), np.float32))
    exports = [
        Export(stem, pa.concat_arrays([numbered_ids(NODES), long]), {"vector": vectors})
        for stem in ("embeddings", "context", "users", "inputs")
    ]
    pair = HostTable.of(np.ones((2, 8), np.float32))
    exports.append(Export("relations", numbered_ids(2), {"vector": pair, "inverse_vector": pair}))
    counts = Counts(nodes=NODES, edges=NODES, relations=2, users=NODES)
    spec = resolve(TrainingSpec(model=model, dim=8), counts).model_dump(mode="json")
    Saving(folder).finish(writers_of(exports), {"spec": spec, "untrained": []})
    return folder


def inputs_for(folder, task, strain, model):
    """The arguments of `direct.run`."""
    kind, inputs = task.dataset_kinds[0], {"dataset": folder / "dataset"}
    save_dataset(linked(kind, NODES, 5 * NODES), inputs["dataset"])
    if strain == "more features than nodes":
        values = np.random.default_rng(0).random((100_000, 128), np.float32)
        save_dataset(Vectors(numbered_ids(len(values)), values), folder / "other")
        return inputs | {"features": folder / "other"}
    if strain == "many labels":
        pairs = np.stack([np.arange(14_000) // 70, np.arange(14_000)], axis=1).astype(np.int32)
        save_dataset(Labels(numbered_ids(NODES), numbered_ids(14_000), pairs), folder / "other")
        return inputs | {"evaluation": {"labels": folder / "other"}}
    if strain == "a large test set":
        nodes = 3000
        save_dataset(linked(kind, nodes, 5 * nodes), inputs["dataset"])
        save_dataset(linked(kind, nodes, 5_000_000), folder / "other")
        return inputs | {"evaluation": {"test": folder / "other"}}
    if "warm" in strain:
        return inputs | {"init_from": earlier_job(folder / "job", model)}
    return {"dataset": earlier_job(folder / "job", "deepwalk")}


def reserved_and_used(kind, fields, inputs):
    evaluation.MAX_RANKED_TRIPLES = 2000  # which saves time, but not the memory for the whole set
    plan, outcome = direct.run(kind=kind, fields=fields, **inputs)
    assert not any("failed" in warning for warning in outcome.warnings)
    # A CPU's `overhead_bytes` are reserved too, but would hide a wrong plan at these small sizes.
    return plan.host_bytes + (plan.device_bytes if kind == "cpu" else 0), direct.peak_host_bytes()


@pytest.mark.parametrize(("task", "strain", "fields"), list(cases()))
def test_the_peak_stays_within_the_reservation(tmp_path, device_name, task, strain, fields):
    inputs = inputs_for(tmp_path, task, strain, fields["model"])
    # As a worker starts its attempts.
    context = get_context("forkserver" if device_name == "cpu" else "spawn")
    context.set_forkserver_preload(["worker.attempt.libraries", __name__])
    with ProcessPoolExecutor(1, context) as process:
        job = process.submit(reserved_and_used, device_name.partition(":")[0], fields, inputs)
        reserved, used = job.result()
    assert reserved / 5 < used <= reserved
