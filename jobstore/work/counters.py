"""Totals for the metrics, kept in SQL so that any API process reports all workers."""

from typing import Literal

from sqlalchemy.orm import Session

from jobstore.database.tables import CounterRow

Name = Literal["jobs_finished", "job_failures", "attempts_ended", "samples_trained"]


def add(session: Session, name: Name, label: str, amount: float = 1) -> None:
    if counter := session.get(CounterRow, (name, label)):
        counter.value += amount
    else:
        session.add(CounterRow(name=name, label=label, value=amount))
