"""The pages load nothing from other hosts. Their libraries come from Python packages."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from api.bodies import JsonRoute
from api.dashboard import kinds
from gpu_core.data import demo

FOLDER = Path(__file__).parent

POLICY = (
    "default-src 'self'",
    "script-src 'self' 'unsafe-eval'",  # Plotly generates its WebGL code
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
HEADERS = {"Content-Security-Policy": "; ".join(POLICY), "Cache-Control": "no-cache"}

router = APIRouter(include_in_schema=False, route_class=JsonRoute)


@router.get("/")
async def show_dashboard() -> FileResponse:
    return FileResponse(FOLDER / "index.html", headers=HEADERS)


@router.get("/docs")
async def show_docs() -> FileResponse:
    return FileResponse(FOLDER / "docs.html", headers=HEADERS)


@router.get("/demo/friends.csv", response_class=PlainTextResponse)
def demo_edges() -> str:
    return demo.friendships()


@router.get("/demo/clubs.csv", response_class=PlainTextResponse)
def demo_labels() -> str:
    return demo.memberships()


@router.post("/guess")
def guess_kind(start: kinds.FileStart) -> kinds.Guess:
    return kinds.guess(start)


class Assets(StaticFiles):
    """Browsers ask whether a file has changed, or an upgrade would mix old and new scripts."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response


def add_dashboard(app: FastAPI) -> None:
    app.include_router(router)
    app.mount("/static", Assets(directory=FOLDER / "static"))
    app.mount("/plotly", Assets(packages=[("plotly", "package_data")]))
    app.mount("/swagger", Assets(packages=[("fastapi_swagger", "resources")]))
