import mimetypes
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from api.artifacts.ranges import requested_range
from api.artifacts.streaming import Download, begun
from api.dependencies import TheJob
from api.pages import Page, ThePager
from api.problems import problem_responses
from api.queries.open_jobs import OpenJob, OpenJobs, TheOpenJobs
from gpu_core.results.query import word2vec
from jobstore.database.tables import JobRow
from jobstore.errors import NoArtifactsError, NotFoundError

router = APIRouter(prefix="/v1/jobs/{job_id}/artifacts", tags=["artifacts"])

FILE: dict[str, Any] = {"content": {"*/*": {}}}

VERIFIED_AHEAD_BYTES = 32 * 2**20
"""A download this short is read twice, so that damage anywhere in it is answered as an error."""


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
    open_jobs: TheOpenJobs,
    range_header: Annotated[str | None, Header(alias="range")] = None,
    if_range: Annotated[str | None, Header()] = None,
) -> StreamingResponse:
    """Streams the file, or one `Range` of it. The `ETag` is its SHA-256."""
    artifact, read = _source(job, open_jobs, name)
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
    if name != word2vec.NAME and len(span) <= VERIFIED_AHEAD_BYTES:
        deque(read(span.start, span.stop), maxlen=0)
    chunks = begun(read(span.start, span.stop))
    media_type = mimetypes.guess_type(artifact.name)[0] or "application/octet-stream"
    return Download(chunks, 206 if part else 200, headers, media_type)


def _artifacts(job: JobRow) -> list[Artifact]:
    if job.outcome is None:
        raise NoArtifactsError(
            f"Only a job that has succeeded has artifacts; this is {job.status}."
        )
    return [Artifact(**artifact) for artifact in job.outcome["artifacts"]]


def _source(
    job: JobRow, open_jobs: OpenJobs, name: str
) -> tuple[Artifact, Callable[[int, int], Iterator[bytes]]]:
    if name == word2vec.NAME:
        opened = open_jobs.get(job)
        with opened.results() as results:
            text = opened.derived(word2vec.Word2VecText, results)
        return Artifact(name=name, size=text.size, sha256=text.sha256), partial(_text, opened)
    artifacts = {artifact.name: artifact for artifact in _artifacts(job)}
    if name not in artifacts:
        offered = ", ".join([*artifacts, word2vec.NAME])
        raise NotFoundError(f"There is no artifact {name!r}. There are {offered}.")
    return artifacts[name], partial(open_jobs.get(job).artifacts.read, name)


def _text(job: OpenJob, start: int, stop: int) -> Iterator[bytes]:
    while start < stop:
        with job.results() as results:
            piece = next(job.derived(word2vec.Word2VecText, results).read(start, stop))
        start += len(piece)
        yield piece
