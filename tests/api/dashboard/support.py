"""Steps that a user takes on the pages."""

import hashlib
import math
import os
import re
from functools import reduce
from itertools import product
from pathlib import Path

from playwright.sync_api import Locator, expect

MARKUP = "<img src=x id=injected>"
LONG = f"https://example.org/{'long' * 30}/{MARKUP}"
PHONE, DESK = {"width": 390, "height": 800}, {"width": 1280, "height": 720}

PATIENCE_MS = 120_000  # on a fresh checkout, a job first compiles its kernels

expect.set_options(timeout=PATIENCE_MS)


def shows(page, text, view=None):
    """Also checks that no name became markup, and that nothing widens the page."""
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()
    assert page.locator("#injected").count() == 0
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    if view and (folder := os.environ.get("SCREENSHOTS")):
        size = page.viewport_size
        for viewport, scheme in product((PHONE, DESK), ("dark", "light")):
            page.set_viewport_size(viewport)
            page.emulate_media(color_scheme=scheme)
            page.wait_for_timeout(300)  # plots follow a moment later
            name = f"{view}-{viewport['width']}-{scheme}.png"
            page.screenshot(path=Path(folder) / name, full_page=True)
        page.set_viewport_size(size)


def press(place, name, role="button"):
    """By keyboard, so that it does not matter if the page shifts meanwhile."""
    control = place.get_by_role(role, name=name, exact=True).first
    expect(control).to_be_enabled()
    control.press("Enter")


def follow(place, name):
    press(place, name, "link")


def setting(place, name):
    roles = ("textbox", "searchbox", "spinbutton", "combobox", "checkbox")
    return reduce(Locator.or_, (place.get_by_role(role, name=name, exact=True) for role in roles))


def picker(page, title):
    return page.get_by_role("group", name=title, exact=True)


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def choose_file(place, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    place.get_by_label("Drop a file here").set_input_files(file)


def answer_dialog(page, button, accept):
    """Presses a button that asks first, and returns the question."""
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.accept() if accept else dialog.dismiss())
        press(page, button)
    return asked.value.message


def lose_answer(page, url):
    """The next such request reaches the service, and the browser hears nothing back."""

    def lose(route):
        route.fetch()
        route.abort()

    page.route(url, lose, times=1)


def chosen_in(place):
    """The id of the dataset that a picker has."""
    expect(earlier := setting(place, "Earlier")).to_have_value(re.compile("ds_"))
    return earlier.input_value()


def expect_names(cells, items):
    """A long name is shortened, but is whole in its cell's title."""
    expect(cells).to_have_count(len(items))
    for cell, item in zip(cells.all(), items, strict=True):
        expect(cell).to_have_attribute("title", item["id"])


def add_id(place, title, id_):
    """To a sequence of ids, such as a session."""
    setting(place, title).fill(id_)
    setting(place, title).press("Enter")


def submit(service, page):
    """Returns the job once it has finished."""
    press(page, "Submit")
    page.wait_for_url("**/jobs/job_*")
    return service.finished(page.url.rpartition("/")[2])


def renamed(table, prefix):
    return re.sub(r"\d+", rf"{prefix}\g<0>", table.decode())


def downloaded_checksum(page, name):
    with page.expect_download() as download:
        follow(page, name)
    assert download.value.suggested_filename == name
    return hashlib.sha256(download.value.path().read_bytes()).hexdigest()


def loneliest_point(page):
    """Its id and its place on the screen. A pointer there cannot mean another."""
    plot = page.get_by_role("application")
    plot.scroll_into_view_if_needed()
    points = plot.evaluate(
        """(plot) => {
          const share = (value, { range: [low, high] }) => (value - low) / (high - low);
          const { left, bottom, width, height } = plot.getBoundingClientRect();
          return plot.data.flatMap(({ x, y, customdata }) => customdata.map((id, index) => [
            id,
            left + width * share(x[index], plot.layout.xaxis),
            bottom - height * share(y[index], plot.layout.yaxis),
          ]));
        }"""
    )
    return max(points, key=lambda it: sorted(math.dist(it[1:], each[1:]) for each in points)[1])
