"""The API and a worker in one process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from api.server import Server
from graphkiln.client.client import Client, PrivateClient
from graphkiln.workflow.terminal import complain
from jobstore.daemon import Daemon
from jobstore.settings import Settings
from worker.service import Worker


class EmbeddedService(Daemon):
    def __init__(self, settings: Settings, host: str = "127.0.0.1", port: int = 0) -> None:
        super().__init__(settings)
        self._server = Server(settings, host, port)

    @property
    def url(self) -> str:
        return self._server.url

    def _start(self, stack: ExitStack) -> None:
        stack.enter_context(self._server)
        stack.enter_context(Worker(self.settings))


@contextmanager
def _private_service() -> Iterator[str]:
    """The URL of a service on loopback, whose files are removed when it stops."""
    with TemporaryDirectory(prefix="graphkiln-") as folder:
        # Nothing would resume an unfinished job, so stopping does not wait for a checkpoint.
        settings = Settings.embedded(Path(folder), shutdown_seconds=0)
        with EmbeddedService(settings) as service:
            yield service.url


@contextmanager
def private_client() -> Iterator[Client]:
    """A client of a service that lasts as long as the block."""
    try:
        with _private_service() as url, PrivateClient(url) as client:
            yield client
    except KeyboardInterrupt:
        complain("Interrupted. The private service has stopped, and its job is cancelled.")
        raise
