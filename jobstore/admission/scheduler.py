"""One worker's pass over the queue: what starts now, and what everything else waits for.

A worker with a cluster address also sees the pools of the others that have one. It can then start a
job on several workers as it would any other, with one demand that is met in full or not at all.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from time import thread_time

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from gpu_core.data.readers.containers import HELD_IN_MEMORY, host_bytes_to_read
from gpu_core.job.machine import Demand, Limits, Machine, OfferedDevice, exceeded
from gpu_core.job.plan import WORKERS
from gpu_core.job.sizing import Fit, Sizing, best_fit
from gpu_core.job.spec import JobSpec
from gpu_core.job.team import Member, capacities_of, choose_team, cluster_of
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import DeviceUnavailableError, DoesNotFitError
from gpu_core.spec.fields import readable
from jobstore.admission.decisions import (
    JOB_GROWTH,
    PARSE_GROWTH,
    Decision,
    Refuse,
    Start,
    Wait,
    least_retry,
    outgrew_all,
    with_host_memory,
    without_room,
)
from jobstore.admission.idle import idle_processes, make_way
from jobstore.admission.ledger import Ledger, Reservation, rank_of, room
from jobstore.database.connection import now
from jobstore.database.tables import DatasetRow, JobRow, LeaseRow, WorkerRow
from jobstore.errors import describe_planning_failure
from jobstore.settings import Settings

PARSE_PRIORITY = 10_000  # above any job: parsing is short, and a user is waiting for it
LOADED_TOGETHER = 50
EXPLAINED_JOBS = 200  # those further back start if they fit, but hold nothing and give no reason
TAIL_SECONDS = 0.5  # of CPU in a pass, for those; their plans are kept, so the next gets further

JobKey = tuple[str, int]
"""A job's id and its number of attempts so far."""

Queue = dict[JobKey, float]
"""When each job was queued, in the order of their turns."""


class Scheduler:
    def __init__(
        self, machine: Machine, free_memory: Callable[[], Limits], settings: Settings
    ) -> None:
        self._machine = machine
        self._free_memory = free_memory
        self._settings = settings
        self._sizings: dict[JobKey, Sizing] = {}
        self._fits: dict[JobKey, Fit | None] = {}
        self._machines: dict[str, Machine] = {}  # of the live workers

    def decide(
        self, session: Session, workers: Sequence[WorkerRow], worker_id: str
    ) -> list[Decision]:
        """The changes to make, given the live workers. Changes nothing itself."""
        parsing = select(DatasetRow).filter_by(status="parsing", deleted=False)
        parsing = parsing.where(DatasetRow.id.not_in(select(LeaseRow.work_id)))
        base = aliased(DatasetRow)
        unready_base = select(base).where(base.id == DatasetRow.base, base.status == "parsing")
        parsing = parsing.where(~unready_base.exists())
        datasets = session.scalars(parsing.order_by(DatasetRow.created_at)).all()
        queue = _queue(session)
        self._forget_all_but(queue, workers)
        if not (datasets or queue):
            return []
        leases, idle = list(session.scalars(select(LeaseRow))), idle_processes(session)
        free = self._free_memory()
        capacities = self._capacities(workers, free)
        ledger = Ledger(capacities, leases, idle, free)
        mustered = now(session) - workers[0].started_at >= self._settings.muster_seconds
        decisions = [self._weigh_parse(dataset, ledger, now(session)) for dataset in datasets]
        decisions += self._weigh_jobs(session, queue, ledger, mustered)
        left = room(capacities, [*leases, *idle], free)
        return [
            decision
            for decision in make_way(filter(None, decisions), idle, left, worker_id)
            if not isinstance(decision, Wait) or decision.reason != decision.work.waiting_for
        ]

    def _capacities(self, workers: Sequence[WorkerRow], free: Limits) -> Limits:
        """This worker's pools, and what the other workers of its cluster last found usable."""
        if not self._machine.cluster_address:
            return self._machine.capacities
        cluster = [each for each in self._machines.values() if each.cluster_address]
        capacities = capacities_of([*cluster, self._machine])
        for worker in workers:
            for pool, size in (worker.usable or {}).items():
                if pool not in free:
                    capacities[pool] = min(capacities[pool], size)
        return capacities

    def _forget_all_but(self, queue: Queue, workers: Sequence[WorkerRow]) -> None:
        if self._machines.keys() != {worker.id for worker in workers}:
            self._machines = {each.id: Machine.model_validate(each.machine) for each in workers}
            self._fits = {}
        self._sizings = {key: each for key, each in self._sizings.items() if key in queue}
        self._fits = {key: each for key, each in self._fits.items() if key in queue}

    def _weigh_parse(self, dataset: DatasetRow, ledger: Ledger, time: float) -> Decision | None:
        # An attempt keeps to its reservation by spilling rows to scratch. So rather than wait
        # behind a long job it takes what there is. If its ids outgrow that, the next gets more.
        machine, outgrown = self._machine, dataset.outgrown_bytes or 0
        has_waited = self._has_waited(dataset.queued_at, time)
        if least_retry(outgrown) > machine.host_limit(ledger.ceiling):
            return without_room(
                dataset, machine, ledger.ceiling, self._machines.values(), has_waited
            )
        first = dataset.parse_bytes
        if dataset.kind not in HELD_IN_MEMORY:
            first = min(first, self._settings.parse_memory)
        wanted = max(first, PARSE_GROWTH * outgrown)
        most = min(wanted, machine.host_limit(ledger.ceiling))
        least = min(most, max(first, 2 * outgrown)) if outgrown else most // 8
        least = max(least, min(host_bytes_to_read(0), machine.host_limit(machine.capacities)))
        size = max(least, min(most, machine.host_limit(ledger.open_to_later_work())))
        demand = machine.parse_demand(size)
        reason = self._take(dataset, PARSE_PRIORITY, demand, ledger, has_waited)
        return Wait(dataset, reason) if reason else Start(dataset, PARSE_PRIORITY, demand)

    def _weigh_jobs(
        self, session: Session, queue: Queue, ledger: Ledger, mustered: bool
    ) -> Iterator[Decision]:
        time, waiting = now(session), 0
        stranded: list[Decision] = []  # these come last, so that they cannot crowd out the rest
        limits: Limits = {}
        stop_at = math.inf
        ahead = dict(queue)  # the jobs that this pass has not started

        def is_worth_loading(key: JobKey) -> bool:
            if key not in self._fits:
                return True
            if (fit := self._fits[key]) is None:
                return False
            if waiting < EXPLAINED_JOBS or fit.plan.workers > 1:
                return True
            if self._has_waited(queue[key], time):
                fit = self._within_reach(key, fit, ledger)
            return bool(self._choose(fit, limits))

        reached = takewhile(lambda _: thread_time() < stop_at, queue)
        for job in _load(session, filter(is_worth_loading, reached)):
            try:
                fit, holds = self._fit(job, time), waiting < EXPLAINED_JOBS
                if fit and fit.plan.workers > 1:
                    self._hold_elsewhere(session, job, ahead, ledger)
                    decision = self._weigh_team(job, fit, ledger, time, holds)
                else:
                    decision = self._weigh_job(job, fit, ledger, time, holds) if fit else None
            except Exception as error:
                # A job that some worker could once hold waits for that worker to come back.
                is_stranded = isinstance(error, DeviceUnavailableError | DoesNotFitError)
                if is_stranded and (job.plan or not mustered):
                    stranded.append(Wait(job, f"a worker that can hold it. {error}"))
                    continue
                decision = Refuse(job, describe_planning_failure(error, job.id))
            if isinstance(decision, Start):
                del ahead[job.id, job.attempt]
            waiting += isinstance(decision, Wait)
            if waiting >= EXPLAINED_JOBS:
                stop_at = min(stop_at, thread_time() + TAIL_SECONDS)
            if decision and (waiting <= EXPLAINED_JOBS or not isinstance(decision, Wait)):
                limits = ledger.open_to_later_work()
                yield decision
        yield from stranded[:EXPLAINED_JOBS]

    def _weigh_job(
        self, job: JobRow, fit: Fit, ledger: Ledger, time: float, holds: bool
    ) -> Decision | None:
        """The decision for one queued job. None leaves the job to other workers."""
        machine, key = self._machine, (job.id, job.attempt)
        has_waited = self._has_waited(job.queued_at, time)
        if has_waited:
            fit = self._within_reach(key, fit, ledger)
        if outgrown := job.outgrown_bytes:
            most = machine.host_limit(ledger.ceiling)
            if least_retry(outgrown) > most:
                return without_room(
                    job, machine, ledger.ceiling, self._machines.values(), has_waited
                )
            fit = with_host_memory(fit, machine, min(JOB_GROWTH * outgrown, most))
        devices = (
            self._choose(fit, ledger.open_to_later_work(), roomiest_first=True)
            or self._choose(fit, ledger.ceiling)
            or fit.devices
        )
        demand = machine.job_demand(fit.plan, devices)
        if reason := self._take(job, job.priority, demand, ledger, holds and has_waited):
            return Wait(job, reason, fit.plan)
        return Start(job, job.priority, demand, devices, fit.plan)

    def _weigh_team(
        self, job: JobRow, fit: Fit, ledger: Ledger, time: float, holds: bool
    ) -> Decision | None:
        """The decision for a job on several workers. All of them would make the same one."""
        machines, has_waited = list(self._machines.values()), self._has_waited(job.queued_at, time)
        turn = job.failures % len(machines)  # so that a retry tries others, if there are any
        machines = machines[turn:] + machines[:turn]

        def team_within(*choices: Limits) -> list[Member]:
            teams = (choose_team(fit.plan, fit.kind, machines, limits) for limits in choices)
            return next(filter(None, teams), [])

        if has_waited and not team_within(ledger.ceiling):
            sizing = self._sizing((job.id, job.attempt), fit)
            smaller = sizing.on_cluster(machines, fit.kind, _coarse(ledger, machines))
            fit = smaller if smaller and smaller.plan.fits else fit
        if outgrown := job.outgrown_bytes:
            cluster = cluster_of(machines, fit.kind)
            cluster.sort(key=lambda each: -each.host_limit(each.capacities))
            weakest = cluster[fit.plan.workers - 1]
            if least_retry(outgrown) > (most := weakest.host_limit(ledger.ceiling)):
                return without_room(job, weakest, ledger.ceiling, [weakest], has_waited)
            fit = with_host_memory(fit, weakest, min(JOB_GROWTH * outgrown, most))
        team = team_within(ledger.open_to_later_work(), ledger.ceiling, capacities_of(machines))
        if not team:
            return Refuse(job, outgrew_all(job))  # they share a host
        demand = sum((member.demand for member in team), Demand())
        if reason := self._take(job, job.priority, demand, ledger, holds and has_waited):
            return Wait(job, f"{len(team)} workers at once, one of which lacks {reason}", fit.plan)
        ids = {id(machine): worker_id for worker_id, machine in self._machines.items()}
        members = {ids[id(member.machine)]: member for member in team}
        return Start(job, job.priority, demand, plan=fit.plan, team=members)

    def _hold_elsewhere(self, session: Session, job: JobRow, ahead: Queue, ledger: Ledger) -> None:
        """Keep a team from the memory that other workers are holding for jobs ahead of it."""
        earlier = takewhile(lambda key: key[0] != job.id, ahead)
        overdue = (key for key in earlier if self._has_waited(ahead[key], now(session)))
        for other in _load(session, islice(overdue, EXPLAINED_JOBS)):
            sizing = self._sizings.get((other.id, other.attempt))
            if not (sizing and sizing.spec.resources.workers == 1):
                continue
            rank = rank_of(other.priority, other.created_at)
            for best in sizing.options(list(self._machines.values()))[:1]:
                for machine in cluster_of(list(self._machines.values()), best.kind):
                    if (fit := sizing.on(machine, best.kind, machine.capacities)) and fit.plan.fits:
                        demand = machine.job_demand(fit.plan, fit.devices)
                        if not exceeded(demand, ledger.ceiling):
                            ledger.hold(Reservation(rank, demand))

    def _fit(self, job: JobRow, time: float) -> Fit | None:
        """The job's fit on this machine when it is idle, or None if it is for other workers."""
        machine, key = self._machine, (job.id, job.attempt)
        if key not in self._fits:
            self._sizings[key] = self._sizings.get(key) or _sizing_of(job)
            fit: Fit | None = (best := self._best_fit(job, time))
            if best.plan.workers == 1:
                fit = self._sizing(key, best).on(machine, best.kind, machine.capacities)
            elif not machine.cluster_address:
                fit = None
            self._fits[key] = fit if fit and fit.plan.fits else None
        return self._fits[key]

    def _best_fit(self, job: JobRow, time: float) -> Fit:
        """A job that has lost workers, and has waited for them, goes on with fewer if it fits."""
        sizing, machines = self._sizings[job.id, job.attempt], list(self._machines.values())
        try:
            return best_fit(sizing, machines)
        except (DeviceUnavailableError, DoesNotFitError):
            if job.attempt and self._has_waited(job.queued_at, time):
                for workers in range(min(sizing.spec.resources.workers - 1, len(machines)), 0, -1):
                    options = sizing.variant({WORKERS: workers}).options(machines)
                    if options and options[0].plan.fits:
                        return options[0]
            raise

    def _sizing(self, key: JobKey, fit: Fit) -> Sizing:
        """The job's sizing for as many workers as `fit` has."""
        sizing, workers = self._sizings[key], fit.plan.workers
        is_as_asked = workers == sizing.spec.resources.workers
        return sizing if is_as_asked else sizing.variant({WORKERS: workers})

    def _within_reach(self, key: JobKey, fit: Fit, ledger: Ledger) -> Fit:
        """A smaller plan, if other programs keep memory that `fit` counts on and one fits."""
        if self._choose(fit, ledger.ceiling):
            return fit
        machine = self._machine
        smaller = self._sizing(key, fit).on(machine, fit.kind, _coarse(ledger, [machine]))
        return smaller if smaller and smaller.plan.fits else fit

    def _choose(
        self, fit: Fit, limits: Limits, roomiest_first: bool = False
    ) -> list[OfferedDevice]:
        """Enough devices for the plan within `limits`, or none."""
        devices = self._machine.devices_of(fit.kind)
        if roomiest_first:
            devices.sort(key=lambda device: (-limits[device.slots], -limits[device.pool]))
        chosen: list[OfferedDevice] = []
        for device in devices:
            if not exceeded(self._machine.job_demand(fit.plan, [*chosen, device]), limits):
                chosen.append(device)
            if len(chosen) == len(fit.devices):
                return chosen
        return []

    def _take(
        self, work: DatasetRow | JobRow, priority: int, demand: Demand, ledger: Ledger, holds: bool
    ) -> str | None:
        """Reserve all of `demand`, or none of it and say what is lacking.

        If it `holds`, work behind it cannot take what it is waiting for.
        """
        reservation = Reservation(rank_of(priority, work.created_at), demand)
        if not exceeded(demand, ledger.open_to_later_work()):
            ledger.reserve(reservation)
            return None
        if pool := exceeded(demand, ledger.ceiling):
            return f"{self._amount(demand, pool)}, which other programs are using"
        if holds:
            ledger.hold(reservation)
        if pool := exceeded(demand, ledger.available):
            return self._amount(demand, pool)
        return "its turn: memory is being kept for work that is ahead in the queue"

    def _has_waited(self, queued_at: float, time: float) -> bool:
        return time - queued_at >= self._settings.patience_seconds

    def _amount(self, demand: Demand, name: str) -> str:
        machines = (self._machine, *self._machines.values())
        pool = next(each.pools[name] for each in machines if name in each.pools)
        return pool.label if pool.unit == "slots" else f"{readable(demand[name])} of {pool.label}"


def _queue(session: Session) -> Queue:
    queued = select(JobRow.id, JobRow.attempt, JobRow.queued_at).filter_by(status="queued")
    queued = queued.where(JobRow.counts.is_not(None))
    rows = session.execute(queued.order_by(JobRow.priority.desc(), JobRow.created_at))
    return {(job_id, attempt): queued_at for job_id, attempt, queued_at in rows}


def _load(session: Session, keys: Iterator[JobKey]) -> Iterator[JobRow]:
    """The jobs' rows, loaded in batches as they are reached, if they are still queued."""
    while ids := [job_id for job_id, _ in islice(keys, LOADED_TOGETHER)]:
        batch = select(JobRow).filter_by(status="queued").where(JobRow.id.in_(ids))
        yield from sorted(session.scalars(batch), key=lambda job: ids.index(job.id))


def _coarse(ledger: Ledger, machines: Sequence[Machine]) -> Limits:
    """The ledger's ceiling, as the limits to make a smaller plan for."""
    coarse = {pool: _round_down(limit) for pool, limit in ledger.ceiling.items()}
    for device in (device for each in machines for device in each.devices):
        if device.pool in coarse:  # so that the card with the most left is chosen
            coarse[device.pool] = min(coarse[pool] for pool in (device.pool, *device.within))
    return coarse


def _round_down(size: int) -> int:
    """The size to five binary digits, so that a wavering reading makes no new plan each time."""
    dropped = max(size.bit_length() - 5, 0)
    return size >> dropped << dropped


def _sizing_of(job: JobRow) -> Sizing:
    return Sizing(
        JobSpec.model_validate(job.spec), Counts.model_validate(job.counts), job.offer_limit
    )
