"""A jump of the clock as the service sees it. The machine's own clock is left alone."""

from sqlalchemy import update

from jobstore.database.connection import Database
from jobstore.database.tables import Base


def jump_clock(database: Database, seconds: float) -> None:
    """Moving every stored time back is the same as moving the database's clock forward."""
    with database.write() as session:
        for table in Base.metadata.sorted_tables:
            if times := [column for column in table.columns if column.name.endswith("_at")]:
                session.execute(update(table).values({each: each - seconds for each in times}))
