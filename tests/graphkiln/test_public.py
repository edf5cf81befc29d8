import re
from pathlib import Path

import graphkiln

MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text()


def test_every_public_name_exists_and_is_in_the_manual():
    members = [*dir(graphkiln.Client), *dir(graphkiln.Embeddings)]
    public = {*graphkiln.__all__, *(name for name in members if not name.startswith("_"))}
    code = " ".join(re.findall(r"`([^`\n]+)`", MANUAL))
    assert public - set(re.findall(r"\w+", code)) == set()
    assert all(hasattr(graphkiln, name) for name in graphkiln.__all__)
