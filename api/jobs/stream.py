"""A job's events, from any point in its history to its end."""

from collections.abc import AsyncIterator

from fastapi.sse import ServerSentEvent

from api.dependencies import Reader
from jobstore.database.tables import FINISHED
from jobstore.work import events


async def follow(reader: Reader, job_id: str, last_id: int) -> AsyncIterator[ServerSentEvent]:
    found = await reader.read(lambda session: events.news(session, [job_id], {job_id: last_id}))
    news = found.get(job_id)
    while news:
        for row in news.events:
            last_id = row.id
            yield ServerSentEvent(id=str(row.id), event=row.type, data=row.data)
        if news.status in FINISHED:
            return
        news = await reader.news(job_id, news.status, last_id)
