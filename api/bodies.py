"""Request bodies: limits that apply while they arrive, and parsing JSON within a budget."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from api.problems import ApiError
from api.queries.budget import Budget
from gpu_core.spec.fields import readable
from jobstore.settings import Settings

_SMALL_BYTES = 2**12  # so little is parsed in about the time that a trip to a thread takes
_UNSPOOLED_BYTES = 2**16
_COPIES = 6  # of a body's text, since one wide character makes a string take four bytes for each
_VALUE_BYTES = 128  # for each key or value: its object, and its places in lists and lookups
_BRACKETS = 2**16  # more than the most new nodes have, at four each
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Respond = Callable[[], Awaitable[Response]]


async def limited_chunks(request: Request, limit: int, setting: str) -> AsyncIterator[bytes]:
    check_size(declared_size(request), limit, setting)
    stall_seconds = request.app.state.store.settings.upload_stall_seconds
    size, chunks = 0, request.stream()

    async def next_chunk() -> bytes:
        async with asyncio.timeout(stall_seconds):
            return await anext(chunks)

    try:
        while chunk := await next_chunk():
            size += len(chunk)
            check_size(size, limit, setting)
            yield chunk
    except TimeoutError:
        detail = f"No data came for {stall_seconds:g} s. Send the request again."
        raise ApiError(408, "upload_stalled", detail) from None
    except ClientDisconnect:
        raise ApiError(400, "upload_broken_off", "The body was cut short. Send it again.") from None


def declared_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def check_size(size: int, limit: int, setting: str) -> None:
    if size > limit:
        detail = (
            f"The body is larger than {readable(limit)}. "
            f"Send less, or have the operator raise GRAPHKILN_{setting.upper()}."
        )
        raise ApiError(413, "too_large", detail)


class Bodies:
    """What the JSON bodies of one API process share.

    Their budget is apart from the answers', so a query that holds one never waits for the same.
    """

    def __init__(self, settings: Settings) -> None:
        headroom = _VALUE_BYTES * settings.max_spec_bytes
        self.largest_share = settings.query_memory // 2
        """So even the largest body leaves room for another key's ordinary one."""

        self.budget = Budget(self.largest_share + headroom, headroom, settings.query_wait_seconds)
        self.threads = ThreadPoolExecutor(2, "body")


class JsonRoute(APIRoute):
    """Bounds a JSON body, and parses it off the event loop, whatever its Content-Type."""

    limit = "max_spec_bytes"
    """The setting that bounds it."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()
        return partial(self._receive, handle) if self.body_field else handle

    async def _receive(self, handle: Handler, request: Request) -> Response:
        settings = request.app.state.store.settings
        # A body that arrives slowly, or has to wait, does so in a file.
        file, memory = SpooledTemporaryFile(_UNSPOOLED_BYTES), 0  # noqa: SIM115
        async for chunk in limited_chunks(request, getattr(settings, self.limit), self.limit):
            file.write(chunk)
            memory += _COPIES * len(chunk) + _VALUE_BYTES * sum(map(chunk.count, b",:[{"))

        async def respond() -> Response:
            with file:
                if file.tell() <= _SMALL_BYTES:
                    body, faults = self._parse(file, settings)
                else:
                    parsing = request.app.state.bodies.threads.submit(self._parse, file, settings)
                    body, faults = await asyncio.wrap_future(parsing)
            try:
                # An unknown job is reported before a faulty body, so FastAPI gets one to turn down.
                return await handle(_ParsedRequest(request, [] if faults else body))
            except RequestValidationError as error:
                others = [each for each in error.errors() if each["loc"][0] != "body"]
                raise RequestValidationError([*others, *faults]) if faults else error from None

        return await (respond() if file.tell() <= _SMALL_BYTES else self._admit(respond, memory))

    async def _admit(self, respond: Respond, memory: int) -> Response:
        """Answer a body that may take so much memory once it is parsed."""
        return await respond()

    def _parse(self, file: IO[bytes], settings: Settings) -> tuple[object, list[Any]]:
        """The body as the route's model, or else its faults."""
        assert self.body_field
        file.seek(0)
        _check_brackets(text := file.read(), max(settings.max_spec_bytes, _BRACKETS))
        try:
            value = from_json(text, allow_inf_nan=False)
        except ValueError as error:
            detail = f"The body is not valid JSON: {error}."
            raise ApiError(422, "invalid_spec", detail, field="body") from None
        _check(value, settings)
        return self.body_field.validate(value, loc=("body",))


class QueryRoute(JsonRoute):
    """A query's body waits for memory before it is parsed, and holds that until it is answered."""

    async def _admit(self, respond: Respond, memory: int) -> Response:
        return _Admitted(respond, memory)


class _Admitted(Response):
    def __init__(self, respond: Respond, memory: int) -> None:
        super().__init__()
        self._respond, self._memory = respond, memory

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        bodies, owner = scope["app"].state.bodies, Request(scope).state.owner
        async with bodies.budget.reserve(owner.name, min(self._memory, bodies.largest_share)):
            response = await self._respond()
            await response(scope, receive, send)


class _ParsedRequest(Request):
    """Hands FastAPI a body that is a model already, which it takes as it is."""

    def __init__(self, request: Request, body: object) -> None:
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        super().__init__(request.scope, request.receive)
        self._parsed = body

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> object:
        return self._parsed


def _check_brackets(text: bytes, most: int) -> None:
    """Making millions of lists would hold up every thread for seconds."""

    def count(text: bytes) -> int:
        return text.count(b"[") + text.count(b"{")

    if count(text) > most and count(_STRING.sub(b"", text)) > most:
        detail = f"The body has over {most:,} lists and objects. Check its brackets, or send less."
        raise ApiError(422, "invalid_spec", detail, field="body")


def _check(value: object, settings: Settings, path: tuple[str, ...] = ()) -> None:
    problem = None
    if len(path) > settings.max_spec_depth:
        problem = f"is nested more than {settings.max_spec_depth} deep. Check its brackets"
    elif isinstance(value, str) and "\0" in value:
        problem = "has a NUL character. Remove it"
    if problem:
        field = ".".join(path) or "body"
        raise ApiError(422, "invalid_spec", f"{field} {problem}.", field=field)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            # There may be millions of numbers and names.
            if type(item) in (dict, list) or (type(item) is str and "\0" in item):
                _check(item, settings, (*path, str(key)))
