"""The API and a worker in one process."""

from contextlib import ExitStack

from api.server import Server
from jobstore.runtime.daemon import Daemon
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
