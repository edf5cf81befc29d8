"""A process that imports the libraries once, and forks an attempt for each request.

It never runs work, so it has no CUDA context and none of the kernels' or the storage's threads.
"""

import gc
import importlib
import os
import socket
from collections.abc import Callable

from threadpoolctl import ThreadpoolController


def serve(attempt: Callable[[str], None]) -> None:
    """Standard input is a socket. A request is a purpose and two pipes, and its answer a pid."""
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
            attempt(purpose.decode())
        for pipe in pipes:
            os.close(pipe)
        if os.waitpid(parent, 0)[1]:  # it could not fork, and the worker must not wait for a pid
            os._exit(1)
        requests.send(b"adopted")
