"""What a resting `graphkiln serve` costs, and how long a small job takes from rest.

python -m benchmarks.resting --against CHECKOUT_OF_ANOTHER_VERSION
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.harness.calls import Calls, community_graph
from benchmarks.harness.figures import print_figures
from benchmarks.harness.installation import ROOT, Graphkiln
from benchmarks.harness.programs import eventually

MOST_SHARE = 0.02  # of a core


class Service:
    def __init__(self, stack: ExitStack, folder: Path, checkout: Path) -> None:
        folder.mkdir()
        options = ["--data-dir", str(folder / "data")]
        self._serve = stack.enter_context(Graphkiln("serve", folder / "log", {}, options, checkout))
        self._calls = stack.enter_context(Calls(self._serve.url))
        self._dataset = self._calls.upload(community_graph(1000)[0])
        self.run_job()  # which may have to compile

    def run_job(self) -> float:
        began = time.monotonic()
        job = self._calls.finished(self._calls.submit(self._dataset, dim=32, epochs=1))
        assert job["status"] == "succeeded", job["error"]
        return time.monotonic() - began

    def come_to_rest(self) -> None:
        """Until its standbys have been replaced and have warmed up."""

        def standbys_are_still() -> bool:
            before = self._cpu_seconds()
            time.sleep(1.5)
            after = self._cpu_seconds()
            del before[self._serve.process.pid], after[self._serve.process.pid]
            return (
                before.keys() == after.keys() and sum(after.values()) < sum(before.values()) + 0.02
            )

        eventually(standbys_are_still, 300)

    def share_of_a_core(self, seconds: float) -> float:
        before = sum(self._cpu_seconds().values())
        time.sleep(seconds)
        return (sum(self._cpu_seconds().values()) - before) / seconds

    def _cpu_seconds(self) -> dict[int, float]:
        """Of each of its processes, with those that they have seen exit."""
        serve, seconds = psutil.Process(self._serve.process.pid), {}
        for process in (serve, *serve.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                seconds[process.pid] = sum(process.cpu_times()[:4])
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="a checkout to run in turns with this one")
    parser.add_argument("--seconds", type=float, default=30, help="of rest")
    parser.add_argument("--jobs", type=int, default=15)
    options = parser.parse_args()
    checkouts = {"this": ROOT} | ({"other": options.against.resolve()} if options.against else {})
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        services = {name: Service(stack, Path(folder, name), at) for name, at in checkouts.items()}
        for service in services.values():
            service.come_to_rest()
        shares = {name: each.share_of_a_core(options.seconds) for name, each in services.items()}
        times: dict[str, list[float]] = {name: [] for name in services}
        for name, service in [*services.items()] * options.jobs:
            times[name].append(service.run_job())
            service.come_to_rest()
    for name in services:
        figures = {
            "checkout": name,
            "resting_percent_of_a_core": 100 * shares[name],
            "median_job_seconds": statistics.median(times[name]),
            "fastest_job_seconds": min(times[name]),
        }
        print_figures(figures)
    raise SystemExit(shares["this"] > MOST_SHARE)


if __name__ == "__main__":
    main()
