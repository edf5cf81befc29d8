"""Telling a user why a job can never run, and what would."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from gpu_core.spec.errors import DeviceUnavailableError, SpecError
from jobstore.admission.machine import Machine
from jobstore.admission.sizing import Change, Fit, Sizing
from jobstore.errors import TooLargeToFitError
from jobstore.sizes import readable

DIM_STEP = 4  # every model can split a multiple of four


def best_fit(sizing: Sizing, machines: Sequence[Machine]) -> Fit:
    """Raises DeviceUnavailableError or TooLargeToFitError if no machine could ever hold the job."""
    options = sizing.options(machines)
    if not options:
        raise _no_devices(sizing, machines)
    if not options[0].plan.fits:
        raise _too_large(sizing, options[0], machines)
    return options[0]


def _no_devices(sizing: Sizing, machines: Sequence[Machine]) -> DeviceUnavailableError:
    wanted = sizing.spec.resources
    most = max(len(machine.devices_of(kind)) for machine in machines for kind in sizing.kinds)
    if most == 0:
        problems = sorted({machine.cuda_problem for machine in machines if machine.cuda_problem})
        return DeviceUnavailableError(
            f"No worker has a CUDA device. {' '.join(problems)} "
            "Start a worker with a GPU, or set resources.device to auto or cpu."
        )
    return DeviceUnavailableError(
        f"The job asks for {wanted.devices} devices, and no worker has more than {most}. "
        "Lower resources.devices."
    )


def _too_large(sizing: Sizing, fit: Fit, machines: Sequence[Machine]) -> TooLargeToFitError:
    plan, limit = fit.plan, sizing.spec.resources.memory_limit
    on_device = plan.device_bytes + plan.overhead_bytes
    if limit is not None and plan.device_bytes > limit:
        needed, available, where = plan.device_bytes, int(limit), "resources.memory_limit allows"
    elif fit.offer is not None and on_device > fit.offer:
        needed, available, where = on_device, fit.offer, f"the largest {fit.kind} device offers"
    else:
        needed = plan.host_bytes + (on_device * len(fit.devices) if fit.kind == "cpu" else 0)
        available, where = fit.host_limit or 0, "the host's memory offers"
    changes = list(_changes_that_fit(sizing, fit, machines))
    remedies = [
        f"without {path}" if value is None else f"with {path} {value}"
        for change in changes
        for path, value in change.items()
    ]
    remedy = f"It would fit {', or '.join(remedies)}." if remedies else "Use a larger machine."
    message = f"The job needs {readable(needed)}, and {where} {readable(available)}. {remedy}"
    return TooLargeToFitError(message, needed, available, changes)


def _changes_that_fit(sizing: Sizing, fit: Fit, machines: Sequence[Machine]) -> Iterator[Change]:
    def fits(change: Change) -> bool:
        try:
            return any(option.plan.fits for option in sizing.variant(change).options(machines))
        except SpecError:
            return False

    simple: list[Change] = [
        {"resources.partitions": None},
        {"resources.memory_limit": fit.plan.device_bytes},
        {"optimizer.name": "sgd"},
    ]
    yield from filter(fits, simple)
    dims = range(DIM_STEP, sizing.spec.dim or 0, DIM_STEP)
    if dims and fits({"dim": dims[0]}):
        yield {"dim": dims[bisect_left(dims, True, key=lambda dim: not fits({"dim": dim})) - 1]}
