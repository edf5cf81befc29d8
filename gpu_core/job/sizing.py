"""Whether a job could run on an idle machine, with which plan, and if not, what would fit."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from gpu_core.job.machine import Limits, Machine, OfferedDevice, exceeded
from gpu_core.job.plan import WORKERS, plan, resolve, warnings_of
from gpu_core.job.spec import TrainingSpec
from gpu_core.job.team import capacities_of, choose_team, cluster_of
from gpu_core.planning.plan import Plan, least_practical_limit, practical_partitions
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import (
    DeviceUnavailableError,
    DoesNotFitError,
    GraphkilnError,
    SpecError,
    describe,
)
from gpu_core.spec.fields import readable, rounded_up
from gpu_core.spec.spec import MAX_WORKERS, DeviceKind

Change = dict[str, Any]
"""New values for fields of the spec, by their dotted paths."""

DIM_STEP = 4  # every model can split a multiple of four
_LIMITS_TRIED = 24


@dataclass(frozen=True)
class Fit:
    kind: DeviceKind
    plan: Plan
    offer: int | None = None
    devices: Sequence[OfferedDevice] = ()
    host_limit: int | None = None


class Sizing:
    """One job's plans, remembered because the queue is weighed again and again."""

    def __init__(self, spec: TrainingSpec, counts: Counts, offer_limit: int | None = None) -> None:
        self._given = spec  # a variant chooses its defaults anew, as a new submission would
        self.spec = resolve(spec, counts)
        self.counts = counts
        self._offer_limit = offer_limit
        self._plans: dict[tuple[DeviceKind, int | None], Plan] = {}
        self._variants: dict[str, Sizing] = {}

    @property
    def kinds(self) -> list[DeviceKind]:
        wanted = self.spec.resources.device
        return ["cuda", "cpu"] if wanted == "auto" else [wanted]

    def on(self, machine: Machine, kind: DeviceKind, limits: Limits) -> Fit | None:
        """The plan for the machine's largest devices, or None if it has too few of the kind."""
        devices = sorted(machine.devices_of(kind), key=lambda device: -limits[device.pool])
        devices = devices[: self.spec.resources.devices]
        if len(devices) < self.spec.resources.devices:
            return None
        shares = Counter(pool for device in devices for pool in (device.pool, *device.within))
        offer = min(limits[pool] // count for pool, count in shares.items())
        chosen = self._plan(kind, offer)
        if self._offer_limit is not None and self._offer_limit < offer:
            smaller = self._plan(kind, self._offer_limit)
            chosen = smaller if smaller.fits else chosen
        fit = Fit(kind, chosen, offer, devices, machine.host_limit(limits))
        return self._held(fit, lambda plan: not exceeded(machine.job_demand(plan, devices), limits))

    def on_cluster(
        self, machines: Sequence[Machine], kind: DeviceKind, limits: Limits
    ) -> Fit | None:
        """The one plan for all of a job's workers, or None if too few can join."""
        found = (self.on(each, kind, limits) for each in cluster_of(machines, kind))
        fits, workers = sorted(filter(None, found), key=_preference), self.spec.resources.workers
        if len(fits) < workers:
            return None
        weakest = fits[workers - 1]
        return self._held(weakest, lambda plan: bool(choose_team(plan, kind, machines, limits)))

    def _held(self, fit: Fit, is_held: Callable[[Plan], bool]) -> Fit:
        """`fit`, if there is room for it. Several workers also try more partitions.

        Their slots may be of the host's memory, or on a card that they share.
        """
        chosen = fit.plan
        while chosen.fits and not is_held(chosen):
            finer = None
            if chosen.workers > 1 and chosen.host_bytes < (fit.host_limit or 0):
                finer = self._plan(fit.kind, chosen.overhead_bytes + chosen.device_bytes * 7 // 8)
            if finer and finer.fits and not warnings_of(finer, self.spec, self.counts):
                chosen = finer
            else:
                chosen = chosen.model_copy(update={"fits": False})
        return replace(fit, plan=chosen)

    def options(self, machines: Sequence[Machine]) -> list[Fit]:
        """Best first: plans that fit, then CUDA before the CPU, then the larger offer."""
        kinds = self.kinds
        fits: list[Fit | None]
        if not machines:
            fits = [Fit(kind, self._plan(kind, None)) for kind in kinds]
        elif self.spec.resources.workers > 1:
            fits = [self.on_cluster(machines, kind, capacities_of(machines)) for kind in kinds]
        else:
            fits = [self.on(each, kind, each.capacities) for kind in kinds for each in machines]
        return sorted(filter(None, fits), key=_preference)

    def variant(self, change: Change) -> "Sizing":
        """Raises SpecError if the changed spec does not suit the dataset."""
        if repr(change) not in self._variants:
            variant = Sizing(self._given.with_values(change), self.counts, self._offer_limit)
            self._variants[repr(change)] = self if variant.spec == self.spec else variant
        return self._variants[repr(change)]

    def _plan(self, kind: DeviceKind, offer: int | None) -> Plan:
        if (kind, offer) not in self._plans:
            self._plans[kind, offer] = plan(self.spec, self.counts, kind, offer)
        return self._plans[kind, offer]


def _preference(fit: Fit) -> tuple[bool, bool, int]:
    return not fit.plan.fits, fit.kind == "cpu", -(fit.offer or 0)


def best_fit(sizing: Sizing, machines: Sequence[Machine]) -> Fit:
    """Raises DeviceUnavailableError or DoesNotFitError if no machine could ever hold the job."""
    options = sizing.options(machines)
    if not options:
        raise _no_devices(sizing, machines)
    if not options[0].plan.fits:
        raise _too_large(sizing, options[0], machines)
    return options[0]


def forecast(sizing: Sizing, machines: Sequence[Machine]) -> dict[str, Any]:
    """The best plan, its device and the resolved spec, with the refusal that a job would get."""
    try:
        fit, refusal = best_fit(sizing, machines), None
    except GraphkilnError as error:
        # Without such a device here, the plan still tells what to rent or buy.
        fit, refusal = (sizing.options(machines) or sizing.options([]))[0], describe(error)
    spec = sizing.spec.model_dump(mode="json", exclude={"counts"})
    found = {"device": fit.kind, "capacity_bytes": fit.offer, "refusal": refusal, "spec": spec}
    warnings = [] if refusal else warnings_of(fit.plan, sizing.spec, sizing.counts)
    return fit.plan.model_dump() | found | {"warnings": warnings}


def _no_devices(sizing: Sizing, machines: Sequence[Machine]) -> DeviceUnavailableError:
    wanted = sizing.spec.resources
    most = max(len(machine.devices_of(kind)) for machine in machines for kind in sizing.kinds)
    if most == 0:
        problems = sorted({machine.cuda_problem for machine in machines if machine.cuda_problem})
        return DeviceUnavailableError(
            f"No worker has a CUDA device. {' '.join(problems)} "
            "Start a worker with a GPU, or set `resources.device` to auto or cpu."
        )
    if wanted.workers > 1:
        able = max(len(cluster_of(machines, kind)) for kind in sizing.kinds)
        return DeviceUnavailableError(
            f"The job asks for {wanted.workers} workers, and {able or 'none'} can join it. That "
            "takes a service whose workers have GRAPHKILN_CLUSTER_ADDRESS, and the same kind of "
            "device. Start more of them, or lower `resources.workers`."
        )
    return DeviceUnavailableError(
        f"The job asks for {wanted.devices} devices, and no worker has more than {most}. "
        "Lower `resources.devices`."
    )


def _too_large(sizing: Sizing, fit: Fit, machines: Sequence[Machine]) -> DoesNotFitError:
    plan, limit = fit.plan, sizing.spec.resources.memory_limit
    on_device = plan.device_bytes + plan.overhead_bytes
    if limit is not None and plan.device_bytes > limit:
        needed, available, where = plan.device_bytes, int(limit), "`resources.memory_limit` allows"
    elif fit.offer is not None and on_device > fit.offer:
        needed, available, where = on_device, fit.offer, f"the largest {fit.kind} device offers"
    else:
        needed = plan.host_bytes + (on_device * len(fit.devices) if fit.kind == "cpu" else 0)
        available, where = fit.host_limit or 0, "the host's memory offers"
    each = f" on each of its {plan.workers} workers" if plan.workers > 1 else ""
    if each and needed <= available:
        needed, each = needed * plan.workers, " on workers that share a host or a card"
    changes = list(_changes_that_fit(sizing, fit, machines))
    remedies = [_spelled(path, value) for change in changes for path, value in change.items()]
    remedy = f"It would fit {', or '.join(remedies)}." if remedies else "Use a larger machine."
    message = f"The job needs {readable(needed)}{each}, and {where} {readable(available)}. {remedy}"
    return DoesNotFitError(message, needed, available, changes)


def _spelled(path: str, value: Any) -> str:
    if value is None:
        return f"without `{path}`"
    if path == WORKERS:
        return f"with `{path}` {value}, each with a host of that size"
    return f"with `{path}` {readable(value) if path == 'resources.memory_limit' else value}"


def _higher_limits(sizing: Sizing, fit: Fit) -> Iterator[Change]:
    """Limits to try. They rise from the smallest practical plan, as buffers grow with a limit."""
    resources = sizing.spec.resources
    if resources.memory_limit is None:
        return
    partitions = resources.partitions or practical_partitions(resources, sizing.counts)
    coarse = sizing.variant({"resources.partitions": partitions})
    limit = plan(coarse.spec, sizing.counts, fit.kind).device_bytes
    limit = max(limit, least_practical_limit(sizing.counts))
    for _ in range(_LIMITS_TRIED):
        yield {"resources.memory_limit": rounded_up(limit)}
        if fit.offer is not None and limit >= fit.offer:
            return
        limit += limit // 8


def _more_workers(sizing: Sizing, fit: Fit, machines: Sequence[Machine]) -> Iterator[Change]:
    """The fewest workers that would hold the job, if each had a host like the largest."""
    resources = sizing.spec.resources
    if resources.memory_limit and fit.plan.device_bytes > resources.memory_limit:
        return
    hosts = [each for each in machines if each.devices_of(fit.kind)]
    largest = max(hosts, key=lambda each: each.host_limit(each.capacities), default=None)
    for workers in range(resources.workers + 1, MAX_WORKERS + 1) if largest else ():
        try:
            variant = sizing.variant({WORKERS: workers})
        except SpecError:
            return
        own = largest and variant.on(largest, fit.kind, largest.capacities)
        if own and own.plan.fits and not warnings_of(own.plan, variant.spec, sizing.counts):
            yield {WORKERS: workers}
            return


def _changes_that_fit(sizing: Sizing, fit: Fit, machines: Sequence[Machine]) -> Iterator[Change]:
    """The changes to the spec that would give a practical plan that fits."""

    def fits(change: Change) -> bool:
        try:
            variant = sizing.variant(change)
        except SpecError:
            return False
        plans = (option.plan for option in variant.options(machines) if option.plan.fits)
        return any(not warnings_of(each, variant.spec, sizing.counts) for each in plans)

    yield from filter(fits, [{"resources.partitions": None}])
    yield from islice(filter(fits, _higher_limits(sizing, fit)), 1)
    yield from _more_workers(sizing, fit, machines)
    yield from filter(fits, [{"optimizer.name": "sgd"}])
    dims = range(DIM_STEP, sizing.spec.dim or 0, DIM_STEP)
    if dims and fits({"dim": dims[0]}):
        yield {"dim": dims[bisect_left(dims, True, key=lambda dim: not fits({"dim": dim})) - 1]}
