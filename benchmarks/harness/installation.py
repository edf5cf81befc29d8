"""The service's own commands as separate processes."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness.programs import HOST, Program, free_port

ROOT = Path(__file__).parents[2]
READY_LINES = {"api": "listening on", "worker": "worker ready", "serve": "worker ready"}


class Graphkiln(Program):
    """`graphkiln COMMAND`, with `settings` as its variables, from the packages in `source`."""

    def __init__(
        self,
        command: str,
        log: Path,
        settings: Mapping[str, Any],
        options: Sequence[str] = (),
        source: Path = ROOT,
    ) -> None:
        self._ready_line = READY_LINES[command]
        if command != "worker":
            port = free_port()
            self.url = f"http://{HOST}:{port}"
            options = [*options, "--port", str(port)]
        environment = {f"GRAPHKILN_{name.upper()}": str(value) for name, value in settings.items()}
        environment["PYTHONPATH"] = os.pathsep.join([str(source), *filter(None, sys.path)])
        arguments = [sys.executable, "-m", "graphkiln", command, *options]
        super().__init__(arguments, log, self._has_started, environment)

    def start(self) -> None:
        self._earlier_starts = self._starts()
        super().start()

    def attempts(self) -> list[psutil.Process]:
        """Its children that have been given work, and are not merely standing by."""
        given = set(map(int, re.findall(r"attempt started in process (\d+)", self.log.read_text())))
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if child.pid in given]

    def _starts(self) -> int:
        return self.log.read_text().count(self._ready_line) if self.log.exists() else 0

    def _has_started(self) -> bool:
        return self._starts() > self._earlier_starts
