"""Runs the tutorials' commands as they are printed, and checks what the text claims of them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import DOCS, ROOT

PROGRAMS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}


@pytest.fixture
def follow(compiled_kernels, tmp_path):
    """The output of each block of a tutorial."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # The commands run this checkout, even if another one is installed.
    modules = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {"PATH": path, "PYTHONPATH": modules}

    def run(language, code):
        command = [*PROGRAMS[language], code]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def follow(title):
        _, text = (DOCS / "tutorials.md").read_text().split(f"\n## {title}\n")
        text = text.partition("\n## ")[0]
        return [run(*block) for block in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", text)]

    return follow


def rows(table):
    return [line.split() for line in table.splitlines()[1:]]


@pytest.mark.slow
def test_what_a_shop_should_offer_next(follow, tmp_path):
    _, trained, lists, known, visitor, similar, placed = follow("What a shop should offer next")
    assert "600 users, 360 items" in trained
    assert "Trained two_tower" in trained
    own, popular = map(float, re.findall(r"\s(?:baseline_)?recall_at_20: (\S+)", trained))
    assert own > 3 * popular

    def hobbies(table):
        return [row[-2].partition("-")[0] for row in rows(table)]

    count, listed = lists.split("\n", 1)
    assert (count, hobbies(listed)) == ("6000", 3 * ["cooking"])
    sales = (tmp_path / "sales.csv").read_text()
    assert not [row for row in rows(listed) if f"\n1,{row[-2]}," in sales]
    assert "garden" in hobbies(known)
    assert (hobbies(visitor), hobbies(similar)) == (3 * ["music"], 3 * ["cooking"])
    assert re.findall(r'"id":"(\w+)-', placed) == 3 * ["camping"]


@pytest.mark.slow
def test_from_triples_to_predicted_links(follow):
    _, trained, tails, heads, scores = follow("From triples to predicted links")
    assert "hits_at_10" in trained
    assert [tail for _, _, tail, _ in rows(tails)] == ["country-1", "country-5"]
    towns = [int(head.removeprefix("town-")) for head, *_ in rows(heads)]
    assert [(town // 100, town % 7) for town in towns] == [(2, 0)] * 3
    right, wrong = (float(score) for *_, score in rows(scores))
    assert right > wrong
