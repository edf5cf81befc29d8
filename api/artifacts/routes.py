import mimetypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from api.artifacts.ranges import requested_range
from api.dependencies import TheJob, TheStore
from api.pages import Page, ThePager
from api.problems import problem_responses
from api.queries.open_jobs import OpenJobs, TheOpenJobs
from gpu_core.results.query import word2vec
from jobstore.database.tables import JobRow
from jobstore.errors import NoArtifactsError, NotFoundError
from jobstore.store import Store

router = APIRouter(prefix="/v1/jobs/{job_id}/artifacts", tags=["artifacts"])

FILE: dict[str, Any] = {"content": {"*/*": {}}}


class Artifact(BaseModel):
    name: str
    size: int
    sha256: str


@router.get("", responses=problem_responses(404, 409))
async def list_artifacts(job: TheJob, pager: ThePager) -> Page[Artifact]:
    """The stored files. `embeddings.txt` is not among them: it is made when it is asked for."""
    return pager.of_items(_artifacts(job), key="name")


@router.get(
    "/{name}",
    response_class=StreamingResponse,
    responses={200: FILE, 206: FILE, **problem_responses(404, 409, 416)},
)
def download_artifact(
    job: TheJob,
    name: str,
    store: TheStore,
    open_jobs: TheOpenJobs,
    range_header: Annotated[str | None, Header(alias="range")] = None,
    if_range: Annotated[str | None, Header()] = None,
) -> StreamingResponse:
    """Streams the file, or one `Range` of it. The `ETag` is its SHA-256."""
    artifact, read = _source(store, job, open_jobs, name)
    etag = f'"{artifact.sha256}"'
    part = requested_range(range_header if if_range in (None, etag) else None, artifact.size)
    span = part or range(artifact.size)
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Disposition": f'attachment; filename="{artifact.name}"',
        "Content-Length": str(len(span)),
        "ETag": etag,
    }
    if part:
        headers["Content-Range"] = f"bytes {part[0]}-{part[-1]}/{artifact.size}"
    try:
        chunks = read(span.start, span.stop)
    except FileNotFoundError:
        raise NotFoundError(f"{name} is no longer in storage. Run the job again.") from None
    media_type = mimetypes.guess_type(artifact.name)[0] or "application/octet-stream"
    return StreamingResponse(chunks, 206 if part else 200, headers, media_type)


def _artifacts(job: JobRow) -> list[Artifact]:
    if job.outcome is None:
        raise NoArtifactsError(
            f"Only a job that has succeeded has artifacts; this is {job.status}."
        )
    return [Artifact(**artifact) for artifact in job.outcome["artifacts"]]


def _source(
    store: Store, job: JobRow, open_jobs: OpenJobs, name: str
) -> tuple[Artifact, Callable[[int, int], Iterator[bytes]]]:
    if name == word2vec.NAME:
        text = open_jobs.get(job).derived(word2vec.Word2VecText)
        return Artifact(name=name, size=text.size, sha256=text.sha256), text.read
    artifacts = {artifact.name: artifact for artifact in _artifacts(job)}
    if name not in artifacts:
        offered = ", ".join([*artifacts, word2vec.NAME])
        raise NotFoundError(f"There is no artifact {name!r}. There are {offered}.")
    return artifacts[name], partial(store.storage.read, f"{job.result_folder}/{name}")
