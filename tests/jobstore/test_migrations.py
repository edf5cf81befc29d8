from contextlib import closing
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from gpu_core.data.datasets import load_dataset, save_dataset
from gpu_core.spec.counts import Counts
from jobstore.database.tables import Base
from jobstore.errors import UnusableDatabaseError
from jobstore.settings import Settings
from jobstore.store import Store
from tests.gpu_core.tasks.recommend.tastes import interactions_of


def test_migrations_build_the_declared_tables_and_can_be_repeated(bench_on_each_database):
    database = bench_on_each_database.store.database
    database.migrate()
    with database.read() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Base.metadata) == []


def test_a_database_from_a_newer_version_is_refused(bench):
    with bench.store.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UnusableDatabaseError, match="newer graphkiln"):
        bench.store.database.migrate()


def test_the_data_folder_may_have_any_name(tmp_path):
    folder = tmp_path / "a b?c#d%41;é"
    with closing(Store(Settings.embedded(folder))) as store:
        store.database.migrate()
        store.broker.check()
    assert list(tmp_path.iterdir()) == [folder]
    assert {"broker.db", "graphkiln.db", "storage"} <= {path.name for path in folder.iterdir()}


def migrate_from_0_2_0(bench):
    with bench.store.database.write() as session:
        for added in ("TABLE promotions", "TABLE api_processes", "INDEX ix_jobs_part_of"):
            session.execute(text(f"DROP {added}"))
        for table, columns in {
            "datasets": ("base_uploads", "for_alias"),
            "jobs": ("for_alias", "requirements", "lists", "part_of"),
            "workers": ("usable",),
        }.items():
            for column in columns:
                session.execute(text(f"ALTER TABLE {table} DROP COLUMN {column}"))
        session.execute(text("DROP TABLE leases"))  # SQLite cannot drop a column of its key
        key = "work_id VARCHAR NOT NULL, CONSTRAINT pk_leases PRIMARY KEY (work_id)"
        session.execute(text(f"CREATE TABLE leases ({key})"))
        session.execute(text("INSERT INTO leases VALUES ('job_1')"))
        session.execute(text("UPDATE alembic_version SET version_num = '0005'"))
    bench.store.database.migrate()


def test_a_stored_lease_becomes_that_of_a_leader(bench_on_each_database):
    migrate_from_0_2_0(bench_on_each_database)
    with bench_on_each_database.store.database.write() as session:
        session.execute(text("INSERT INTO leases (work_id, member) VALUES ('job_1', 1)"))
        members = session.scalars(text("SELECT member FROM leases WHERE taken ORDER BY member"))
        assert members.all() == [0, 1]


def test_stored_datasets_learn_the_uploads_of_their_bases(bench_on_each_database):
    bench = bench_on_each_database
    line = [bench.upload() for _ in range(3)]
    for place, dataset in enumerate(line):
        bench.change(dataset, sha256=f"hash{place}", base=line[place - 1] if place else "ds_gone")
    bench.change(line[0], options={"member": "train.txt"})
    migrate_from_0_2_0(bench)
    first, second, third = map(bench.row, line)
    assert first.base_uploads is None
    assert third.base_uploads == {first.upload_key: first.id, second.upload_key: second.id}


def test_stored_interactions_are_planned_by_the_counts_that_their_files_give(
    bench_on_each_database, tmp_path
):
    bench, expected = bench_on_each_database, {}
    for pairs, weight, timed in product((1, 5000), (1, 2), (False, True)):
        dataset = interactions_of(np.arange(pairs) // 2, range(pairs), [weight] * pairs)
        folder = tmp_path / f"{pairs}-{weight}-{timed}"
        save_dataset(replace(dataset, times=np.arange(pairs) * 1e6 if timed else None), folder)
        counts, row = load_dataset(folder).counts, bench.upload(kind="interactions")
        recorded = counts.model_dump(exclude={"events", "baskets", "days", "unliked"})
        size = sum(path.stat().st_size for path in folder.iterdir())
        bench.change(row, status="ready", counts=recorded, stored_bytes=size, result_folder="it")
        expected[row] = expected[bench.submit(dataset=row, model="als")] = counts
        assert counts.events == pairs * timed
    migrate_from_0_2_0(bench)
    assert {id_: Counts(**bench.row(id_).counts) for id_ in expected} == expected
