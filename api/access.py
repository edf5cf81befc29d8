"""Who may ask. Decided before any body is read, and for every path under /v1 alike."""

import logging
from functools import partial
from ipaddress import ip_address
from urllib.parse import urlsplit

from sqlalchemy.orm import Session
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from api.problems import ApiError, as_api_error
from api.read_cache import ReadCache
from jobstore.access import Owner, keys_exist, owner_of

log = logging.getLogger(__name__)


class Access:
    def __init__(self, app: ASGIApp, cache: ReadCache, require_key: bool) -> None:
        self._app = app
        self._cache = cache
        self._require_key = require_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                await self._admit(scope)
            except Exception as error:
                return await as_api_error(error).response()(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise ApiError(422, "invalid_request", "The URL has a NUL character. Remove it.")
        headers = Headers(scope=scope)
        is_private = scope["path"].startswith("/v1")
        is_local = _is_local(headers)
        if is_private or not (self._require_key or is_local):
            asker = headers.get("authorization", ""), is_local, is_private
            owner = await self._cache.read(scope, (Owner, asker), partial(self._identify, *asker))
            scope["state"]["owner"] = owner

    def _identify(
        self, authorization: str, is_local: bool, is_private: bool, session: Session
    ) -> Owner | None:
        self._require_key = self._require_key or keys_exist(session)
        if not self._require_key:
            # Or any web page that the user opens could reach the service through the browser.
            if not is_local:
                detail = (
                    "Without API keys, the Host must be local and any Origin must match it. "
                    "To share the service, run `graphkiln keys create NAME`."
                )
                raise ApiError(403, "foreign_request", detail)
            return Owner()
        scheme, _, secret = authorization.partition(" ")
        owner = owner_of(session, secret.strip()) if scheme.lower() == "bearer" else None
        if owner is None and is_private:
            detail = "Send a valid API key as `Authorization: Bearer KEY`. The operator makes keys."
            raise ApiError(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
        return owner


def warn_of_proxies() -> None:
    """Log the risk of having no keys, at the start: a proxy need leave no trace in a request."""
    log.warning(
        "there are no API keys, so whoever reaches this port has full access. A proxy or tunnel "
        "that rewrites Host makes remote callers look local: before you put one in front, run "
        "`graphkiln keys create NAME`"
    )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _is_local(headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        hostname = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    origins = (None, f"http://{host}", f"https://{host}")
    return is_loopback(hostname) and headers.get("origin") in origins
