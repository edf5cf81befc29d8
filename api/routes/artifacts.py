"""The routes that list, download and look into a job's artifacts."""

import mimetypes
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from api.dependencies import Page, TheDatabase, TheJob, TheOwner, ThePager
from api.problems import ApiError, problem_responses
from api.queries.answers import Answer, Asker, Download, begun, json_pieces
from api.queries.open_jobs import outcome_of
from api.queries.table_rows import first_rows
from gpu_core.results.lists_csv import csv_sections
from gpu_core.results.made_file import LISTS, LISTS_CSV, VECTORS_TEXT, MadeFile
from gpu_core.results.model import Model
from gpu_core.results.word2vec import text_sections
from jobstore.database.tables import JobRow
from jobstore.errors import NotFoundError
from jobstore.resources import Artifact
from jobstore.storage.published import Published
from jobstore.work import jobs

MAX_ROWS = 10_000

router = APIRouter(prefix="/v1/jobs/{job_id}/artifacts", tags=["artifacts"])

FILE: dict[str, Any] = {"content": {"*/*": {}}}

VERIFIED_AHEAD_BYTES = 32 * 2**20
"""A download this short is read twice, so that damage anywhere in it is answered as an error."""

_AT_ONCE = 4  # pieces of text, since guarding the files takes as long as making one


class TableRows(BaseModel):
    items: list[dict[str, Any]]


async def _lists_of(job: TheJob, owner: TheOwner, database: TheDatabase) -> JobRow:
    """The job that stores this one's lists: a part of it, or else the job itself."""
    lists = job.lists
    return await database.read(partial(jobs.get, owner=owner, job_id=lists)) if lists else job


async def _holder(name: str, job: TheJob, owner: TheOwner, database: TheDatabase) -> JobRow:
    return await _lists_of(job, owner, database) if name in (LISTS, LISTS_CSV) else job


TheHolder = Annotated[JobRow, Depends(_holder)]


async def _holders_asker(request: Request, job: TheHolder) -> Asker:
    return Asker(request, job)


TheAsker = Annotated[Asker, Depends(_holders_asker)]


@router.get("", responses=problem_responses(404, 409))
async def list_artifacts(
    job: TheJob, lists: Annotated[JobRow, Depends(_lists_of)], pager: ThePager
) -> Page[Artifact]:
    """The stored files. `embeddings.txt` and `topk.csv` are not among them, but made on request."""
    attached = [each for each in _artifacts(lists) if job.lists and each.name == LISTS]
    return pager.of_items(attached + _artifacts(job), key="name")


@router.get(
    "/{name}",
    response_class=StreamingResponse,
    responses={200: FILE, 206: FILE, **problem_responses(404, 409, 416)},
)
def download_artifact(
    job: TheHolder,
    name: str,
    asker: TheAsker,
    range_header: Annotated[str | None, Header(alias="range")] = None,
    if_range: Annotated[str | None, Header()] = None,
) -> Response:
    """Streams the file, or one `Range` of it. The `ETag` is its SHA-256."""

    def of_vectors() -> Response:
        with asker.job.model() as model:
            file = asker.job.derived(_word2vec, model)
            return made(file, lambda *span: asker.job.reading(model, file.read(*span), _AT_ONCE))

    def of_lists() -> Response:
        file = asker.job.derived(_csv, asker.job.artifacts)
        return made(file, file.read)

    def made(file: MadeFile, read: Callable[[int, int], Iterator[bytes]]) -> Response:
        artifact = Artifact(name=name, size=file.size, sha256=file.sha256)
        return _download(artifact, read, range_header, if_range)

    def stored(start: int, stop: int) -> Iterator[bytes]:
        if stop - start <= VERIFIED_AHEAD_BYTES:
            deque(asker.job.artifacts.read(name, start, stop), maxlen=0)
        return asker.job.artifacts.read(name, start, stop)

    artifacts = {artifact.name: artifact for artifact in _artifacts(job)}
    if name == VECTORS_TEXT:
        return Answer(asker, of_vectors)
    if name == LISTS_CSV and LISTS in artifacts:
        return Answer(asker, of_lists)
    if name not in artifacts:
        offered = ", ".join([*artifacts, LISTS_CSV if LISTS in artifacts else VECTORS_TEXT])
        advice = " A `topk` job of this one has lists." * (name in (LISTS, LISTS_CSV))
        raise NotFoundError(f"There is no artifact {name!r}. There are {offered}.{advice}")
    return _download(artifacts[name], stored, range_header, if_range)


@router.get("/{name}/rows", response_model=TableRows, responses=problem_responses(404, 409))
def read_rows(
    job: TheHolder,
    name: str,
    asker: TheAsker,
    limit: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 100,
    id_: Annotated[str | None, Query(alias="id", description="Only the rows of this id.")] = None,
) -> Response:
    """The first rows of a Parquet file, such as `trials.parquet`, without its vectors."""
    tables = [each.name for each in _artifacts(job) if each.name.endswith(".parquet")]
    if name not in tables:
        raise NotFoundError(f"There is no table {name!r}. There are {', '.join(tables)}.")
    pieces = json_pieces({"items": first_rows(asker.job.artifacts, name, limit, id_)})
    return Download(begun(pieces), media_type="application/json")


def _word2vec(model: Model) -> MadeFile:
    return MadeFile(partial(text_sections, model))


def _csv(artifacts: Published) -> MadeFile:
    return MadeFile(partial(csv_sections, partial(artifacts.open, LISTS)))


def _download(
    artifact: Artifact,
    read: Callable[[int, int], Iterator[bytes]],
    range_header: str | None,
    if_range: str | None,
) -> Response:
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
    media_type = mimetypes.guess_type(artifact.name)[0] or "application/octet-stream"
    return Download(begun(read(span.start, span.stop)), 206 if part else 200, headers, media_type)


def _artifacts(job: JobRow) -> list[Artifact]:
    return [Artifact(**artifact) for artifact in outcome_of(job)["artifacts"]]


def requested_range(header: str | None, size: int) -> range | None:
    """The bytes that a Range header asks for (RFC 9110, section 14).

    None stands for the whole file, which is sent unless the header is one well-formed range.
    """
    match = re.fullmatch(r"bytes=([0-9]{0,19})-([0-9]{0,19})", header or "")
    if not match or match.groups() == ("", ""):
        return None
    first, last = match.groups()
    if first and last and int(last) < int(first):
        return None
    if first:
        wanted = range(int(first), min(int(last or size) + 1, size))
    else:
        wanted = range(max(size - int(last), 0), size)
    if not wanted:
        detail = f"The file has {size} bytes. Ask for a range within them."
        raise ApiError(416, "range_not_satisfiable", detail, {"Content-Range": f"bytes */{size}"})
    return wanted
