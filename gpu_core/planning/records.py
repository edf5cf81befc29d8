"""Records: nested named tuples that give each buffer a typed name.

A footprint holds records of `Buffer`s, and allocating one gives the same record of arrays. A member
that a job does without is None.
"""

from collections.abc import Callable, Iterator
from typing import Any

Record = tuple[Any, ...]


def leaves(record: Any) -> Iterator[Any]:
    if isinstance(record, tuple):
        for member in record:
            yield from leaves(member)
    elif record is not None:
        yield record


def map_leaves(function: Callable[[Any], Any], record: Any) -> Any:
    """The same record, with `function(leaf)` for each leaf."""
    if not isinstance(record, tuple):
        return None if record is None else function(record)
    members = [map_leaves(function, member) for member in record]
    return tuple(members) if type(record) is tuple else type(record)(*members)
