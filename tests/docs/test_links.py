"""Every link in the manual leads to a file that exists, and to a heading that it has."""

import re

from tests.docs.pages import DOCS, ROOT

PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def targets(page):
    links = re.findall(r"\]\(([^)]+)\)|^\[\w+\]: (\S+)", prose(page), re.MULTILINE)
    for link in filter(lambda it: "://" not in it, map("".join, links)):
        name, _, anchor = link.partition("#")
        yield link, (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    broken = [
        f"{page.name}: {link}"
        for page in PAGES
        for link, path, anchor in targets(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {path for _, path, _ in targets(ROOT / "README.md")}
    assert set(DOCS.rglob("*.md")) - linked == set()
