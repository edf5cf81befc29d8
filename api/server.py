"""The FastAPI application, and the process that serves it."""

import gc
import logging
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from api.access import Access, is_loopback, warn_of_proxies
from api.bodies import Bodies
from api.dashboard.routes import add_dashboard
from api.dependencies import JobHeader
from api.listener import LaneListener, Listener
from api.openapi import completed
from api.problems import handle_errors, problem_responses
from api.processes import Lane, lanes_to_processes
from api.queries.answers import Queries
from api.queries.opener import Opener
from api.read_cache import ReadCache
from api.routes.aliases import router as aliases
from api.routes.artifacts import router as artifacts
from api.routes.datasets import router as datasets
from api.routes.jobs import router as jobs
from api.routes.offers import models_router as models
from api.routes.offers import workers_router as workers
from api.routes.operations import router as operations
from api.routes.queries import router as queries
from api.watcher import Watcher
from gpu_core import __version__
from gpu_core.spec.errors import GraphkilnError
from jobstore.access import keys_exist
from jobstore.runtime.daemon import Daemon, repeating
from jobstore.settings import Settings
from jobstore.store import Store
from jobstore.work import recovery
from jobstore.work.recovery import DeadlineWatch

_TCP_USER_TIMEOUT = 18  # Linux's number, which some of conda's Pythons have no name for
_FURTHER_CONNECTIONS = 3
"""A further process's connections to PostgreSQL, which by default allows 100 in all."""

log = logging.getLogger(__name__)


class App(FastAPI):
    def __init__(self, store: Store, require_key: bool, token: str | None = None) -> None:
        """The processes of one API have the same `token`."""
        super().__init__(
            title="graphkiln",
            summary="Upload a graph, submit a job, download its embeddings.",
            version=__version__,
            openapi_tags=[{"name": name} for name in ("datasets", "jobs", "artifacts", "queries")],
            docs_url=None,
            redoc_url=None,
            generate_unique_id_function=lambda route: route.name,
        )
        self.state.store = store
        self.state.cache = ReadCache(store.database)
        self.state.bodies = Bodies(store.settings)
        self.state.queries = Queries(store, token)
        self.state.opener = Opener(store, self.state.queries.open_jobs)
        self.state.stopping = threading.Event()
        self.state.watcher = Watcher(store.database, self.state.stopping)
        handle_errors(self)
        self.add_middleware(JobHeader)
        self.add_middleware(Access, cache=self.state.cache, require_key=require_key)
        # Routes are tried in turn, so the queries, where each microsecond counts, come first.
        for router in (queries, datasets, jobs, artifacts, aliases, models, workers):
            self.include_router(router, responses=problem_responses(401, 403, 422, 503))
        self.include_router(operations)
        add_dashboard(self)

    def openapi(self) -> dict[str, Any]:
        return completed(super().openapi())


class CannotListenError(GraphkilnError):
    code = "cannot_listen"


class Server(Daemon):
    url: str
    """The server's address, known once it has started."""

    def __init__(self, settings: Settings, host: str = "127.0.0.1", port: int = 8000) -> None:
        """It has one process, unless the settings have `api_processes`."""
        super().__init__(settings)
        self._host = host
        self._port = port
        self._token = secrets.token_hex(8) if (settings.api_processes or 1) > 1 else None

    def _start(self, stack: ExitStack) -> None:
        further = (self.settings.api_processes or 1) - 1
        lanes = stack.enter_context(lanes_to_processes(further, self._serve_lane))
        store = Store(self.settings)
        stack.callback(store.close)
        with store.database.using_reserve():
            store.database.migrate()
        with store.database.read() as session:
            has_keys = keys_exist(session)
        if not has_keys and not is_loopback(self._host):
            raise CannotListenError(
                f"Refusing to listen on {self._host} without API keys: anyone could use the "
                "service. Run `graphkiln keys create NAME` first, or listen on 127.0.0.1."
            )
        listener = stack.enter_context(self._listen(lanes))
        sweep = partial(recovery.sweep, store, DeadlineWatch())
        stack.enter_context(repeating(sweep, self.settings.lease_seconds / 5))
        _serve(stack, App(store, has_keys, self._token), listener)
        log.info("listening on %s", self.url)
        if not has_keys:
            warn_of_proxies()

    def _serve_lane(self, lane: Lane) -> None:
        """All that a further process does."""
        with ExitStack() as stack:
            store = stack.enter_context(closing(Store(self.settings, _FURTHER_CONNECTIONS)))
            listener = stack.enter_context(LaneListener(lane))
            _serve(stack, App(store, not is_loopback(self._host), self._token), listener)
            gc.freeze()
            listener.ended.wait()

    def _listen(self, lanes: Sequence[Lane]) -> Listener:
        is_ipv6 = ":" in self._host
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        try:
            listener = Listener(
                socket.create_server((self._host, self._port), family=family), lanes
            )
        except OSError as error:
            raise CannotListenError(
                f"Cannot listen on {self._host} port {self._port}: {error.strerror}. "
                "Choose another with --host or --port."
            ) from error
        # asyncio leaves this off on a socket that it did not make, and answers would wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sys.platform == "linux":
            # A client that stops reading would keep its answer's memory for ever.
            stall_ms = min(int(self.settings.upload_stall_seconds * 1000), 2**31 - 1)
            listener.setsockopt(socket.IPPROTO_TCP, _TCP_USER_TIMEOUT, stall_ms)
        host = f"[{self._host}]" if is_ipv6 else self._host
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        return listener


def _serve(stack: ExitStack, app: App, listener: Listener) -> None:
    """Answer the listener's connections in a thread, until `stack` is closed."""
    open_jobs = app.state.queries.open_jobs
    stack.callback(lambda: open_jobs.close(open_jobs.ids()))
    stack.enter_context(repeating(open_jobs.close_idle, 60))
    stack.enter_context(app.state.opener.running())
    stack.callback(app.state.queries.threads.shutdown, wait=False)
    # The listener must see a client's own address, before X-Forwarded-For replaces it.
    proxies = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1")
    proxied: Any = ProxyHeadersMiddleware(cast(Any, app), proxies)
    server = uvicorn.Server(
        uvicorn.Config(
            listener.watching(proxied),
            proxy_headers=False,
            loop="asyncio",  # uvloop would not call the listener's `accept`
            log_config=None,
            access_log=False,
            lifespan="off",
            timeout_keep_alive=75,  # longer than clients', so that they close first
            timeout_graceful_shutdown=5,
        )
    )
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    stack.callback(thread.join)
    stack.callback(setattr, server, "should_exit", True)
    stack.callback(app.state.stopping.set)
    while thread.is_alive() and not server.started:
        time.sleep(0.005)
