"""The private service: prints its URL, and serves until its input has a line or ends."""

import json
import logging
import shutil
import sys
from pathlib import Path

from gpu_core.spec.errors import GraphkilnError
from jobstore.errors import describe
from jobstore.settings import Settings
from worker.forks import FORK_SERVER


def main(folder: Path) -> None:
    FORK_SERVER.start()  # so that its imports run beside the service's
    from graphkiln.embedded import EmbeddedService

    logging.getLogger("api.access").setLevel(logging.ERROR)  # no proxy knows this port
    try:
        # Nothing would resume an unfinished job, so stopping does not wait for a checkpoint.
        with EmbeddedService(Settings.embedded(folder, shutdown_seconds=0)) as service:
            print(json.dumps({"url": service.url}), flush=True)
            sys.stdin.readline()
    except GraphkilnError as error:
        print(json.dumps(describe(error)), flush=True)
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # the caller may have been killed


if __name__ == "__main__":
    main(Path(sys.argv[1]))
