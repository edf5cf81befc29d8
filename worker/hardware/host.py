"""The host's memory, and the limit of the container that the worker runs in."""

import socket
from dataclasses import dataclass
from pathlib import Path

import psutil

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
PID_NAMESPACE = Path("/proc/self/ns/pid")


def host_id() -> str:
    """The same in all containers of one machine, which host names are not."""
    return BOOT_ID.read_text().strip() if BOOT_ID.exists() else socket.gethostname()


def pid_namespace() -> str:
    """Processes that agree on this can look each other up by pid."""
    return f"{host_id()}/{PID_NAMESPACE.stat().st_ino if PID_NAMESPACE.exists() else 0}"


@dataclass(frozen=True)
class CgroupFiles:
    mount: str
    limit: str
    usage: str
    cache_keys: tuple[str, ...]


CGROUP_FILES = {  # by the controller's name in /proc/self/cgroup, which version 2 leaves empty
    "": CgroupFiles("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": CgroupFiles(
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


@dataclass(frozen=True)
class Container:
    folder: Path
    files: CgroupFiles
    limit: int

    def free_bytes(self) -> int:
        stat = dict(line.split() for line in (self.folder / "memory.stat").read_text().splitlines())
        cache = sum(int(stat[key]) for key in self.files.cache_keys)
        return self.limit - int((self.folder / self.files.usage).read_text()) + cache


def find_container(root: Path = Path("/")) -> Container | None:
    """The tightest control group above this process, if it allows less than the host has."""
    membership = root / "proc/self/cgroup"
    found = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        if files := CGROUP_FILES.get(controller):
            own = Path(group.lstrip("/"))
            for path in (own, *own.parents):
                limit = root / "sys/fs/cgroup" / files.mount / path / files.limit
                if limit.exists() and (text := limit.read_text().strip()) != "max":
                    found.append(Container(limit.parent, files, int(text)))
    tighter = [each for each in found if each.limit < psutil.virtual_memory().total]
    return min(tighter, key=lambda each: each.limit, default=None)
