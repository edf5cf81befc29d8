"""From the hardware and the settings to the pools and devices that a worker offers."""

import logging
import socket
from collections.abc import Callable
from importlib.util import find_spec

import psutil

from gpu_core.devices.host import allowed_cores, cpu_quota, find_container, host_id
from gpu_core.job.machine import CARD_MARGIN_BYTES, Limits, Machine, OfferedDevice, Pool
from gpu_core.spec.errors import DeviceUnavailableError
from gpu_core.spec.spec import DeviceKind
from jobstore.settings import Settings
from worker.hardware.cards import Card, attempt_environment, visible_cards
from worker.processes import AttemptProcess

HOST_SHARE = 0.9  # the rest is for the service itself and for the kernel
WARM_UP_SECONDS = 600

log = logging.getLogger(__name__)


class Hardware:
    def __init__(self, settings: Settings, worker_id: str) -> None:
        self._settings = settings
        self._worker_id = worker_id
        self._pools: dict[str, Pool] = {}
        self._gauges: dict[str, Callable[[], int]] = {}
        self._devices: list[OfferedDevice] = []
        self._uuids: dict[str, str] = {}  # by the card's name, such as `cuda:0`
        self.probes: dict[str, AttemptProcess] = {}
        """The process that has tried each card. They are the caller's, to keep or to kill."""

        cluster_address = _cluster_address(settings)
        host_pools = self._add_host()
        cuda_problem = self._add_cards(host_pools)
        self._add_device("cpu", "cpu", f"{cpu_quota() or allowed_cores()} CPU threads", host_pools)
        self.machine = Machine(
            devices=tuple(self._devices),
            host_pools=host_pools,
            parse_slots=self._add_slots("parse", "a free parsing slot", settings.parse_slots),
            pools=self._pools,
            cuda_problem=cuda_problem,
            cluster_address=cluster_address,
        )

    def free_memory(self) -> Limits:
        return {pool: gauge() for pool, gauge in self._gauges.items()}

    def start_process(self, purpose: str) -> AttemptProcess:
        uuids = [self._uuids[card] for card in purpose.split(",") if card in self._uuids]
        return AttemptProcess(purpose, attempt_environment(uuids))

    def _add_host(self) -> tuple[str, ...]:
        host = f"host-{host_id()}"
        capacity = int(psutil.virtual_memory().total * HOST_SHARE)
        self._pools[host] = Pool(label="the host's memory", capacity=capacity)
        self._gauges[host] = lambda: psutil.virtual_memory().available
        pools = [host]
        if container := find_container():
            pools.append(f"{host}/cgroup-{container.folder.stat().st_ino}")
            capacity = int(container.limit * HOST_SHARE)
            self._pools[pools[-1]] = Pool(label="the container's memory", capacity=capacity)
            self._gauges[pools[-1]] = container.free_bytes
        if allowance := self._settings.host_memory_capacity:
            pools.append(f"{pools[-1]}/allowance")
            self._pools[pools[-1]] = Pool(label="the host's memory", capacity=allowance)
        return tuple(pools)

    def _add_cards(self, host_pools: tuple[str, ...]) -> str | None:
        """Offer each card that works. If none does, return the reason."""
        if self._settings.devices == "cpu":
            return "GRAPHKILN_DEVICES is set to cpu."
        cards: list[Card] = []
        try:
            cards = visible_cards()
        except DeviceUnavailableError as error:
            problem = str(error)
        for index, card in enumerate(cards):
            try:
                self._add_card(f"cuda:{index}", card, host_pools)
            except DeviceUnavailableError as error:
                problem = str(error)
                log.warning("cuda:%d cannot be used: %s", index, problem)
        if self._devices:
            return None
        if self._settings.devices == "cuda":
            raise DeviceUnavailableError(f"{problem} Set GRAPHKILN_DEVICES=auto to use the CPU.")
        return problem

    def _add_card(self, name: str, card: Card, host_pools: tuple[str, ...]) -> None:
        total = card.total_bytes()
        self._uuids[name] = card.uuid
        description = self._warm_up(name)
        if total is None:  # unified memory: what the card takes, the host loses
            capacity = min(self._pools[pool].capacity for pool in host_pools)
            within = (*host_pools, card.uuid)
        else:
            capacity, within = total - CARD_MARGIN_BYTES, (card.uuid,)
            self._gauges[card.uuid] = card.free_bytes
        self._pools[card.uuid] = Pool(label=f"memory on {name}", capacity=capacity)
        self._add_device(name, "cuda", description, within)

    def _warm_up(self, device: str) -> str:
        process = self.start_process(device)
        problem = f"The card did not answer in {WARM_UP_SECONDS} s."
        while (message := process.next_message(WARM_UP_SECONDS)) and message["type"] == "log":
            log.log(message["level"], "%s", message["text"])
        if message and message["type"] == "ready":
            self.probes[device] = process
            return message["description"]
        process.kill()
        raise DeviceUnavailableError(message["details"]["detail"] if message else problem)

    def _add_device(
        self, name: str, kind: DeviceKind, description: str, within: tuple[str, ...]
    ) -> None:
        settings, count = self._settings, self._settings.logical_devices
        share = min(self._pools[pool].capacity for pool in within) // count
        for index in range(count):
            logical = name if count == 1 else f"{name}/{index}"
            pool = f"{within[-1]}/device-{index}"
            capacity = min(share, settings.memory_capacity or share)
            self._pools[pool] = Pool(label=f"memory on {logical}", capacity=capacity)
            slots = self._add_slots(logical, f"a free slot on {logical}", settings.jobs_per_device)
            self._devices.append(
                OfferedDevice(
                    name=logical,
                    kind=kind,
                    description=description,
                    pool=pool,
                    within=within,
                    slots=slots,
                )
            )

    def _add_slots(self, name: str, label: str, count: int) -> str:
        pool = f"{self._worker_id}/{name}"
        self._pools[pool] = Pool(label=label, capacity=count, unit="slots")
        return pool


def _cluster_address(settings: Settings) -> str | None:
    """Raises DeviceUnavailableError now, if a job on several workers would fail here later."""
    if not (address := settings.cluster_address):
        return None
    if not find_spec("torch"):
        raise DeviceUnavailableError(
            "GRAPHKILN_CLUSTER_ADDRESS needs PyTorch. Install graphkiln with the extra `cluster`."
        )
    try:
        with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as probe:
            probe.bind((str(address), 0))
    except OSError as error:
        raise DeviceUnavailableError(
            f"GRAPHKILN_CLUSTER_ADDRESS is {address}, which is not an address of this host "
            f"({error.strerror}). In a container, use the host's network."
        ) from error
    return str(address)
