"""A program that was written against a release keeps working in every later one."""

import sys

import pytest

from benchmarks.harness.programs import Program
from tests.releases.compatibility import broken
from tests.releases.interface import SECTIONS
from tests.releases.observations import buffer_names
from tests.releases.release import RECORDS, urls_of


@pytest.mark.parametrize("section", SECTIONS)
def test_nothing_is_gone_narrower_or_newly_required(release, upgraded, section):
    assert broken(release.interface.get(section, []), SECTIONS[section](upgraded)) == []


def test_plans_keep_the_names_of_their_buffers(release, upgraded):
    for each in release.answers["plans"]:
        assert broken(each["names"], buffer_names(upgraded, each["spec"])) == [], each["spec"]


def test_the_pages_outside_the_schema_are_served(upgraded):
    assert [upgraded.get(path).status_code for path in ("/", "/docs")] == [200, 200]


def test_the_modules_that_compose_files_run(upgraded, tmp_path, stack):
    def start(name, data, *arguments):
        variables = {f"GRAPHKILN_{key.upper()}": url for key, url in urls_of(data).items()}
        variables["PYTHONPATH"] = str(RECORDS.parents[1])
        program = Program(
            [sys.executable, "-m", *arguments], tmp_path / name, environment=variables
        )
        return stack.enter_context(program)

    programs = [
        start("health.log", upgraded.data, "worker.health"),
        start("password.log", tmp_path, "jobstore.first_start", "password", "password"),
        start("key.log", tmp_path, "jobstore.first_start", "key", "key"),
    ]
    for program in programs:
        assert program.process.wait() == 0, program.log.read_text("utf-8")
    assert (tmp_path / "password").read_text("utf-8").strip()
    assert (tmp_path / "key").read_text("utf-8").startswith("gk_")
