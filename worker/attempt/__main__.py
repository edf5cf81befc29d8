"""`python -m worker.attempt ROLE` imports what the role needs, then waits for its one order."""

import importlib
import logging
import os
import re
import signal
import sys

from gpu_core.errors import GraphkilnError, OutOfMemoryError
from gpu_core.observer import Suspended
from jobstore.errors import describe
from worker.attempt.channel import Channel, LogForwarder


def main(role: str) -> None:
    # A service manager may signal every process. Stopping is the supervisor's to arrange.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    channel = Channel()
    logging.root.addHandler(LogForwarder(channel))
    try:
        run = importlib.import_module(f"{__package__}.{role}").run
        how, details = "succeeded", run(channel.order(), channel)
    except Suspended:
        how, details = "handed_back", {}
    except OutOfMemoryError as error:
        how, details = "out_of_memory", describe(error)
    except MemoryError:
        how, details = "out_of_memory", describe(OutOfMemoryError("The host ran out of memory."))
    except GraphkilnError as error:
        how, details = "failed", describe(error)
    except Exception as error:
        logging.exception("attempt crashed")
        cause = f"{type(error).__name__}: {_without_locations(str(error))[:500]}"
        how, details = "lost", {"code": "crashed", "detail": cause}
    channel.send("end", how=how, details=details)
    os._exit(0)  # the reservation is held until this process has gone, so skip the teardown


def _without_locations(message: str) -> str:
    return re.sub(r"\S*/\S+", "<path>", message)


if __name__ == "__main__":
    main(sys.argv[1])
