"""Datasets, jobs, aliases, downloads and queries, as methods."""

import json
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx

from gpu_core.data.readers.options import ReadOptions
from gpu_core.results.made_file import LISTS
from gpu_core.results.schemas import (
    MAX_CANDIDATES,
    MAX_K,
    MAX_NEW_NODES,
    Candidate,
    EmbeddedNode,
    HistoryRequest,
    Link,
    NeighborList,
    NewNode,
    Prediction,
    Query,
    Recommendation,
    ScoredLink,
    SeenItem,
    UserQuery,
)
from graphkiln.client import buckets, folders
from graphkiln.client.body import Body, Data
from graphkiln.client.connection import Connection
from graphkiln.client.download import describe, download
from graphkiln.client.errors import DownloadError, ServiceError
from graphkiln.client.folders import MANIFEST
from jobstore.resources import Alias, Artifact, Dataset, Estimate, Event, Job

Finishing = TypeVar("Finishing", Dataset, Job)
Candidates = Iterable[object] | Mapping[str, Any] | None
OnBytes = Callable[[int, int | None], None]
"""Told the bytes done, and the total if it is known."""

_BATCH_BYTES = 60 * 2**10
"""Of a request's questions. Every route takes as much, unless its operator has lowered that."""

_EMBED_BYTES = 2**20


def _ignore(*_: object) -> None:
    pass


def _route(*parts: str) -> str:
    return "/v1/" + "/".join(quote(part, safe="") for part in parts)


def _alias_route(name: str, *parts: str) -> str:
    return _route("aliases", name.removeprefix("@"), *parts)


def _keyed(idempotency_key: str | None) -> dict[bytes, bytes]:
    return {b"Idempotency-Key": (idempotency_key or str(uuid.uuid4())).encode()}


@dataclass
class _Reporting:
    """Unlike a generator, it can be sent again."""

    body: Body
    on_bytes: OnBytes
    furthest: int = 0

    def __iter__(self) -> Iterator[bytes]:
        sent = 0
        for chunk in filter(None, self.body):
            yield chunk
            self.on_bytes(sent := sent + len(chunk), self.body.size)
            self.furthest = max(self.furthest, sent)


class RestClient:
    """One method for each thing that the API does. `graphkiln.Client` adds `embed`."""

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        patience: float = 60,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._connection = Connection(url, key, patience, transport)
        self._request = self._connection.request
        self.url = self._connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def upload(
        self,
        path: Data,
        kind: str = "graph",
        options: ReadOptions | Mapping[str, Any] | None = None,
        name: str | None = None,
        on_bytes: OnBytes = _ignore,
        *,
        base: str | None = None,
        remove: bool = False,
        since: str | None = None,
        allow_repeat: bool = False,
        idempotency_key: str | None = None,
        for_alias: str | None = None,
    ) -> Dataset:
        """Returns once the file is stored. `wait_for_dataset` tells how it was read.

        `path` is a file or a URL such as `s3://...`, or the parts of one table: a folder, a glob,
        a list of those, or a pyarrow dataset. With `base`, the new dataset is that one plus these
        rows, and has its kind. A file that the base already has is refused without `allow_repeat`.
        With `remove` it is the base without these rows, or without the ids in one column. `since`
        drops older events, and `path` may then be None. It makes one dataset, however often it has
        to be sent.
        """
        body = path if isinstance(path, Body) else Body(path)
        query = ReadOptions.model_validate(options or {}).model_dump(exclude_none=True)
        query["name"] = (name or body.name[:255]).encode(errors="replace").decode()
        if base is not None:
            query["base"] = base
        if remove:
            query["remove"] = True
        if since is not None:
            query["since"] = since
        if for_alias:
            query["for_alias"] = for_alias
        if allow_repeat:
            query["allow_repeat"] = True
        if base is None or kind != "graph":
            query["kind"] = kind
        headers = _keyed(idempotency_key)
        if body.size is not None:
            headers[b"Content-Length"] = b"%d" % body.size
        content = _Reporting(body, on_bytes)
        arguments = {"params": query, "content": content, "headers": headers}
        answer = self._request(
            "POST", _route("datasets"), body.is_repeatable, lambda: content.furthest, **arguments
        )
        return Dataset.model_validate(answer)

    def dataset(self, dataset_id: str, wait: float = 0) -> Dataset:
        answer = self._request("GET", _route("datasets", dataset_id), params={"wait": wait})
        return Dataset.model_validate(answer)

    def wait_for_dataset(
        self, dataset_id: str, on_update: Callable[[Dataset], None] = _ignore
    ) -> Dataset:
        """Returns once it is ready or has failed."""
        return _wait(lambda: self.dataset(dataset_id, wait=1), on_update)

    def datasets(self, kind: str | None = None, status: str | None = None) -> Iterator[Dataset]:
        return map(Dataset.model_validate, self._items(["datasets"], kind=kind, status=status))

    def delete_dataset(self, dataset_id: str) -> None:
        self._request("DELETE", _route("datasets", dataset_id), repeatable=False)

    def submit(
        self,
        spec: Mapping[str, Any],
        idempotency_key: str | None = None,
        *,
        for_alias: str | None = None,
        attach: bool = False,
    ) -> Job:
        """Makes one job, however often the request has to be sent.

        `for_alias` is the alias that it is meant for. With `attach`, a `topk` job's lists become
        an artifact of the job that it lists.
        """
        given = {"for_alias": for_alias, "attach": attach}
        query = {name: value for name, value in given.items() if value}
        arguments: dict[str, Any] = {
            "json": spec,
            "params": query,
            "headers": _keyed(idempotency_key),
        }
        return Job.model_validate(self._request("POST", _route("jobs"), **arguments))

    def estimate(self, spec: Mapping[str, Any]) -> Estimate:
        return Estimate.model_validate(self._request("POST", _route("jobs", "estimate"), json=spec))

    def job(self, job_id: str, wait: float = 0) -> Job:
        answer = self._request("GET", _route("jobs", job_id), params={"wait": wait})
        return Job.model_validate(answer)

    def wait_for_job(self, job_id: str, on_update: Callable[[Job], None] = _ignore) -> Job:
        """Returns once it has succeeded, failed or been cancelled."""
        return _wait(lambda: self.job(job_id, wait=0.5), on_update)

    def jobs(
        self,
        status: str | None = None,
        dataset: str | None = None,
        name: str | None = None,
        search: str | None = None,
        model: str | None = None,
        finished: bool | None = None,
    ) -> Iterator[Job]:
        """`search` is a part of a name or an id."""
        filters = {"status": status, "dataset": dataset, "name": name, "model": model}
        items = self._items(["jobs"], **filters, search=search, finished=finished)
        return map(Job.model_validate, items)

    def cancel(self, job_id: str) -> Job:
        return Job.model_validate(self._request("POST", _route("jobs", job_id, "cancel")))

    def delete_job(self, job_id: str) -> None:
        self._request("DELETE", _route("jobs", job_id), repeatable=False)

    def promote(
        self, name: str, job_id: str, keep: int | None = None, replaces: str | None = None
    ) -> Alias:
        """Point `@name` at a job. With `keep`, the alias's jobs beyond that many are deleted.

        With `replaces`, it is refused unless the alias still points at that job.
        """
        body = {"job": self._pinned(job_id), "keep": keep, "replaces": replaces}
        return Alias.model_validate(self._request("PUT", _alias_route(name), json=body))

    def rollback(self, name: str) -> Alias:
        """Point `@name` at the job before."""
        answer = self._request("POST", _alias_route(name, "rollback"), repeatable=False)
        return Alias.model_validate(answer)

    def alias(self, name: str) -> Alias:
        return Alias.model_validate(self._request("GET", _alias_route(name)))

    def aliases(self) -> Iterator[Alias]:
        return map(Alias.model_validate, self._items(["aliases"]))

    def delete_alias(self, name: str) -> None:
        self._request("DELETE", _alias_route(name), repeatable=False)

    def _pinned(self, job_id: str) -> str:
        """The id that `@name` stands for now, so that several requests all reach one job."""
        return self.job(job_id).id if job_id.startswith("@") else job_id

    def follow_events(self, job_id: str, on_event: Callable[[Event], None]) -> None:
        """Each of the job's events once, from its first to its end."""
        job_id, headers = self._pinned(job_id), dict[str, str]()

        def listen() -> None:
            route = _route("jobs", job_id, "events")
            with self._connection.stream("GET", route, headers=headers) as response:
                for event in _parse_events(response.iter_lines()):
                    on_event(event)
                    if event.id is not None:
                        headers["Last-Event-ID"] = event.id

        finished = False
        while not finished:  # a service that shuts down ends the stream too
            finished = self.job(job_id).finished
            self._connection.retrying(listen, progress=headers.copy)

    def artifacts(self, job_id: str) -> list[Artifact]:
        return list(map(Artifact.model_validate, self._items(["jobs", job_id, "artifacts"])))

    def rows(self, job_id: str, name: str, limit: int = 100) -> list[dict[str, Any]]:
        """The first rows of a Parquet artifact, without its vectors."""
        route = _route("jobs", job_id, "artifacts", name, "rows")
        return self._request("GET", route, params={"limit": limit})["items"]

    def download(
        self,
        job_id: str,
        folder: str | Path,
        names: Sequence[str] = (),
        on_bytes: OnBytes = _ignore,
        *,
        lists: str | None = None,
    ) -> list[Path]:
        """The named artifacts, or all stored ones. Files that are already right are left alone.

        A folder with a manifest holds one job's results. With `manifest.json`, the files replace
        another job's, and without it they are refused there. A `topk` job's lists join the job
        that they are of. `lists` is such a job, whose file is to be saved in the same step.

        For a URL such as `s3://...`, the paths returned are those within that folder.
        """
        job_id = self._pinned(job_id)
        offered = {artifact.name: artifact for artifact in self.artifacts(job_id)}
        wanted = {name: self._source(job_id, name, offered) for name in names or offered}
        if lists:
            wanted = {LISTS: self._source(lists, LISTS, {}), **wanted}
        job = _checksums(offered.values())
        with buckets.reporting(folder):
            if LISTS in job and (
                listed := job_to_join(self, folder, self.job(job_id).spec["dataset"])
            ):
                job = listed
                wanted.pop(MANIFEST, None)
            if MANIFEST not in wanted:
                folders.check_holds_no_other(folder, job)

        if not buckets.is_url(folder):
            files = self._fetch(wanted.values(), Path(folder), on_bytes)
            folders.publish(folder, files, job)
            Path(folder, f"{MANIFEST}.part").unlink(missing_ok=True)
            return [Path(folder, name) for name in files]
        staging = Path(mkdtemp(prefix="graphkiln-"))  # kept if the bucket refuses the files
        try:
            parts = self._fetch(wanted.values(), staging, on_bytes)
        except BaseException:
            shutil.rmtree(staging)
            raise
        files = {name: part.replace(staging / name) for name, part in parts.items()}
        try:
            folders.publish(folder, files, job)
        except OSError as error:
            raise DownloadError(
                f"Cannot write to {folder}: {error}. The files are kept in {staging}."
            ) from error
        shutil.rmtree(staging)
        return list(map(Path, files))

    def _source(
        self, job_id: str, name: str, offered: Mapping[str, Artifact]
    ) -> tuple[str, Artifact]:
        route = _route("jobs", job_id, "artifacts", name)
        return route, offered.get(name) or describe(self._connection, route, name)

    def _fetch(
        self, sources: Collection[tuple[str, Artifact]], folder: Path, on_bytes: OnBytes
    ) -> dict[str, Path]:
        folder.mkdir(parents=True, exist_ok=True)
        sizes = [artifact.size for _, artifact in sources]
        files: dict[str, Path] = {}

        def report(size: int) -> None:
            on_bytes(sum(sizes[: len(files)]) + size, sum(sizes))

        for route, artifact in sources:
            files[artifact.name] = download(self._connection, route, artifact, folder, report)
        return files

    def neighbors(
        self,
        job_id: str,
        id: str,
        k: int = 10,
        exclude_linked: bool = False,
        prefix: str = "",
        exact: bool = False,
    ) -> list[Candidate]:
        query = {"id": id, "k": k, "exclude_linked": exclude_linked, "prefix": prefix}
        query |= _if_set(exact=exact)
        answer = self._request("GET", _route("jobs", job_id, "neighbors"), params=query)
        return list(map(Candidate.model_validate, answer["items"]))

    def neighbor_lists(
        self,
        job_id: str,
        ids: Iterable[str],
        k: int = 10,
        exclude_linked: bool = False,
        prefix: str = "",
        exact: bool = False,
    ) -> list[NeighborList]:
        """One for each id, however many. One with an unknown id has an `error`."""
        options = {"k": k, "exclude_linked": exclude_linked, "prefix": prefix}
        answers = self._ask(
            job_id, "neighbors", "ids", id_list(ids), options | _if_set(exact=exact)
        )
        return list(map(NeighborList.model_validate, answers))

    def predict(
        self,
        job_id: str,
        queries: Iterable[Query | Mapping[str, str]],
        k: int = 10,
        filter_known: bool = True,
        prefix: str = "",
        candidates: Candidates = None,
        any_type: bool = False,
        exact: bool = False,
    ) -> list[Prediction]:
        """One for each query, however many. One with an unknown name has an `error`.

        `candidates` are ids, or a stored dataset as `{"dataset": "ds_...", "labels": [...]}`.
        """
        options = {"k": k, "filter_known": filter_known, **_narrowed(prefix, candidates)}
        options |= _if_set(any_type=any_type, exact=exact)
        asked = (Query.model_validate(each).model_dump(exclude_unset=True) for each in queries)
        answers = self._ask(job_id, "predict", "queries", asked, options)
        return list(map(Prediction.model_validate, answers))

    def recommend(
        self,
        job_id: str,
        queries: Iterable[UserQuery | Mapping[str, Any]],
        k: int = 10,
        exclude_seen: bool = True,
        candidates: Candidates = None,
        prefix: str = "",
        exact: bool = False,
    ) -> list[Recommendation]:
        """One for each query, however many: a `user`, their latest `items`, or both.

        `candidates` are as for `predict`.
        """
        options = {"k": k, "exclude_seen": exclude_seen, **_narrowed(prefix, candidates)}
        options |= _if_set(exact=exact)
        asked = (UserQuery.model_validate(each).model_dump() for each in queries)
        answers = self._ask(job_id, "recommend", "queries", asked, options)
        return list(map(Recommendation.model_validate, answers))

    def history(
        self, job_id: str, user: str, limit: int | None = 100, repeats: bool = False
    ) -> list[SeenItem]:
        """A user's items in the dataset: the latest first, or without times the heaviest.

        A `limit` of None gives them all. With `repeats`, each event is listed.
        """
        items = self._items(["jobs", job_id, "history"], **dict(first_page(user, limit, repeats)))
        return list(map(SeenItem.model_validate, islice(items, limit)))

    def score(self, job_id: str, links: Iterable[Link | Mapping[str, str]]) -> list[ScoredLink]:
        """One for each edge or triple, however many. One with an unknown name has an `error`."""
        asked = (Link.model_validate(each).model_dump(exclude_none=True) for each in links)
        return list(map(ScoredLink.model_validate, self._ask(job_id, "score", "links", asked, {})))

    def embed_nodes(
        self,
        job_id: str,
        nodes: Iterable[NewNode | Mapping[str, Any]],
        k: int | None = None,
        prefix: str = "",
        exact: bool = False,
    ) -> list[EmbeddedNode]:
        """A vector, or an `error`, for each of any number of nodes or items that the job never saw.

        A node has an `id`, and `neighbors` or `features` or both. With `k`, each answer has the
        job's nearest ones as its `neighbors`.
        """
        asked = (json.loads(NewNode.model_validate(each).model_dump_json()) for each in nodes)
        options = {"k": k, "prefix": prefix, **_if_set(exact=exact)}
        answers = self._ask(job_id, "embed", "nodes", asked, options, _EMBED_BYTES, MAX_NEW_NODES)
        return list(map(EmbeddedNode.model_validate, answers))

    def _ask(
        self,
        job_id: str,
        route: str,
        field: str,
        asked: Iterable[object],
        options: dict[str, Any],
        room: int = _BATCH_BYTES,
        questions: int = MAX_CANDIDATES,
    ) -> Iterator[Any]:
        """The answer to each question, from as many requests as it takes."""
        most = min(MAX_CANDIDATES // max(options.get("k") or 1, 1), questions)
        batches = _batches(asked, most, room)
        if len(first := list(islice(batches, 2))) > 1:
            job_id = self._pinned(job_id)
        for batch in chain(first, batches):
            body = {field: batch, **options}
            yield from self._request("POST", _route("jobs", job_id, route), json=body)["items"]

    def _items(self, route: list[str], **filters: str | int | None) -> Iterator[Any]:
        query = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = self._request("GET", _route(*route), params=query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]


def job_to_join(client: RestClient, folder: str | Path, source: str) -> folders.Checksums | None:
    """`folders.job_to_join`, for lists that a service has made from `source`."""

    def checksums() -> folders.Checksums | None:
        try:
            return _checksums(client.artifacts(source)) if source.startswith("job_") else None
        except ServiceError as error:
            if error.status != 404:  # a job may be deleted once its lists are made
                raise
            return None

    return folders.job_to_join(folder, checksums)


def _checksums(artifacts: Iterable[Artifact]) -> folders.Checksums:
    """Of the files that a job wrote itself. Lists beside other files were attached later."""
    own = {each.name: each.sha256 for each in artifacts if each.name != MANIFEST}
    return {name: own[name] for name in own if name != LISTS} or own


def id_list(ids: Iterable[object]) -> list[str]:
    """A string is one id, and not one for each of its letters."""
    return [ids] if isinstance(ids, str) else list(map(str, ids))


def first_page(user: object, limit: int | None, repeats: bool) -> HistoryRequest:
    """The first request for a history of any length."""
    size = MAX_K if limit is None else min(limit, MAX_K)
    return HistoryRequest(user=str(user), limit=size, repeats=repeats)


def _if_set(**flags: bool) -> dict[str, Any]:
    """Flags that an older service would refuse, even as false."""
    return {name: True for name, is_set in flags.items() if is_set}


def _narrowed(prefix: str, candidates: Candidates) -> dict[str, Any]:
    """The fields of a request that narrow its targets."""
    if candidates is not None:
        candidates = dict(candidates) if isinstance(candidates, Mapping) else id_list(candidates)
    return {"prefix": prefix, "candidates": candidates}


def _batches(items: Iterable[object], most: int, room: int) -> Iterator[list[object]]:
    batch: list[object] = []
    size = 0
    for item in items:
        length = len(json.dumps(item)) + 2
        if batch and (size + length > room or len(batch) >= most):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += length
    if batch:
        yield batch


def _wait(read: Callable[[], Finishing], on_update: Callable[[Finishing], None]) -> Finishing:
    while True:
        on_update(work := read())
        if work.finished:
            return work


def _parse_events(lines: Iterator[str]) -> Iterator[Event]:
    fields: dict[str, str] = {}
    for line in lines:
        if line:
            name, _, value = line.partition(":")
            fields[name] = value.removeprefix(" ")
            continue
        if "data" in fields:
            kind = fields.get("event", "message")
            yield Event(id=fields.get("id"), event=kind, data=json.loads(fields["data"]))
        fields = {}
