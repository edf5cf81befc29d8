from contextlib import closing

from sqlalchemy import text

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
