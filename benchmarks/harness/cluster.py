"""A service whose workers can train one job together, on the loopback or on hosts of their own."""

import ctypes
import os
import subprocess
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness.calls import Calls
from benchmarks.harness.installation import Graphkiln
from benchmarks.harness.programs import HOST, Program
from benchmarks.harness.servers import Postgres, Redis, find_program
from gpu_core.devices.host import BOOT_ID
from jobstore.settings import Settings

_CLONE_NEWNET = 0x40000000
_SWITCH = "10.77.0.254"


class Network:
    """Moves this process into a network namespace of its own, with a switch. It needs root.

    Nothing outside can be reached from there, and all of it goes when the process ends.
    """

    def __init__(self) -> None:
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot make a network namespace")
        _run("ip link set lo up", "ip link add switch type bridge")
        _run(f"ip address add {_SWITCH}/24 dev switch", "ip link set switch up")
        self._ports: list[str] = []

    def offer(self, url: str, port: int, folder: Path, stack: ExitStack) -> str:
        """The URL at which the hosts reach a server that listens on this namespace's loopback."""
        ends = f"TCP-LISTEN:{port},bind={_SWITCH},fork,nodelay", f"TCP:{HOST}:{port},nodelay"
        socat = find_program("socat", "Debian's socat")
        stack.enter_context(Program([socat, *ends], folder / "socat.log"))
        return url.replace(HOST, _SWITCH)

    def add_host(self, folder: Path, stack: ExitStack) -> tuple[str, list[str]]:
        """A new host's address, and the words that run a command on it.

        It has a boot id of its own, so that the service takes it for another machine.
        """
        self._ports.append(port := f"port{len(self._ports)}")
        address, log = f"10.77.0.{len(self._ports)}", folder / f"{port}.log"
        (boot_id := folder / f"{port}.id").write_text(str(uuid.uuid4()))
        script = f'mount --bind "$0" {BOOT_ID} && echo up && exec sleep infinity'
        command = ["unshare", "--net", "--mount", "sh", "-c", script, str(boot_id)]
        holder = stack.enter_context(Program(command, log, lambda: "up" in log.read_text()))
        pid = holder.process.pid
        inside = f"nsenter --target {pid} --net --mount"
        _run(f"ip link add {port} up master switch type veth peer name eth0 netns {pid}")
        _run(f"{inside} ip link set lo up", f"{inside} ip link set eth0 up")
        _run(f"{inside} ip address add {address}/24 dev eth0")
        return address, inside.split()

    def unplug(self, host: int) -> None:
        """Its packets are lost without a word."""
        _run(f"ip link set {self._ports[host]} nomaster")

    def isolate(self) -> None:
        """The hosts still reach the servers, but not each other."""
        _run(*(f"bridge link set dev {port} isolated on" for port in self._ports))

    def mend(self) -> None:
        for port in self._ports:
            _run(f"ip link set {port} master switch", f"bridge link set dev {port} isolated off")


def _run(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True)


class Worker(Graphkiln):
    def __init__(self, log: Path, settings: dict[str, Any], prefix: Sequence[str]) -> None:
        """`prefix` is a command that runs the worker's own, such as `taskset`."""
        super().__init__("worker", log, settings)
        self._command = [*prefix, *self._command]
        self.address: str = settings["cluster_address"]

    def listening(self) -> set[str]:
        """The addresses on which the worker and its processes accept connections."""
        found, worker = set(), psutil.Process(self.process.pid)
        for process in (worker, *worker.children(recursive=True)):
            with suppress(psutil.NoSuchProcess, FileNotFoundError):
                found |= {it.laddr.ip for it in process.net_connections() if it.status == "LISTEN"}
        return found


class Cluster:
    def __init__(
        self,
        folder: Path,
        stack: ExitStack,
        workers: int,
        settings: dict[str, Any],
        network: Network | None = None,
        sqlite: bool = False,
        one_core_each: bool = False,
    ) -> None:
        """With `sqlite`, that takes the place of both PostgreSQL and Redis."""
        embedded = Settings.embedded(folder)
        names = ("database_url", "broker_url", "storage_url", "muster_seconds")
        self.settings = embedded.model_dump(include=set(names)) | settings
        self.storage, remote = Path(embedded.storage_url), {}
        if not sqlite:
            postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis(folder))
            self.settings |= {"database_url": postgres.create_database(), "broker_url": redis.url}
            ports = {"database_url": postgres.port, "broker_url": redis.port}
            for name, port in ports.items() if network else ():
                remote[name] = network and network.offer(self.settings[name], port, folder, stack)
        cores, self.workers = sorted(os.sched_getaffinity(0)), list[Worker]()
        for number in range(workers):
            # NCCL can only be given an interface's first address.
            address = HOST if settings["devices"] == "cuda" else f"127.0.0.{number + 2}"
            address, prefix = network.add_host(folder, stack) if network else (address, [])
            prefix += ["taskset", "--cpu-list", str(cores[number % len(cores)])] * one_core_each
            own = self.settings | remote | {"cluster_address": address}
            self.workers.append(Worker(folder / f"worker-{number}.log", own, prefix))
        api = Graphkiln("api", folder / "api.log", self.settings)
        with ThreadPoolExecutor(workers + 1) as threads:
            list(threads.map(stack.enter_context, [api, *self.workers]))
        self.calls = stack.enter_context(Calls(api.url))
