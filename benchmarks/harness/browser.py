"""The system's Chromium, headless."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager

from playwright.sync_api import Browser, sync_playwright

from benchmarks.harness.programs import MissingProgramError


@contextmanager
def chromium() -> Iterator[Browser]:
    if (path := shutil.which("chromium")) is None:
        raise MissingProgramError("chromium is not on PATH. Install Debian's chromium.")
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=path)) as browser,
    ):
        yield browser
