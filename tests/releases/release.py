"""A release's record: the folder beside this file that is named after its version."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.harness.calls import Calls
from benchmarks.harness.installation import Graphkiln

RECORDS = Path(__file__).parent
KEY = "gk_test-key-that-guards-nothing"
SETTINGS = {"devices": "cpu", "standby_processes": 0}
ALONE = {"patience_seconds": 0}
"""With these settings, one worker at once resumes a job that had several."""


@dataclass
class Release:
    folder: Path

    @cached_property
    def answers(self):
        return json.loads((self.folder / "answers.json").read_text("utf-8"))

    def unpack(self, data):
        shutil.unpack_archive(self.folder / "data.zip", data)
        return data


def releases():
    return [Release(path.parent) for path in sorted(RECORDS.glob("*/data.zip"))]


def urls_of(data):
    """The settings that point another command at the data folder of `graphkiln serve`."""
    return {
        "database_url": f"sqlite:///{data}/graphkiln.db",
        "broker_url": f"sqla+sqlite:///{data}/broker.db",
        "storage_url": str(data / "storage"),
    }


@contextmanager
def serving(data, command="serve", **settings):
    """A client of `graphkiln serve` or `api` on that folder, with its `program` and `data`."""
    options = ["--data-dir", str(data)] if command == "serve" else []
    settings |= SETTINGS | ({} if options else urls_of(data))
    with (
        Graphkiln(command, data.with_suffix(".log"), settings, options) as program,
        Calls(program.url, KEY) as calls,
    ):
        calls.program, calls.data = program, data
        yield calls
