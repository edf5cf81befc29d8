"""Watching one attempt: renew its lease, record what it reports, stop it, and publish its end."""

import logging
import shutil
import threading
import time
from dataclasses import asdict

from sqlalchemy.orm import Session

from gpu_core.data.readers.options import picks_among
from gpu_core.engine.team.team import Seat
from gpu_core.job.machine import Machine
from gpu_core.spec.errors import OutOfMemoryError, describe
from gpu_core.spec.fields import readable
from jobstore.admission.idle import keep_until_exit
from jobstore.database.connection import OUTAGES
from jobstore.database.tables import DatasetRow, JobRow, LeaseRow, leases_of
from jobstore.storage.layout import scratch_name
from jobstore.store import Store
from jobstore.work import events, leases
from jobstore.work.claims import Claim
from jobstore.work.leases import Ending
from worker.attempt.channel import Message, as_seen
from worker.processes import CUT_OFF, AttemptProcess, StallWatch

EVENT_SPACING = 0.005  # of the time run so far, so that a long job has thousands, not millions

TICK_SECONDS = 0.2
YOUNG_SECONDS = 30  # after this, a few seconds of one core no longer matter to a job


def order_for(claim: Claim, store: Store) -> Message:
    """What an attempt's process is told to do. It has no database to look anything up in."""
    work = claim.start.work
    order = {"work_id": work.id, "attempt": work.attempt, "location": asdict(store.location)}
    order["member"], settings = claim.lease.member, store.settings
    order["pulse_seconds"] = settings.attempt_stall_seconds / 10
    if isinstance(work, JobRow):
        if work.plan and (workers := work.plan["workers"]) > 1:
            address, timeout = str(settings.cluster_address), settings.cluster_timeout_seconds
            order["seat"] = Seat(claim.lease.member, workers, address, timeout)._asdict()
        return order | {
            "spec": work.spec,
            "plan": work.plan,
            "devices": [
                as_seen(device.physical_name, claim.start.purpose) for device in claim.start.devices
            ],
            "inputs": {name: asdict(stored) for name, stored in claim.inputs.items()},
            "checkpoints": [checkpoint["folder"] for checkpoint in work.checkpoints],
        }
    order["allowance"] = asdict(claim.allowance)
    if base := claim.base:
        # An appended one's other options were partly inherited, and its `reading` has their gist.
        given = picks_among(base.options) if base.base else base.options
        order["base"] = {"folder": base.result_folder, "reading": base.reading, "options": given}
    limits = store.settings.read_limits.model_dump()
    return order | {"kind": work.kind, "name": work.name, "options": work.options, "limits": limits}


class Reports:
    """What an attempt reports, on its way from the pipe to the database."""

    def __init__(self) -> None:
        self.stage = "load"
        self.unrecorded: list[Message] = []
        """The messages that no committed transaction has recorded yet."""

        self._started = time.monotonic()
        self._next_progress_event = 0.0

    def add(self, message: Message) -> None:
        self.stage = message.get("stage", self.stage)
        self.unrecorded.append(message)

    def record(self, session: Session, lease: LeaseRow) -> set[str]:
        """Write the unrecorded messages, and return the checkpoints that they replace."""
        if not self.unrecorded:
            return set()
        if lease.work_id.startswith(DatasetRow.id_prefix):
            session.get_one(DatasetRow, lease.work_id).progress = self.unrecorded[-1]["progress"]
            return set()
        if lease.member:  # the leader speaks for the job
            lease.allocated |= any(_has_trained(message) for message in self.unrecorded)
            return set()
        job = session.get_one(JobRow, lease.work_id)
        checkpoints = {checkpoint["folder"] for checkpoint in job.checkpoints}
        for message in self.unrecorded:
            if message["type"] == "stage" and message["stage"] != job.stage:
                job.stage = message["stage"]
                events.record(session, job, "stage")
            elif message["type"] == "checkpoint":
                checkpoints.add(message["folder"])
                leases.record_checkpoint(session, job, message["folder"], message["fraction"])
            elif message["type"] == "listening":
                for each in leases_of(session, job.id):
                    each.leader = message["endpoint"]
            elif message["type"] == "trial":
                events.record_trial(session, job, message["trial"])
            elif message["type"] == "progress":
                lease.allocated = job.progress is not None  # pages are touched by the second report
                job.progress = message["progress"]
                elapsed = time.monotonic() - self._started
                if elapsed >= self._next_progress_event:
                    self._next_progress_event = elapsed + max(0.5, elapsed * EVENT_SPACING)
                    events.record(session, job, "progress")
        return checkpoints - {checkpoint["folder"] for checkpoint in job.checkpoints}


def _has_trained(message: Message) -> bool:
    return message["type"] == "progress" and bool(message["progress"]["samples_per_second"])


class Supervisor:
    """The watcher of one attempt. `deadline` is its lease's end, on the monotonic clock."""

    def __init__(
        self, store: Store, machine: Machine, claim: Claim, process: AttemptProcess, deadline: float
    ) -> None:
        self._store = store
        self._machine = machine
        self._claim = claim
        self._work = claim.start.work
        self._lease = self._work.id, self._work.attempt, claim.lease.member
        self._knows_leader = not claim.lease.member
        self._host_bytes = machine.host_share(claim.start.demand)
        self._process = process
        self._deadline = deadline
        self._log = logging.LoggerAdapter(
            logging.getLogger(__name__), leases.log_fields(claim.lease)
        )
        self._started = self._last_check = time.monotonic()
        self._reports = Reports()
        uses_gpu = any(device.kind == "cuda" for device in claim.start.devices)
        self._stall = StallWatch(process, store.settings.attempt_stall_seconds, uses_gpu)
        self._stopping = threading.Event()
        self._hand_back_by: float | None = None

    def hand_back(self) -> None:
        self._stopping.set()

    def is_young_job(self) -> bool:
        return isinstance(self._work, JobRow) and time.monotonic() - self._started < YOUNG_SECONDS

    def run(self) -> None:
        """See the attempt to its end. After a success, its process may still be exiting."""
        ending = None
        self._log.info("attempt started in process %d", self._process.pid)
        try:
            self._process.renew(self._deadline)
            order = order_for(self._claim, self._store)
            self._process.send("order", **order, memory=self._host_bytes)
            ending = self._watch()
        finally:
            if ending is None or ending.how != "succeeded":
                self._process.kill()
            # Before the database is written: it may share a full disk with these files.
            scratch = scratch_name(*self._lease)
            shutil.rmtree(self._store.storage.scratch / scratch, ignore_errors=True)
        self._publish(ending)

    def _watch(self) -> Ending:
        while True:
            for message in self._process.receive(TICK_SECONDS):
                self._stall.note_life()
                if message["type"] == "end":
                    how, details = message["how"], message["details"]
                    crashed = how == "lost" and details["detail"] != CUT_OFF
                    return Ending(how, details, crashed=crashed)
                if message["type"] == "log":
                    self._log.log(message["level"], "%s", message["text"])
                elif message["type"] not in ("ready", "pulse"):
                    self._reports.add(message)
            if ending := self._overrun() or self._shutdown() or self._keep_in_touch():
                return ending

    def _overrun(self) -> Ending | None:
        work = self._work
        if time.monotonic() > self._deadline:
            return Ending.lost(CUT_OFF)
        if isinstance(work, JobRow):
            limit = work.spec["max_seconds"]
            if limit and work.run_seconds + time.monotonic() - self._started > limit:
                detail = f"The job ran past `max_seconds` ({limit:g}). Raise it, or lower `epochs`."
                return Ending("failed", {"code": "timed_out", "detail": detail})
        elif time.monotonic() - self._started > (limit := self._parse_seconds()):
            detail = (
                f"Parsing ran past {limit:,.0f} s, the limit for a file of this size. Upload its "
                "rows as CSV or Parquet, or have the operator raise GRAPHKILN_PARSE_SECONDS."
            )
            return Ending("failed", {"code": "timed_out", "detail": detail})
        reserved = self._host_bytes
        if (used := self._process.private_bytes()) > reserved:
            detail = (
                f"It took {readable(used)} of host memory, and had reserved {readable(reserved)}."
            )
            return Ending("out_of_memory", describe(OutOfMemoryError(detail)), outgrown_bytes=used)
        if self._stall.has_stalled():
            seconds = self._store.settings.attempt_stall_seconds
            return Ending.lost(f"It hung: there was no sign of life for {seconds:g} s.")
        return None

    def _parse_seconds(self) -> float:
        """Until it is parsed, a dataset stores only its upload. Its base is read too."""
        settings, base = self._store.settings, self._claim.base
        size = self._work.stored_bytes + (base.stored_bytes if base else 0)
        return settings.parse_seconds + settings.parse_seconds_per_mib * size / 2**20

    def _shutdown(self) -> Ending | None:
        if not self._stopping.is_set():
            return None
        if self._hand_back_by is None:
            self._hand_back_by = time.monotonic() + self._store.settings.shutdown_seconds
            self._process.send("suspend")
        has_nothing_to_save = self._reports.stage == "load"
        is_late = time.monotonic() > self._hand_back_by
        return Ending("handed_back") if has_nothing_to_save or is_late else None

    def _keep_in_touch(self) -> Ending | None:
        moment, lease_seconds = time.monotonic(), self._store.settings.lease_seconds
        if moment - self._last_check < TICK_SECONDS:
            return None
        self._last_check = moment
        must_write = bool(self._reports.unrecorded) or self._deadline - moment < lease_seconds * 0.8
        database = self._store.database
        obsolete: set[str] = set()
        try:
            with database.write() if must_write else database.read() as session:
                lease = leases.held(session, *self._lease)
                if lease is None:
                    return Ending.lost("Its lease ran out.")
                if lease.cancelled:
                    return Ending("cancelled")
                if lease.ending:  # which says why
                    return Ending("isolated")
                if lease.leader and not self._knows_leader:
                    self._process.send("leader", endpoint=lease.leader)
                    self._knows_leader = True
                if not must_write:
                    return None
                leases.renew(session, lease, lease_seconds, moment - self._started)
                obsolete = self._reports.record(session, lease)
        except OUTAGES as error:
            self._log.warning("could not reach the database: %s", error)
            return None
        self._reports.unrecorded.clear()
        self._deadline = moment + lease_seconds
        self._process.renew(self._deadline)
        for folder in obsolete:  # apart, because slow storage must not delay the next renewal
            threading.Thread(target=self._store.storage.delete, args=[folder], daemon=True).start()
        return None

    def _publish(self, ending: Ending) -> None:
        """Keep trying while the lease lasts. After that, a sweep queues the work again."""
        while time.monotonic() < self._deadline:
            try:
                with self._store.database.write() as session:
                    if lease := leases.held(session, *self._lease):
                        leases.renew(session, lease, 0, time.monotonic() - self._started)
                        self._reports.record(session, lease)
                        if ending.how == "succeeded":
                            keep_until_exit(session, lease, self._machine)
                        leases.end(session, lease, ending, self._store.settings)
                        return
                break
            except OUTAGES as error:
                self._log.warning("could not reach the database: %s", error)
                time.sleep(TICK_SECONDS)
        self._log.warning("attempt lost its lease, and publishes nothing")
