"""Accepting, finding, appending to and deleting datasets."""

from contextlib import suppress

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from gpu_core.data.readers.options import COLUMN_OPTIONS, NAMING_OPTIONS
from gpu_core.spec.errors import SpecError
from jobstore.access import Owner
from jobstore.admission.ledger import NO_WORKER, live_workers
from jobstore.database.connection import OUTAGES, now
from jobstore.database.tables import (
    CleanupRow,
    DatasetRow,
    JobRow,
    Json,
    leases_of,
    unfinished_users,
)
from jobstore.errors import (
    AlreadyAppendedError,
    DatasetInUseError,
    IdempotencyKeyReusedError,
    NotFoundError,
    named_in,
)
from jobstore.store import Store
from jobstore.work import cleanup, jobs

_COPIES_IN_MEMORY = 4  # of the base's files, at most: an unweighted graph can gain weights


def visible(owner: Owner) -> Select[DatasetRow]:
    return owner.rows(DatasetRow).filter_by(deleted=False)


def get(session: Session, owner: Owner, dataset_id: str) -> DatasetRow:
    dataset = session.scalar(visible(owner).filter_by(id=dataset_id))
    if dataset is None:
        raise NotFoundError(f"There is no dataset {dataset_id!r}. GET /v1/datasets lists them.")
    return dataset


def hold_upload(store: Store, owner: Owner, dataset_id: str, size: int, ahead: int = 0) -> int:
    """Count an upload under way as `size` bytes, and up to `ahead` more. Returns the sum.

    This also puts its cleanup off. If the process dies, a sweep removes the part received.
    """
    with store.database.write() as session:
        allowance = owner.allowance(session, dataset_id)
        allowance.check(size)
        if allowance.limit is not None:
            ahead = min(ahead, allowance.limit - allowance.used - size)
        cleanup.schedule(session, dataset_id, delay=5 * store.settings.upload_stall_seconds)
        row = session.get_one(CleanupRow, dataset_id)
        row.owner, row.stored_bytes = owner.name, size + ahead
    return size + ahead


def drop_upload(store: Store, dataset_id: str) -> None:
    try:
        cleanup.tidy(store, dataset_id)
    finally:
        with suppress(*OUTAGES), store.database.write() as session:  # or its cleanup will
            session.query(CleanupRow).filter_by(work_id=dataset_id).update({"stored_bytes": 0})


def find_by_key(session: Session, owner: Owner, key: str | None) -> DatasetRow | None:
    """The dataset that an upload with this Idempotency-Key has made."""
    return session.scalar(owner.rows(DatasetRow).filter_by(idempotency_key=key)) if key else None


def check_repeats(earlier: DatasetRow, request_hash: str | None, name: str | None) -> DatasetRow:
    """The name counts too, because it can choose the format."""
    if (earlier.request_hash, earlier.name) != (request_hash, name):
        raise IdempotencyKeyReusedError(
            f"This Idempotency-Key made dataset {earlier.id} from another file, or with another "
            "name or other options. Use a new key."
        )
    return earlier


def get_base(session: Session, owner: Owner, reference: str) -> DatasetRow:
    """A job or an `@alias` stands for the dataset that it was trained on."""
    with named_in("base"):
        if reference.startswith((JobRow.id_prefix, "@")):
            reference = jobs.get(session, owner, reference).spec["dataset"]
        return get(session, owner, reference)


def appended_to(base_id: str) -> Select[DatasetRow]:
    """The unparsed uploads that are appended to a dataset, and will still read it."""
    return select(DatasetRow).filter_by(status="parsing", deleted=False, base=base_id)


def accept(
    store: Store, owner: Owner, dataset: DatasetRow, allow_repeat: bool = False
) -> DatasetRow:
    """Queue a complete upload for parsing, or return the one that has taken its key meanwhile."""
    with store.database.write() as session:
        if earlier := find_by_key(session, owner, dataset.idempotency_key):
            return check_repeats(earlier, dataset.request_hash, dataset.name)
        owner.allowance(session, dataset.id).check(dataset.upload_bytes)
        dataset.owner, dataset.status = owner.name, "parsing"
        dataset.waiting_for = None if live_workers(session) else NO_WORKER
        if dataset.base:
            _follow(dataset, get_base(session, owner, dataset.base), allow_repeat)
        dataset.stored_bytes = dataset.upload_bytes
        dataset.created_at = dataset.queued_at = now(session)
        session.add(dataset)
        session.query(CleanupRow).filter_by(work_id=dataset.id).delete()
    store.broker.wake_worker()
    return dataset


def _follow(dataset: DatasetRow, base: DatasetRow, allow_repeat: bool) -> None:
    dataset.base = base.id
    if base.status == "parsing":
        dataset.waiting_for = f"dataset {base.id}, which has not been parsed yet"
    else:
        take_over(dataset, base)
    own = {base.upload_key: base.id} if base.upload_bytes and not base.removes else {}
    dataset.base_uploads = own | (base.base_uploads or {})
    if dataset.removes:  # so that the file can be appended again
        dataset.base_uploads.pop(dataset.upload_key, None)
    elif not allow_repeat and (first := dataset.base_uploads.get(dataset.upload_key)):
        raise AlreadyAppendedError(
            f"{base.id} already has this file, which was uploaded as {first}. To count its rows "
            "twice, set `allow_repeat=true` (`--allow-repeat`)."
        )


def delete(store: Store, owner: Owner, dataset_id: str) -> None:
    with store.database.using_reserve():
        cleanup.tidy(store, *_mark_deleted(store, owner, dataset_id))


def _mark_deleted(store: Store, owner: Owner, dataset_id: str) -> list[str]:
    """Hide a dataset from its owner, and return the ids of those whose files can go."""
    with store.database.write() as session:
        dataset = get(session, owner, dataset_id)
        if user := session.scalar(unfinished_users(dataset_id).limit(1)):
            raise DatasetInUseError(
                f"Job {user} uses this dataset and has not finished. Wait for it, or cancel it."
            )
        if later := session.scalar(appended_to(dataset_id).limit(1)):
            raise DatasetInUseError(
                f"Dataset {later.id} is being appended to this one. Wait for it, or delete it."
            )
        dataset.deleted, dataset.idempotency_key = True, None
        for lease in leases_of(session, dataset_id):
            lease.cancelled = True
        return cleanup.purge_datasets(session)


def check_base(base: DatasetRow, kind: str, options: Json) -> Json:
    """The options to read the upload with. Until the base is ready, they are those given."""
    if base.error:
        raise SpecError("base", f"{base.id} could not be read. {base.error['detail']}")
    if base.kind == "vectors":
        raise SpecError("base", "Vectors cannot be a base. Upload all that are to stay together.")
    if kind != base.kind:
        raise SpecError("base", f"{base.id} is of kind {base.kind}, not {kind}. Leave `kind` out.")
    if base.status != "ready":
        return options
    fixed = _fixed_options(base)
    if kind == "text" and fixed["min_count"] > 1 and not options.get("remove"):
        raise SpecError(
            "base",
            f"{base.id} left out its rare words, which more text could make frequent. Upload all "
            "of the text together, or begin with a base that has min_count=1.",
        )
    if NAMING_OPTIONS.keys() & options:  # types settle which ids are apart
        fixed.pop("bipartite", None)
    for name, value in fixed.items():
        if options.get(name, value) != value:
            raise SpecError(
                name, f"{base.id} was read with {name}={str(value).lower()}. Leave the option out."
            )
    picks = COLUMN_OPTIONS.get(kind, set())
    earlier = (base.reading or {}).get("picks", base.options)
    # The tables of a typed graph each have columns of their own, and so may a removal.
    has_own = options.keys() & picks or options.get("remove")
    if not (has_own or NAMING_OPTIONS.keys() & {*options, *earlier}):
        options = options | {name: it for name, it in earlier.items() if name in picks}
    fixed.pop("bipartite", None)  # one table of a base's id spaces may have two, and another one
    return options | fixed


def take_over(dataset: DatasetRow, base: DatasetRow) -> None:
    """Give an upload its base's options and memory needs, once the base has been parsed."""
    dataset.options = check_base(base, dataset.kind, dataset.options)
    dataset.parse_bytes += _COPIES_IN_MEMORY * base.stored_bytes


def _fixed_options(base: DatasetRow) -> Json:
    """The base's options that decide what an id or a stored number means."""
    assert base.counts and base.reading
    read_as, directed = base.reading["read_as"], base.counts["directed"]
    if base.kind == "graph":
        return {"directed": directed, "bipartite": read_as.get("bipartite", False)}
    if base.kind == "text":
        return {"directed": directed, **{name: read_as[name] for name in ("window", "min_count")}}
    return {}
