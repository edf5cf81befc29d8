"""The connections between a job's workers, by torch.distributed: NCCL for cards, Gloo for hosts.

Neither has authentication. So every socket is bound to the operator's address, and the only
collective is an all-to-all of bytes: PyTorch's collectives of objects would unpickle what they get.
"""

import ipaddress
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, Protocol

import numpy as np
import psutil
import torch
import torch.distributed as dist

from gpu_core.devices.device import Array
from gpu_core.engine.team.team import Endpoint, Seat, Team, as_bytes
from gpu_core.spec.errors import DeviceUnavailableError, TeamLostError
from gpu_core.spec.spec import DeviceKind

JOINING_TIMEOUTS = 4  # the workers start at different moments, and PyTorch is slow to import
_BEAT_SECONDS = 1
# A worker may wait for hours while the leader evaluates. It is the heartbeat that gives up.
_NO_TIMEOUT = timedelta(days=20)

log = logging.getLogger(__name__)


class Host(Protocol):
    """What a link needs from the process that it runs in."""

    def announce(self, endpoint: Endpoint) -> None:
        """On the leader: let the other workers know where it listens."""

    def leader(self) -> Endpoint:
        """On the others: wait for that."""

    def is_waiting(self) -> None:
        """Called about once a second while this worker waits for another that is busy."""

    def abandon(self, error: TeamLostError) -> None:
        """End the process. It is called from a thread, since the main one may be blocked."""


def join(seat: Seat, kind: DeviceKind, host: Host) -> Team:
    """Connect with the other workers. Raises TeamLostError."""
    seconds = JOINING_TIMEOUTS * seat.timeout_seconds
    late = TeamLostError(
        f"The job's workers did not reach each other in {seconds:g} s. Check "
        "GRAPHKILN_CLUSTER_ADDRESS on each, and that no firewall stands between them."
    )
    # PyTorch's own timeouts do not cover a peer that accepts a connection and then says nothing.
    timer = threading.Timer(seconds, host.abandon, [late])
    timer.daemon = True
    timer.start()
    try:
        with _losing_touch():
            return Team(seat.rank, seat.size, _Link(seat, kind, host, timedelta(seconds=seconds)))
    finally:
        timer.cancel()


class _Link:
    def __init__(self, seat: Seat, kind: DeviceKind, host: Host, patience: timedelta) -> None:
        self._seat, self._host = seat, host
        store = _store(seat, host, patience)
        self._groups = {name: _gloo(store, name, seat, patience) for name in ("cpu", "heartbeat")}
        if kind == "cuda":
            self._groups["cuda"] = _nccl(store, seat)
        self._is_waiting, self._completed = False, 0
        self._closing = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def all_to_all(
        self, outbox: Array, sent: Sequence[int], inbox: Array, received: Sequence[int]
    ) -> None:
        group = self._groups["cpu" if isinstance(outbox, np.ndarray) else "cuda"]
        self._is_waiting = True
        try:
            _all_to_all(group, outbox, sent, inbox, received, _NO_TIMEOUT)
        finally:
            self._is_waiting, self._completed = False, self._completed + 1

    def close(self) -> None:
        self._closing.set()
        self._heart.join()
        if nccl := self._groups.get("cuda"):
            nccl.abort()  # nothing is under way, and unlike `shutdown` this waits for no peer
        self._groups.clear()

    def _beat(self) -> None:
        """Give up once a worker does not answer, or all have been waiting for each other."""
        size, seconds = self._seat.size, self._seat.timeout_seconds
        sizes, states = [3 * 8] * size, np.zeros((size, 3), np.int64)
        waiting, completed, closing = states.T
        moved_at, moves = time.monotonic(), 0
        try:
            while not closing.all():
                self._closing.wait(min(_BEAT_SECONDS, seconds / 10))
                state = self._is_waiting, self._completed, self._closing.is_set()
                outbox, timeout = np.array([state] * size, np.int64), timedelta(seconds=seconds)
                group = self._groups["heartbeat"]
                _all_to_all(group, as_bytes(outbox), sizes, as_bytes(states), sizes, timeout)
                if not (waiting | closing).all() or completed.sum() > moves:
                    moved_at, moves = time.monotonic(), completed.sum()
                elif time.monotonic() - moved_at > seconds:
                    raise TeamLostError(f"No data passed between its workers for {seconds:g} s.")
                if self._is_waiting:
                    self._host.is_waiting()
        except TeamLostError as error:
            if not self._closing.is_set():  # by then, this worker needs nothing from the others
                self._host.abandon(error)


def _all_to_all(
    group: Any,
    outbox: Array,
    sent: Sequence[int],
    inbox: Array,
    received: Sequence[int],
    timeout: timedelta,
) -> None:
    source = torch.from_dlpack(outbox)[: sum(sent)]
    target = torch.from_dlpack(inbox)[: sum(received)]
    options = dist.AllToAllOptions()
    options.timeout = timeout
    with _losing_touch():
        group.alltoall_base(target, source, received, sent, options).wait()
        if target.is_cuda:  # where `wait` only orders PyTorch's own stream
            torch.cuda.current_stream(target.device).synchronize()


@contextmanager
def _losing_touch() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # which is all that Gloo raises
        log.warning("The connection failed: %s", str(error).partition("\n")[0])
        raise TeamLostError(
            "It lost touch with another of its workers, which died, froze or was cut off."
        ) from error


def _store(seat: Seat, host: Host, patience: timedelta) -> Any:
    """Where the workers leave their addresses for each other."""
    connect: Callable[..., Any] = dist.TCPStore
    if seat.rank:
        return connect(*host.leader(), seat.size, False, patience)
    # Left to make its own socket, the store would listen on all of the host's addresses.
    listener = socket.create_server((seat.address, 0), family=_family(seat.address))
    host.announce(endpoint := Endpoint(seat.address, listener.getsockname()[1]))
    own = {"wait_for_workers": False, "master_listen_fd": listener.detach()}
    return connect(*endpoint, seat.size, True, patience, **own)


def _gloo(store: Any, name: str, seat: Seat, patience: timedelta) -> Any:
    gloo: Any = dist.ProcessGroupGloo
    options = gloo._Options()  # the public way takes only an interface, and not one address
    options._devices = [gloo.create_device(hostname=seat.address)]
    options._timeout, options._threads = patience, 1
    return gloo(dist.PrefixStore(name, store), seat.rank, seat.size, options)


def _nccl(store: Any, seat: Seat) -> Any:
    if not (dist.is_nccl_available() and torch.cuda.is_available()):
        raise DeviceUnavailableError(
            f"PyTorch {torch.__version__} on a worker cannot use its card. Install a build for "
            "that worker's CUDA, or set `resources.device` to cpu."
        )
    family = _family(seat.address)
    os.environ |= {
        "NCCL_SOCKET_IFNAME": f"={_interface(seat.address, family)}",
        "NCCL_SOCKET_FAMILY": family.name,
        "NCCL_RAS_ENABLE": "0",  # which would listen on a port of its own
        "TORCH_NCCL_ENABLE_MONITORING": "0",
        "TORCH_NCCL_DUMP_ON_TIMEOUT": "0",
    }
    store.set(f"card-{seat.rank}", str(torch.cuda.get_device_properties(0).uuid))
    if len({store.get(f"card-{rank}") for rank in range(seat.size)}) < seat.size:
        # NCCL refuses two ranks on one card, unless it takes them for two hosts.
        os.environ["NCCL_HOSTID"] = f"graphkiln-{seat.rank}"
    nccl: Any = dist.ProcessGroupNCCL
    options = nccl.Options()
    options._timeout = _NO_TIMEOUT
    group = nccl(dist.PrefixStore("cuda", store), seat.rank, seat.size, options)
    # NCCL connects on first use, which is to be part of joining and within its time.
    outbox, inbox = torch.zeros((2, seat.size), dtype=torch.uint8, device="cuda")
    _all_to_all(group, outbox, [1] * seat.size, inbox, [1] * seat.size, _NO_TIMEOUT)
    return group


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ipaddress.ip_address(address).version == 6 else socket.AF_INET


def _interface(address: str, family: socket.AddressFamily) -> str:
    """NCCL is told an interface, and listens on its first address."""
    for name, entries in psutil.net_if_addrs().items():
        if next((it.address for it in entries if it.family == family), None) == address:
            return name
    raise DeviceUnavailableError(
        "On a GPU, a worker's GRAPHKILN_CLUSTER_ADDRESS must be the first address of its network "
        "interface, since NCCL would listen on that one."
    )
