"""The records themselves, and the rules by which they are compared."""

import pytest

from tests.releases.compatibility import broken, changed
from tests.releases.record import record
from tests.releases.release import releases
from tests.releases.shapes import group

NUMBER = {"type": "number", "minimum": 1, "maximum": 9, "default": 2}
REQUIRED = {"type": "string", "required": True}
CHOICE = {"type": "string", "enum": ["a", "b"]}


def test_a_record_is_never_overwritten():
    with pytest.raises(SystemExit, match="recorded already"):
        record(releases()[0].folder)


@pytest.mark.parametrize(
    ("old", "new", "breaks_input", "breaks_output"),
    [
        (NUMBER, NUMBER | {"minimum": 0, "maximum": 10}, False, False),
        (NUMBER, NUMBER | {"minimum": 2}, True, False),
        (NUMBER, NUMBER | {"maximum": 8}, True, False),
        (NUMBER, NUMBER | {"exclusiveMaximum": 9}, True, False),
        (NUMBER, NUMBER | {"default": 3}, True, False),
        (NUMBER, NUMBER | {"required": True}, True, False),
        (NUMBER, NUMBER | {"type": "integer"}, True, False),
        (NUMBER, NUMBER | {"type": "null|number"}, False, True),
        (REQUIRED, {"type": "string"}, False, True),
        (CHOICE, CHOICE | {"enum": ["a", "b", "c"]}, False, False),
        (CHOICE, CHOICE | {"enum": ["a"]}, True, True),
        (group({"a": NUMBER}), group({"a": NUMBER, "b": NUMBER}), False, False),
        (group({"a": NUMBER}), group({"a": NUMBER, "b": REQUIRED}), True, False),
        (group({"a": NUMBER}), group({"b": NUMBER}), True, True),
        ({"type": "array", "items": NUMBER}, {"type": "array", "items": CHOICE}, True, True),
    ],
)
def test_what_counts_as_breaking(old, new, breaks_input, breaks_output):
    assert bool(broken({"takes": old}, {"takes": new})) == breaks_input
    assert bool(broken({"returns": old}, {"returns": new})) == breaks_output


def test_an_answer_may_only_gain_fields():
    old = {"items": [{"score": 0.5}]}
    assert changed(old, {"items": [{"score": 0.500001, "rank": 1}]}) == []
    assert changed(old, {"items": [{"score": 0.6}]}) == ["/items/0/score was 0.5, and is 0.6"]
    assert changed(old, {"items": [{"value": 0.5}]}) == ["/items/0/score is gone"]
    assert changed(old, {"items": []})
