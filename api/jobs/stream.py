"""A job's events, from any point in its history to its end."""

from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi.sse import ServerSentEvent
from sqlalchemy.orm import Session

from api.dependencies import Reader
from jobstore.access.owners import Owner
from jobstore.database.tables import FINISHED, EventRow
from jobstore.errors import NotFoundError
from jobstore.work import events, jobs


async def follow(
    reader: Reader, owner: Owner, job_id: str, last_id: int
) -> AsyncIterator[ServerSentEvent]:
    def news(session: Session) -> tuple[bool, list[EventRow]]:
        # The status first: the events read after it then include the last one.
        is_finished = jobs.get(session, owner, job_id).status in FINISHED
        return is_finished, events.after(session, job_id, last_id)

    with suppress(NotFoundError):  # deleted meanwhile
        while True:
            is_finished, rows = await reader.read(news)
            for row in rows:
                last_id = row.id
                yield ServerSentEvent(id=str(row.id), event=row.type, data=row.data)
            if is_finished or not await reader.pause():
                return
