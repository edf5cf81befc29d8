"""Several workers run the same solver as several devices, and so give the same bytes."""

import json
import shutil
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from gpu_core.engine import checkpoint, training
from gpu_core.engine.observer import Observer, Suspended
from gpu_core.engine.tables import HostTable
from gpu_core.engine.team.team import ALONE
from gpu_core.job.allocation import Allocation
from gpu_core.job.fit import Attempt, fit, follow
from gpu_core.job.inputs import Inputs
from gpu_core.job.plan import plan
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.buffers import Column
from tests.gpu_core.engine.team.threads import on_workers
from tests.gpu_core.graphs import communities, community_labels
from tests.gpu_core.recorder import Recorder
from tests.gpu_core.tasks.knowledge.triples import contradicting, towns
from tests.gpu_core.tasks.recommend.tastes import tastes
from tests.gpu_core.tasks.recommend.test_time import fashions

GRAPH, TRIPLES = Inputs(communities(149)), Inputs(towns())
WALKS = {"model": "deepwalk", "epochs": 60}
VALIDATED = Inputs(towns(), valid=contradicting(towns()))
TIMED = Inputs(fashions())
TRAFFIC = {"sent_bytes", "sent_bytes_per_sweep", "waiting_seconds"}


def run(inputs, fields, resources, observers=None, attempt=None):
    """The leader's model."""
    fields = {"dim": 12, "epochs": 2, "deterministic": True, **fields}
    spec = inputs.named_in(TrainingSpec(**fields, resources=resources))
    planned = plan(spec, inputs.counts(spec.model), "cpu")

    def work(team):
        allocation = Allocation(planned, ["cpu"] * spec.resources.devices, team)
        observer = observers[team.rank] if observers else Observer()
        return (fit if team.leads else follow)(
            spec, inputs, allocation, observer, attempt or Attempt()
        )

    model = work(ALONE) if planned.workers == 1 else on_workers(planned.workers, work)[0]
    if spec.epochs:  # otherwise the triples are not placed
        assert model.outcome.peak_device_bytes == planned.device_bytes
    return model


def results(model):
    files = {name: zlib.crc32(model.files.read(name)) for name in model.files.writers()}
    return files | {name: value for name, value in model.metrics.items() if name not in TRAFFIC}


def suspended(folder, steps, inputs, fields, resources):
    """A checkpoint that the last worker asked for, with its parts put together."""
    observers = [Recorder() for _ in range(resources.get("workers", 1) - 1)] + [Recorder(steps)]
    with pytest.raises(Suspended):
        run(inputs, fields, resources, observers, Attempt(checkpoints=folder))
    whole = Path(tempfile.mkdtemp(dir=folder))
    for observer in observers:
        shutil.copytree(observer.checkpoints[0][0], whole, dirs_exist_ok=True)
    return whole


@pytest.mark.parametrize(
    ("inputs", "fields", "count", "resources"),
    [
        (Inputs(GRAPH.dataset, labels=community_labels(149)), WALKS, 2, {}),
        (GRAPH, WALKS | {"evaluate": {"holdout": 0.1}}, 3, {"partitions": 7}),
        (GRAPH, {"model": "line", "epochs": 60, "params": {"order": 1}}, 2, {}),
        (TRIPLES, {"model": "complex", "evaluate": {"holdout": 0.1}}, 2, {"compress": True}),
        (VALIDATED, {"model": "complex", "evaluate": {"patience": 2}}, 3, {"partitions": 4}),
        (Inputs(tastes()), {"model": "mf", "evaluate": {"holdout": 0.2}}, 2, {}),
        (TIMED, {"model": "mf", "epochs": 4, "evaluate": {"after": "5d"}}, 2, {}),
    ],
    ids=["labels", "refit", "shared", "compressed", "stopping", "mf", "timed"],
)
def test_workers_give_what_as_many_devices_give(monkeypatch, inputs, fields, count, resources):
    monkeypatch.setattr(training, "_REPORT_SECONDS", 0)  # warnings follow from the reports
    on_team = run(inputs, fields, {"workers": count, **resources})
    on_devices = run(inputs, fields, {"devices": count, **resources})
    assert results(on_team) == results(on_devices)
    assert on_team.outcome.samples == on_devices.outcome.samples
    assert on_team.outcome.warnings == on_devices.outcome.warnings
    assert on_team.metrics["sent_bytes_per_sweep"] > 0


@pytest.mark.parametrize("epochs", [0, 1])
def test_a_warm_start_reaches_every_share(epochs):
    inputs = Inputs(towns(13), init_from=run(TRIPLES, {"model": "complex"}, {}))
    fields = {"model": "complex", "epochs": epochs, "init_from": {"job": "earlier"}}
    on_team, on_devices = (run(inputs, fields, {name: 2}) for name in ("workers", "devices"))
    assert results(on_team) == results(on_devices)


def test_a_tail_goes_straight_to_the_next_worker():
    model = run(GRAPH, WALKS | {"dim": 1024, "optimizer": {"name": "sgd"}}, {"workers": 4})
    table = 4 * 1024 * 4 * 40  # four partitions of 40 rows
    assert 3.5 * table < model.metrics["sent_bytes_per_sweep"] < 4.5 * table


@pytest.mark.parametrize(
    ("inputs", "fields", "steps"),
    [
        (VALIDATED, {"model": "complex", "evaluate": {"patience": 20}}, 11),
        (GRAPH, WALKS | {"evaluate": {"holdout": 0.1}}, 42),
        (TIMED, {"model": "mf", "epochs": 4}, 60),
    ],
    ids=["stopping", "refit", "timed"],
)
def test_a_checkpoint_in_parts_holds_everything(tmp_path, inputs, fields, steps):
    folder = suspended(tmp_path, steps, inputs, fields, {"workers": 2})
    assert checkpoint.is_intact(folder)
    assert checkpoint.lists(folder, "holdout.json") == (inputs is GRAPH)
    whole = run(inputs, fields, {"devices": 2})
    for name in ("workers", "devices"):
        resumed = run(inputs, fields, {name: 2}, attempt=Attempt(resume_from=[folder]))
        assert results(resumed) == results(whole)
        assert 0 < resumed.outcome.samples < whole.outcome.samples


def test_all_workers_skip_a_checkpoint_if_one_part_is_damaged(tmp_path):
    older, newer = (suspended(tmp_path, steps, GRAPH, WALKS, {"workers": 2}) for steps in (3, 9))
    path = newer / "part-1/context.values.f32"
    path.write_bytes(path.read_bytes()[::-1])
    assert not checkpoint.is_intact(newer)
    observers = [Recorder(), Recorder()]
    run(GRAPH, WALKS, {"workers": 2}, observers, Attempt(resume_from=[newer, older]))
    fraction = json.loads((older / "checkpoint.json").read_text())["fraction"]
    assert [each.reports[0].fraction for each in observers] == [fraction] * 2


@pytest.mark.parametrize(("writers", "readers"), [(1, 3), (3, 1), (3, 2), (2, 4)])
def test_a_checkpoint_resumes_on_any_number_of_workers(tmp_path, monkeypatch, writers, readers):
    monkeypatch.setattr(checkpoint, "CHUNK_BYTES", 100)
    values = np.random.default_rng(0).random((53, 8), np.float32)

    def tables(team, content):
        homes = np.random.default_rng(team.size).integers(team.size, size=len(values))
        nodes = np.flatnonzero(homes == team.rank).astype(np.int32)
        own, backwards = content[nodes[::-1]], np.arange(len(nodes))[::-1]
        share = nodes if team.size > 1 else None
        whole = content[:5].copy()
        return {
            "shared": HostTable(own, len(own), 8, backwards, {Column("values"): own}, share),
            "global": HostTable(whole, 5, 8, None, {Column("values"): whole}),
        }

    def write(team):
        return checkpoint.save(tmp_path, tables(team, values), 0.25, team)

    def read(team):
        found = tables(team, np.zeros_like(values))
        assert checkpoint.restore([tmp_path / "whole"], found, team) == 0.25
        for name, table in tables(team, values).items():
            np.testing.assert_array_equal(found[name].values, table.values)

    for folder in on_workers(writers, write):
        shutil.copytree(folder, tmp_path / "whole", dirs_exist_ok=True)
    on_workers(readers, read)
