"""A service for the length of one call, in a process of its own.

The caller's process may have modules called `api` or `worker`, so it never imports ours.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from graphkiln.client.errors import ServiceError, UnreachableError
from graphkiln.in_memory.client import Client, PrivateClient
from graphkiln.platforms import check_service_can_run
from graphkiln.workflow.terminal import complain
from jobstore.runtime.interpreter import start_module
from jobstore.settings import Settings


@contextmanager
def private_client() -> Iterator[Client]:
    """A client of a service that lasts as long as the block."""
    check_service_can_run()
    try:
        with _service() as url, PrivateClient(url) as client:
            yield client
    except KeyboardInterrupt:
        complain("Interrupted. The private service has stopped, and its job is cancelled.")
        raise


@contextmanager
def _service() -> Iterator[str]:
    """The URL of a service on loopback, whose files are removed when it stops."""
    with TemporaryDirectory(prefix="graphkiln-") as folder:
        Settings.embedded(Path(folder))  # a wrong GRAPHKILN_* variable is the caller's error
        process = start_module(__name__, folder, {})
        assert process.stdout
        try:
            if not (line := process.stdout.readline()):
                raise UnreachableError("The private service did not start. See standard error.")
            if "url" not in (answer := json.loads(line)):
                raise ServiceError(answer["code"], answer["detail"])
            yield answer["url"]
        finally:
            process.communicate(b"\n")
