"""Sending a file that may turn out to be damaged on the way."""

import logging
from collections.abc import Iterator
from itertools import chain

from fastapi.responses import StreamingResponse
from starlette.types import Send

from gpu_core.spec.errors import GraphkilnError

log = logging.getLogger(__name__)


def begun(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Reads the first chunk now, while an error can still be the answer."""
    return chain([next(chunks, b"")], chunks)


class Download(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        """Ends the connection early on an error. A client that asks again is told why."""
        try:
            await super().stream_response(send)
        except GraphkilnError as error:
            log.error("broke a download off: %s", error)
