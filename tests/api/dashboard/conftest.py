import pytest

from benchmarks.harness.browser import chromium
from tests.api.dashboard.support import PATIENCE_MS
from tests.service.support import required


@pytest.fixture(scope="package")
def browser():
    with required(), chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it had no error and asked no other host.

    `refusals` are parts of the failures of requests that the test provokes.
    """
    contexts, errors, foreign = [], [], []

    def open_page(calls, path="/", refusals=(), **options):
        def on_console(message):
            is_expected = any(str(each) in message.text for each in refusals)
            if message.type == "error" and not (is_expected and "Failed to load" in message.text):
                errors.append(message.text)

        home = str(calls.base_url).rstrip("/")
        own = (f"{home}/", "data:", f"blob:{home}/")
        contexts.append(browser.new_context(base_url=home, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", lambda it: it.url.startswith(own) or foreign.append(it.url))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert (errors, foreign) == ([], [])
