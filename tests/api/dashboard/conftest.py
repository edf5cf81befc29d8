import pytest

from benchmarks.harness.browser import chromium
from tests.api.dashboard.support import DESK, PATIENCE_MS
from tests.service.support import required

GO_TO_VIEW = """(hash) => new Promise((shown) => {
  addEventListener("hashchange", () => shown(), { once: true });
  history.replaceState(null, "", "#");
  location.hash = hash;
})"""


def leave(page):
    """Goes to a view that asks for nothing, so that the next test hears only its own requests."""
    page.unroute_all(behavior="ignoreErrors")
    page.evaluate(GO_TO_VIEW, "#/compare")


@pytest.fixture(scope="package")
def context():
    with required(), chromium() as browser:
        context = browser.new_context()
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture(scope="package")
def shared_tab(context, service):
    """A new tab would have to load Plotly again, which takes seconds."""
    page = context.new_page()
    page.goto(str(service.base_url))
    return page


@pytest.fixture
def visit(context, service, stack, request):
    """Opens a view, and afterwards checks that it had no error and asked no other host.

    `refusals` are the statuses, or the network's errors, of requests that the test makes fail.
    """
    errors, foreign = [], []

    def open_view(calls, path="/#/", refusals=(), viewport=DESK):
        def on_console(message):
            is_refusal = any(str(each) in message.text for each in refusals)
            if message.type == "error" and not (is_refusal and "Failed to load" in message.text):
                errors.append(message.text)

        home = str(calls.base_url).rstrip("/")
        own = (f"{home}/", "data:", f"blob:{home}/")
        is_shared = calls is service and path.startswith("/#")
        page = request.getfixturevalue("shared_tab") if is_shared else context.new_page()
        stack.callback(leave if is_shared else type(page).close, page)
        for event, listener in {
            "console": on_console,
            "pageerror": lambda error: errors.append(error.stack),
            "request": lambda it: it.url.startswith(own) or foreign.append(it.url),
        }.items():
            page.on(event, listener)
            stack.callback(page.remove_listener, event, listener)
        page.set_viewport_size(viewport)
        if is_shared:
            page.evaluate(GO_TO_VIEW, path[1:])
        else:
            page.goto(home + path)
        return page

    yield open_view
    assert (errors, foreign) == ([], [])
