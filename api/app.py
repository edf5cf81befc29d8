"""The FastAPI application."""

import threading
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from api.access import Access
from api.artifacts.routes import router as artifacts
from api.dashboard.routes import add_dashboard
from api.datasets.routes import router as datasets
from api.jobs.routes import router as jobs
from api.models.routes import router as models
from api.openapi import completed
from api.operations.routes import router as operations
from api.problems import handle_errors, problem_responses
from api.queries.answers import Queries
from api.queries.routes import router as queries
from api.watcher import Watcher
from api.workers.routes import router as workers
from gpu_core import __version__
from jobstore.store import Store


class App(FastAPI):
    def __init__(self, store: Store, require_key: bool) -> None:
        super().__init__(
            title="graphkiln",
            summary="Upload a graph, submit a job, download its embeddings.",
            version=__version__,
            docs_url=None,
            redoc_url=None,
            generate_unique_id_function=lambda route: route.name,
        )
        self.state.store = store
        self.state.queries = Queries(store)
        self.state.stopping = threading.Event()
        self.state.watcher = Watcher(store.database, self.state.stopping)
        handle_errors(self)
        self.add_middleware(Access, database=store.database, require_key=require_key)
        for router in (datasets, jobs, artifacts, queries, models, workers):
            self.include_router(
                router,
                responses=problem_responses(401, 403, 422, 503),
                dependencies=[Depends(HTTPBearer(auto_error=False))],  # only for the OpenAPI page
            )
        self.include_router(operations)
        add_dashboard(self)

    def openapi(self) -> dict[str, Any]:
        return completed(super().openapi())
