from contextlib import closing

import pytest
from sqlalchemy import text

from benchmarks.harness.programs import eventually
from jobstore.database.connection import Database


def test_the_urls_own_options_join_the_services(settings, postgres):
    url = f"{postgres.create_database()}?options=-c%20search_path%3Dkiln&connect_timeout=17"
    changed = settings.model_copy(update={"database_url": url, "lease_seconds": 60})
    with closing(Database(changed)) as database:
        with database.write() as session:
            session.execute(text("CREATE SCHEMA kiln"))
        database.migrate()
        with database.read() as session:
            assert session.scalar(text("SELECT count(*) FROM kiln.alembic_version")) == 1
            assert session.scalar(text("SHOW idle_in_transaction_session_timeout")) == "20s"
            parameters = session.connection().connection.driver_connection.info.get_parameters()
    assert (parameters["connect_timeout"], parameters["keepalives_idle"]) == ("17", "5")


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_version_changes_with_each_commit_of_another_process(settings, request, is_remote):
    if is_remote:
        url = request.getfixturevalue("postgres").create_database()
        settings = settings.model_copy(update={"database_url": url})
    with closing(Database(settings)) as reader, closing(Database(settings)) as writer:
        with writer.write() as session:
            session.execute(text("CREATE TABLE numbers (number int)"))
        for number in range(3):
            with writer.write() as session:
                session.execute(text(f"INSERT INTO numbers VALUES ({number})"))
                before = reader.version()
            assert reader.version() != before
        eventually(lambda: reader.version() == reader.version())  # PostgreSQL has work of its own
