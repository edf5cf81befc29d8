"""One worker's pass over the queue: what starts now, and what everything else waits for."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpu_core.data.readers.containers import host_bytes_to_read
from gpu_core.job.spec import JobSpec
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import DeviceUnavailableError, DoesNotFitError
from jobstore.admission.decisions import Decision, Refuse, Start, Wait
from jobstore.admission.idle import idle_processes, make_way
from jobstore.admission.ledger import Ledger, Reservation, rank_of, room
from jobstore.admission.machine import Demand, Device, Limits, Machine, exceeded
from jobstore.admission.refusal import best_fit
from jobstore.admission.sizing import Fit, Sizing
from jobstore.database.connection import now
from jobstore.database.tables import DatasetRow, JobRow, LeaseRow, WorkerRow
from jobstore.errors import describe_planning_failure
from jobstore.settings import Settings
from jobstore.sizes import readable

PARSE_PRIORITY = 10_000  # above any job: parsing is short, and a user is waiting for it
PARSE_GROWTH = 4
MAX_WEIGHED_JOBS = 200


class Scheduler:
    def __init__(
        self, machine: Machine, free_memory: Callable[[], Limits], settings: Settings
    ) -> None:
        self._machine = machine
        self._free_memory = free_memory
        self._settings = settings
        self._sizings: dict[tuple[str, int], Sizing] = {}

    def decide(
        self, session: Session, workers: Sequence[WorkerRow], worker_id: str
    ) -> list[Decision]:
        """The changes to make, given the live workers. Changes nothing itself."""
        leases, idle = list(session.scalars(select(LeaseRow))), idle_processes(session)
        free = self._free_memory()
        ledger = Ledger(self._machine, leases, idle, free)
        parsing = select(DatasetRow).filter_by(status="parsing", deleted=False)
        parsing = parsing.where(DatasetRow.id.not_in(select(LeaseRow.work_id)))
        decisions = [
            self._weigh_parse(dataset, ledger, now(session))
            for dataset in session.scalars(parsing.order_by(DatasetRow.created_at))
        ]
        decisions += islice(self._weigh_jobs(session, workers, ledger), MAX_WEIGHED_JOBS)
        left = room(self._machine, [*leases, *idle], free)
        return [
            decision
            for decision in make_way(decisions, idle, left, worker_id)
            if not isinstance(decision, Wait) or decision.reason != decision.work.waiting_for
        ]

    def _weigh_parse(self, dataset: DatasetRow, ledger: Ledger, time: float) -> Decision:
        # The estimate is generous for most files and short for a few. Rather than wait for all of
        # it behind a long job, an attempt takes what there is; if it outgrows that, the next asks
        # for more.
        machine = self._machine
        bound = dataset.parse_bytes * PARSE_GROWTH**dataset.failures
        most = min(bound, machine.host_limit(ledger.ceiling))
        least = min(most, bound // PARSE_GROWTH) if dataset.failures else most // 8
        least = max(least, min(host_bytes_to_read(0), machine.host_limit(machine.capacities)))
        size = max(least, min(most, machine.host_limit(ledger.open_to_later_work())))
        demand = machine.parse_demand(size)
        reason = self._take(dataset, PARSE_PRIORITY, demand, ledger, time)
        return Wait(dataset, reason) if reason else Start(dataset, PARSE_PRIORITY, demand)

    def _weigh_jobs(
        self, session: Session, workers: Sequence[WorkerRow], ledger: Ledger
    ) -> Iterator[Decision]:
        machines = [Machine.model_validate(worker.machine) for worker in workers]
        mustered = now(session) - workers[0].started_at >= self._settings.muster_seconds
        known, self._sizings = self._sizings, {}
        stranded: list[Decision] = []  # these come last, so that they cannot crowd out the rest
        for job in _queued_jobs(session):
            try:
                sizing = known.get((job.id, job.attempt)) or _sizing_of(job)
                self._sizings[job.id, job.attempt] = sizing
                if decision := self._weigh_job(job, sizing, machines, ledger, now(session)):
                    yield decision
            except Exception as error:
                # A job that some worker could once hold waits for that worker to come back.
                is_stranded = isinstance(error, DeviceUnavailableError | DoesNotFitError)
                if is_stranded and (job.plan or not mustered):
                    stranded.append(Wait(job, f"a worker that can hold it. {error}"))
                else:
                    yield Refuse(job, describe_planning_failure(error, job.id))
        yield from stranded

    def _weigh_job(
        self, job: JobRow, sizing: Sizing, machines: list[Machine], ledger: Ledger, time: float
    ) -> Decision | None:
        """None leaves the job to other workers."""
        machine = self._machine
        kind = best_fit(sizing, machines).kind
        fit = sizing.on(machine, kind, machine.capacities)
        if fit is None or not fit.plan.fits:
            return None
        if self._has_waited(job, time) and not self._choose(fit, ledger.ceiling):
            # Other programs are keeping memory that the plan counted on.
            coarse = {pool: _round_down(limit) for pool, limit in ledger.ceiling.items()}
            smaller = sizing.on(machine, kind, coarse)
            fit = smaller if smaller and smaller.plan.fits else fit
        devices = (
            self._choose(fit, ledger.open_to_later_work(), roomiest_first=True)
            or self._choose(fit, ledger.ceiling)
            or fit.devices
        )
        demand = machine.job_demand(fit.plan, devices)
        if reason := self._take(job, job.priority, demand, ledger, time):
            return Wait(job, reason, fit.plan)
        return Start(job, job.priority, demand, devices, fit.plan)

    def _choose(self, fit: Fit, limits: Limits, roomiest_first: bool = False) -> list[Device]:
        """Enough devices for the plan within `limits`, or none."""
        devices = self._machine.devices_of(fit.kind)
        if roomiest_first:
            devices.sort(key=lambda device: (-limits[device.slots], -limits[device.pool]))
        chosen: list[Device] = []
        for device in devices:
            if not exceeded(self._machine.job_demand(fit.plan, [*chosen, device]), limits):
                chosen.append(device)
            if len(chosen) == len(fit.devices):
                return chosen
        return []

    def _take(
        self, work: DatasetRow | JobRow, priority: int, demand: Demand, ledger: Ledger, time: float
    ) -> str | None:
        """Reserve all of `demand`, or none of it and say what is lacking."""
        reservation = Reservation(rank_of(priority, work.created_at), demand)
        if not exceeded(demand, ledger.open_to_later_work()):
            ledger.reserve(reservation)
            return None
        if pool := exceeded(demand, ledger.ceiling):
            return f"{self._amount(demand, pool)}, which other programs are using"
        if self._has_waited(work, time):
            ledger.hold(reservation)
        if pool := exceeded(demand, ledger.available):
            return self._amount(demand, pool)
        return "its turn: memory is being kept for work that is ahead in the queue"

    def _has_waited(self, work: DatasetRow | JobRow, time: float) -> bool:
        return time - work.queued_at >= self._settings.patience_seconds

    def _amount(self, demand: Demand, name: str) -> str:
        pool = self._machine.pools[name]
        return pool.label if pool.unit == "slots" else f"{readable(demand[name])} of {pool.label}"


def _queued_jobs(session: Session) -> Iterator[JobRow]:
    """In order. Rows are loaded as they are reached, since a long queue's tail rarely is."""
    order = (JobRow.priority.desc(), JobRow.created_at)
    queued = select(JobRow).filter_by(status="queued").where(JobRow.counts.is_not(None))
    ids = session.scalars(queued.with_only_columns(JobRow.id).order_by(*order)).all()
    for start in range(0, len(ids), MAX_WEIGHED_JOBS):
        batch = queued.where(JobRow.id.in_(ids[start : start + MAX_WEIGHED_JOBS]))
        yield from session.scalars(batch.order_by(*order)).all()


def _round_down(size: int) -> int:
    """To five binary digits, so that a wavering reading does not make a new plan each time."""
    dropped = max(size.bit_length() - 5, 0)
    return size >> dropped << dropped


def _sizing_of(job: JobRow) -> Sizing:
    return Sizing(
        JobSpec.model_validate(job.spec), Counts.model_validate(job.counts), job.offer_limit
    )
