"""Running a query within the budget, and sending its answer in pieces.

An answer of 100,000 long ids can be gigabytes of JSON. So a query finds only rows and scores, and
the ids are read as the answer is sent.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Annotated

import numpy as np
from fastapi import Depends, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from api.dependencies import AsyncDatabase, TheJob
from api.queries.budget import Budget
from api.queries.open_jobs import OpenJob, OpenJobs
from gpu_core.results.chunks import WORKING_BYTES
from gpu_core.results.model import Model
from gpu_core.spec.errors import GraphkilnError
from jobstore.access import Owner
from jobstore.database.tables import JobRow
from jobstore.store import Store

PIECE_BYTES = 2**19
SENDING_BYTES = 6 * 2**20
"""The memory for a piece being made, one in the socket's buffer, and errors for unknown names."""

ROW_BYTES = 64
"""The memory that each candidate or point of an answer takes until it has been sent."""

QUESTION_BYTES = 2**11
"""The memory that each query or link of a batch takes."""

log = logging.getLogger(__name__)


def begun(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Reads the first chunk now, while an error can still be the answer."""
    return chain([next(chunks, b"")], chunks)


class Download(StreamingResponse):
    """A response whose file may turn out to be damaged while it is sent."""

    async def stream_response(self, send: Send) -> None:
        """Ends the connection early on an error. A client that asks again is told why."""
        try:
            await super().stream_response(send)
        except GraphkilnError as error:
            log.error("broke a download off: %s", error)


class Queries:
    """What all queries of one API process share."""

    def __init__(self, store: Store, token: str | None) -> None:
        """`token` is as for `OpenJobs`."""
        capacity, usual = store.settings.query_memory, WORKING_BYTES + SENDING_BYTES + 2**20
        self.open_jobs = OpenJobs(store, token)
        self.budget = Budget(capacity, usual, store.settings.query_wait_seconds)
        # Few threads, because the allocator keeps what each one has freed for that thread.
        self.threads = ThreadPoolExecutor(max(capacity // usual, 1), "query")


class Asker:
    """One request's way to a job's results."""

    def __init__(self, request: Request, job: JobRow) -> None:
        self.queries: Queries = request.app.state.queries
        self.job: OpenJob = self.queries.open_jobs.get(job)
        self.owner: Owner = request.state.owner
        self.database = AsyncDatabase(request)

    def json(self, ask: Callable[[Model], object], rows: int, questions: int = 0) -> Response:
        """A JSON response of what `ask` returns, which has at most so many rows and questions."""

        def respond() -> Response:
            with self.job.model() as model:
                pieces = json_pieces(ask(model))
                if len(first := next(pieces)) < PIECE_BYTES:
                    return Response(first, media_type="application/json")
            rest = self.job.reading(model, pieces)
            return Download(chain([first], rest), media_type="application/json")

        return Answer(self, respond, rows * ROW_BYTES + questions * QUESTION_BYTES)


class Answer(Response):
    """A response that is made once the budget has room, and keeps a little while it is sent."""

    def __init__(self, asker: Asker, respond: Callable[[], Response], size: int = 0) -> None:
        super().__init__()
        self._asker = asker
        self._respond = respond
        self._kept_bytes = SENDING_BYTES + size

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        queries, size = self._asker.queries, WORKING_BYTES + self._kept_bytes
        async with queries.budget.reserve(self._asker.owner.name, size) as grant:
            response = await asyncio.wrap_future(queries.threads.submit(self._respond))
            queries.budget.shrink(grant, self._kept_bytes)
            await response(scope, receive, send)


def json_pieces(value: object) -> Iterator[bytes]:
    """A value's JSON in pieces, of which only the last is short. An iterator is a lazy array."""
    piece = bytearray()
    for token in _tokens(value):
        piece += token
        if len(piece) >= PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


def _tokens(value: object) -> Iterator[bytes]:
    if isinstance(value, dict):
        yield b"{"
        for place, (key, item) in enumerate(value.items()):
            yield b"," * bool(place) + to_json(key) + b":"
            yield from _tokens(item)
        yield b"}"
    elif isinstance(value, Iterator):
        yield b"["
        for place, item in enumerate(value):
            yield b"," * bool(place)
            yield from _tokens(item)
        yield b"]"
    else:
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        yield to_json(plain, inf_nan_mode="null")


async def _asker(request: Request, job: TheJob) -> Asker:
    return Asker(request, job)


TheAsker = Annotated[Asker, Depends(_asker)]
