"""What a later release has taken away from a record. Additions are never reported.

A *shape* describes one value, in JSON Schema's words: `type` (alternatives joined by `|`), `enum`,
bounds, `default`, `required`, and the shapes of its `fields` and `items`.
"""

import math

LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_FIXED = ("default", "position", "variable")
_TOLERANCE = 1e-4  # float32 sums differ between processors


def changed(old, new, path=""):
    """Where the answer `new` is not `old`, apart from added fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return _in_each(changed, old, new, path)
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return _in_each(changed, dict(enumerate(old)), dict(enumerate(new)), path)
    if isinstance(old, float) and isinstance(new, int | float):
        is_same = math.isclose(old, new, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    else:
        is_same = old == new
    return [] if is_same else [f"{path} was {old!r}, and is {new!r}"]


def broken(old, new, path="", is_output=False):
    """The same for an interface: a tree of names, whose leaves are shapes or lists of names.

    Shapes are of what a program gives, except below a key `returns`.
    """
    if isinstance(old, list):
        return [f"{path}/{name} is gone" for name in old if name not in new]
    if isinstance(old.get("type"), str):
        return _broken_shape(old, new, path, is_output)

    def branch(old, new, path):
        return broken(old, new, path, is_output or path.endswith("/returns"))

    return _in_each(branch, old, new, path)


def _in_each(compare, old, new, path):
    found = []
    for name, value in old.items():
        place = f"{path}/{name}"
        found += compare(value, new[name], place) if name in new else [f"{place} is gone"]
    return found


def _broken_shape(old, new, path, is_output):
    complaints = _less_certain(old, new) if is_output else _narrower(old, new)
    found = [f"{path} {complaint}" for complaint in complaints]
    if "enum" in old and "enum" in new:
        found += broken(old["enum"], new["enum"], path)
    if "items" in old:
        found += broken(old["items"], new.get("items", {"type": "any"}), f"{path}[]", is_output)
    before, now = old.get("fields", {}), new.get("fields", {})
    found += _in_each(lambda *each: _broken_shape(*each, is_output), before, now, path)
    if not is_output:
        added = [name for name in now if name not in before and now[name].get("required")]
        found += [f"{path}/{name} is new and required" for name in added]
    return found


def _narrower(old, new):
    if not _covers(new["type"], old["type"]):
        yield f"took {old['type']}, and takes {new['type']}"
    for rule in ("required", "enum", "pattern"):
        if rule in new and rule not in old:
            yield f"has the new rule `{rule}`"
    for bounds, sign in ((LOWER_BOUNDS, 1), (UPPER_BOUNDS, -1)):
        for bound in bounds:
            if bound in new and sign * new[bound] > sign * old.get(bound, -sign * math.inf):
                yield f"has a tighter {bound}, {new[bound]}"
    for key in _FIXED:
        if key in old and old[key] != new.get(key):
            yield f"had the {key} {old[key]!r}, and has {new.get(key)!r}"


def _less_certain(old, new):
    if not _covers(old["type"], new["type"]):
        yield f"was {old['type']}, and is {new['type']}"
    if old.get("required") and not (new.get("required") or "default" in new):
        yield "may be left out"


def _covers(wide, narrow):
    types = set(wide.split("|"))
    types |= {"integer"} if "number" in types else set()
    return "any" in types or types >= set(narrow.split("|"))
