"""What open event streams cost, and whether a job runs beside too many idle connections.

python -m benchmarks.connections
"""

import resource
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.harness.calls import Calls, community_graph
from benchmarks.harness.figures import print_figures
from benchmarks.harness.installation import Graphkiln

STREAMS, IDLE_CONNECTIONS, DESCRIPTORS = 300, 1100, 1024
SECONDS = 10


def percent_of_a_core(process: psutil.Process) -> float:
    time.sleep(3)
    return process.cpu_percent(SECONDS)


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        settings, log = {"devices": "cpu", "jobs_per_device": 1}, Path(folder, "log")
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, most))  # for the service alone
        service = stack.enter_context(Graphkiln("serve", log, settings, ["--data-dir", folder]))
        resource.setrlimit(resource.RLIMIT_NOFILE, (4 * DESCRIPTORS, most))
        calls = stack.enter_context(Calls(service.url))
        process = psutil.Process(service.process.pid)
        address = calls.base_url.host, calls.base_url.port

        dataset = calls.upload(community_graph(200)[0])
        running, queued = (calls.submit(dataset, dim=16, epochs=1e8) for _ in range(2))
        figures: dict[str, object] = {"percent_of_a_core_no_streams": percent_of_a_core(process)}
        for status, job in (("queued", queued), ("running", running)):
            with ExitStack() as streams:
                request = f"GET /v1/jobs/{job}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
                for _ in range(STREAMS):
                    streams.enter_context(stream := socket.create_connection(address, 60))
                    stream.sendall(request)
                    stream.recv(2**16)
                figures[f"with_streams_of_a_{status}_job"] = percent_of_a_core(process)
        for job in (queued, running):
            calls.post(f"/v1/jobs/{job}/cancel")
        print_figures(figures)

        logged = len(log.read_text().splitlines())
        for _ in range(IDLE_CONNECTIONS):
            stack.enter_context(socket.create_connection(address))
        with Calls(service.url) as newcomer:
            status = newcomer.finished(newcomer.submit(dataset, dim=16, epochs=1))["status"]
        lines = len(log.read_text().splitlines()) - logged
        print_figures({"job_beside_idle_connections": status, "log_lines": lines})


if __name__ == "__main__":
    main()
