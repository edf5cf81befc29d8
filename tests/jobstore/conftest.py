"""A real database and scheduler, with simulated hardware and with attempts played by the test."""

from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from sqlalchemy import select

from gpu_core.job.spec import JobSpec
from gpu_core.spec.counts import Counts
from jobstore.access import Owner
from jobstore.admission.scheduler import Scheduler
from jobstore.database.connection import now
from jobstore.database.tables import DatasetRow, LeaseRow, WorkerRow, find_work
from jobstore.store import Store
from jobstore.work import datasets, leases
from jobstore.work.claims import claim_work
from jobstore.work.leases import Ending
from jobstore.work.submission import submit
from tests.service.support import GIB, simulate_driver
from worker.hardware import survey

TRAINED = Ending("succeeded", {"artifacts": [], "samples": 1, "warnings": []})


class Bench:
    def __init__(self, store, monkeypatch):
        self.store = store
        self.host = SimpleNamespace(total=200 * GIB, available=200 * GIB)
        self._monkeypatch = monkeypatch
        self.hardware, self.schedulers = {}, {}
        monkeypatch.setattr(psutil, "virtual_memory", lambda: self.host)
        monkeypatch.setattr(survey, "find_container", lambda: None)
        monkeypatch.setattr(survey.Hardware, "_warm_up", lambda self, device: "a simulated card")
        self.plug_in()

    def plug_in(self, *gibs):
        """Cards that each offer so many GiB."""
        sizes = (int(gib * GIB) + survey.CARD_MARGIN_BYTES for gib in gibs)
        return simulate_driver(self._monkeypatch, *sizes)

    def add_worker(self, name="a", **changes):
        changes = {"devices": "auto", "jobs_per_device": 100, **changes}
        settings = self.store.settings.model_copy(update=changes)
        hardware = self.hardware[name] = survey.Hardware(settings, name)
        self.schedulers[name] = Scheduler(hardware.machine, hardware.free_memory, settings)
        with self.store.database.write() as session:
            place = {"hostname": "host", "pid": 1, "pid_namespace": "elsewhere"}
            times = {"started_at": now(session), "expires_at": now(session) + 3600}
            session.add(WorkerRow(id=name, machine=hardware.machine.model_dump(), **place, **times))

    def upload(self, parse_bytes=GIB, kind="graph"):
        size = {"upload_bytes": 1, "parse_bytes": parse_bytes}
        row = DatasetRow(id=DatasetRow.new_id(), kind=kind, name="edges", options={}, **size)
        datasets.accept(self.store, Owner(), row)
        return row.id

    def graph(self, nodes):
        dataset = self.upload()
        counts = Counts(nodes=nodes, edges=nodes).model_dump()
        self.change(dataset, status="ready", counts=counts, result_folder=f"datasets/{dataset}/1")
        return dataset

    def submit(self, gib=1, key=None, dataset=None, **spec):
        """A job that reserves a little under `gib` GiB of a card, when it is not partitioned."""
        dataset = dataset or self.graph(int((gib - 0.95) * GIB / 1100))
        spec = JobSpec.model_validate({"dataset": dataset, "model": "deepwalk", "dim": 128, **spec})
        return submit(self.store, Owner(), spec, key).id

    def claim(self, worker="a"):
        claims = claim_work(self.store, self.schedulers[worker], worker)
        return [claim.lease.work_id for claim in claims]

    def end(self, work_id, ending=TRAINED, member=0):
        with self.store.database.write() as session:
            lease = session.get(LeaseRow, (work_id, member))
            leases.end(session, lease, ending, self.store.settings)

    def change(self, work_id, table=None, **values):
        with self.store.database.write() as session:
            key = (work_id, 0) if table is LeaseRow else work_id
            row = session.get(table, key) if table else find_work(session, work_id)
            for name, value in values.items():
                setattr(row, name, value)

    def row(self, work_id):
        with self.store.database.read() as session:
            return find_work(session, work_id)

    def all(self, table):
        with self.store.database.read() as session:
            return session.scalars(select(table)).all()


@pytest.fixture
def make_bench(stack, settings, monkeypatch):
    def make(**changes):
        store = stack.enter_context(closing(Store(settings.model_copy(update=changes))))
        store.database.migrate()
        return Bench(store, monkeypatch)

    return make


@pytest.fixture
def bench(make_bench):
    return make_bench()


@pytest.fixture(params=["sqlite", "postgresql"])
def bench_on_each_database(request, make_bench):
    if request.param == "sqlite":
        return make_bench()
    return make_bench(database_url=request.getfixturevalue("postgres").create_database())
