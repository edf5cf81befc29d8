"""Runs the tutorials' commands as they are printed, and checks what the text claims of them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}


@pytest.fixture
def follow(compiled_kernels, tmp_path):
    """The output of each block of a tutorial."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(language, code):
        command, environment = [*PROGRAMS[language], code], os.environ | {"PATH": path}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def follow(name):
        text = (ROOT / "docs" / name).read_text()
        return [run(*block) for block in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", text)]

    return follow


def rows(table):
    return [line.split() for line in table.splitlines()[1:]]


@pytest.mark.slow
def test_from_an_edge_list_to_a_recommendation(follow, tmp_path):
    _, trained, similar, recommended, in_python = follow("tutorial-recommendations.md")
    assert "840 nodes" in trained
    assert float(re.search(r"auc: (\S+)", trained)[1]) > 0.8
    for table in (similar, recommended):
        assert [book.partition("-")[0] for *_, book, _ in rows(table)] == ["book:crime"] * 3
    loans = (tmp_path / "loans.csv").read_text().splitlines()
    assert not [book for reader, _, book, _ in rows(recommended) if f"{reader},{book}" in loans]
    assert in_python.count("like poetry-3: book:poetry-") == 3


@pytest.mark.slow
def test_from_triples_to_predicted_links(follow):
    _, trained, tails, heads, scores = follow("tutorial-links.md")
    assert "hits_at_10" in trained
    assert [tail for _, _, tail, _ in rows(tails)] == ["country-1", "country-5"]
    towns = [int(head.removeprefix("town-")) for head, *_ in rows(heads)]
    assert [(town // 100, town % 7) for town in towns] == [(2, 0)] * 3
    right, wrong = (float(score) for *_, score in rows(scores))
    assert right > wrong
