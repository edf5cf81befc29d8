"""`python -m worker.attempt parse|cpu|cuda:N,...` warms up until its one order, and does it.

`python -m worker.attempt forks` is the fork server.
"""

import gc
import importlib
import logging
import os
import re
import signal
import socket
import sys

from threadpoolctl import ThreadpoolController

from gpu_core.devices import start_context
from gpu_core.engine.observer import Suspended
from gpu_core.spec.errors import GraphkilnError, OutOfMemoryError, TeamLostError, describe
from worker.attempt.channel import Channel, LogForwarder, Message, as_seen, start_pulse


def main(purpose: str) -> None:
    channel = Channel()
    logging.root.addHandler(LogForwarder(channel))
    try:
        how, details = "succeeded", _work(purpose, channel)
    except Suspended:
        how, details = "handed_back", {}
    except TeamLostError as error:
        how, details = "isolated", describe(error)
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


def _work(purpose: str, channel: Channel) -> Message:
    if purpose.startswith("cuda:"):
        start_context()
    gc.disable()  # what is loaded stays for good, and searching it for garbage takes a while
    role = importlib.import_module(f"{__package__}.{'parse' if purpose == 'parse' else 'train'}")
    if not channel.ordered.is_set():
        role.stand_by(as_seen(purpose.split(",")[0], purpose), channel)
    gc.freeze()
    gc.enable()
    order = channel.order()
    start_pulse(channel, order["pulse_seconds"])
    return role.run(order, channel)


def _without_locations(message: str) -> str:
    return re.sub(r"\S*/\S+", "<path>", message)


def _serve_forks() -> None:
    """Import the libraries once, and fork an attempt for each request.

    Standard input is a socket. A request is a purpose and two pipes, and its answer a pid. This
    process never runs work, so it has no CUDA context and none of the kernels' threads.
    """
    gc.disable()
    importlib.import_module("worker.attempt.libraries")
    gc.freeze()
    thread_pools = ThreadpoolController().lib_controllers
    requests = socket.socket(fileno=os.dup(0))
    requests.send(b"ready")
    while True:
        purpose, pipes, *_ = socket.recv_fds(requests, 256, 2)
        if not purpose:
            os._exit(0)
        # The attempt's parent exits at once, so that the worker adopts it.
        if (parent := os.fork()) == 0:
            if pid := os.fork():
                requests.send(b"%d" % pid)
                os._exit(0)
            requests.close()
            os.setsid()
            for number, pipe in enumerate(pipes):
                os.dup2(pipe, number)
                os.close(pipe)
            # A fork ends OpenBLAS's threads, and 0.3.30 can deadlock if it restarts them on demand.
            for pool in thread_pools:
                pool.set_num_threads(pool.num_threads)
            main(purpose.decode())
        for pipe in pipes:
            os.close(pipe)
        if os.waitpid(parent, 0)[1]:  # it could not fork, and the worker must not wait for a pid
            os._exit(1)
        requests.send(b"adopted")


if __name__ == "__main__":
    # A service manager may signal every process. Stopping is the supervisor's to arrange.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.argv[1] == "forks":
        _serve_forks()
    else:
        main(sys.argv[1])
