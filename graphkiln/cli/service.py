"""`graphkiln serve`, `api` and `worker`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphkiln.cli.flags import DEFAULT_DATA_DIR, DataDir
from graphkiln.workflow.places import check_can_train
from jobstore.runtime.interpreter import import_only_own_packages

if TYPE_CHECKING:
    from jobstore.settings import Settings

_MOST_API_PROCESSES = 16
_MEMORY_PER_QUERY_BYTE = 16  # so that all processes' queries take a small share of the memory

Host = Annotated[str, Option(help="Beyond loopback, the service needs API keys.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")]


def serve(host: Host = "127.0.0.1", port: Port = 8000, data_dir: DataDir = None) -> None:
    """Run the API and a worker together. Needs no other server."""
    _prepare_process()
    from graphkiln.embedded import EmbeddedService
    from jobstore.settings import Settings

    settings = Settings.embedded(data_dir or DEFAULT_DATA_DIR)
    if "log_format" not in settings.model_fields_set:
        settings = settings.model_copy(update={"log_format": "text"})
    EmbeddedService(_for_all_cores(settings), host, port).run()


@contextmanager
def temporary_service() -> Iterator[str]:
    """The URL of a service on loopback, whose files are removed when it stops."""
    _prepare_process()
    from graphkiln.embedded import EmbeddedService
    from jobstore.settings import Settings

    logging.getLogger("api.access").setLevel(logging.ERROR)  # no proxy knows this port
    with (
        TemporaryDirectory(prefix="graphkiln-") as folder,
        # Nothing would resume an unfinished job, so stopping does not wait for a checkpoint.
        EmbeddedService(Settings.embedded(Path(folder), shutdown_seconds=0)) as service,
    ):
        yield service.url


def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone, as the GRAPHKILN_* variables configure it."""
    _prepare_process()
    from api.server import Server

    Server(_for_all_cores(settings_from_environment()), host, port).run()


def worker() -> None:
    """Run a worker alone, as the GRAPHKILN_* variables configure it."""
    _prepare_process()
    from worker.service import Worker

    Worker(settings_from_environment()).run()


def _for_all_cores(settings: "Settings") -> "Settings":
    """Spread an API's work over the cores: its connections, and each long scan."""
    import psutil

    from gpu_core.devices.host import allowed_cores, cpu_quota, find_container
    from gpu_core.results.scan import replace_blas_threads

    replace_blas_threads(cores := cpu_quota() or allowed_cores())
    if settings.api_processes or sys.platform != "linux":  # macOS's libraries do not survive a fork
        return settings
    memory = box.limit if (box := find_container()) else psutil.virtual_memory().total
    affordable = memory // (_MEMORY_PER_QUERY_BYTE * settings.query_memory)
    count = max(min(cores, affordable, _MOST_API_PROCESSES), 1)
    return settings.model_copy(update={"api_processes": count})


def _prepare_process() -> None:
    check_can_train()
    import_only_own_packages()


def settings_from_environment() -> "Settings":
    from jobstore.settings import Settings

    return Settings()
