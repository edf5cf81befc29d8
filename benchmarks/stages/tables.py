"""Generated tables, as users have them: text ids, dates, hubs, categories and many columns.

Each function gives its rows in parts. Ids are drawn as u² x count for uniform u, so a few are hubs.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

Tables = Iterator[pa.Table]

CLASSES = 10
_PART_ROWS = 2**20
_SHARE_INSIDE = 0.7
_START_OF_2024, _YEAR = 1_704_067_200, 365 * 86_400


def edges(nodes: int, rows: int, group: int = 100, prefix: str = "", hub: float = 0) -> Tables:
    """Seven targets in ten lie in the source's group. A share `hub` of them are all one node.

    Without a `prefix`, the ids are shuffled numbers.
    """
    ids = np.random.default_rng(0).permutation(nodes).astype(np.int32)

    def draw(random: Generator, own: range) -> dict[str, pa.Array]:
        sources, others = (_skewed(random, nodes, len(own)) for _ in range(2))
        inside = (sources - sources % group + random.integers(group, size=len(own))) % nodes
        chance = random.random(len(own))
        targets = np.where(chance < _SHARE_INSIDE, inside, others) * (chance >= hub)
        ends = (_named(prefix, it) if prefix else ids[it] for it in (sources, targets))
        return dict(zip(("source", "target"), ends, strict=True))

    return _in_parts(draw, rows)


def events(users: int, items: int, rows: int, dates: str | None = "ISO") -> Tables:
    """A year of events in no order. `dates` may be a `strftime` pattern, or None for no times."""

    def draw(random: Generator, own: range) -> dict[str, pa.Array]:
        columns = {
            "user": _named("u", _skewed(random, users, len(own))),
            "item": _named("i", _skewed(random, items, len(own))),
        }
        seconds = _START_OF_2024 + random.integers(_YEAR, size=len(own))
        times = pa.array(seconds, pa.timestamp("s"))
        if dates:
            columns["time"] = times if dates == "ISO" else pc.strftime(times, dates)
        return columns

    return _in_parts(draw, rows)


def triples(entities: int, relations: int, rows: int) -> Tables:
    def draw(random: Generator, own: range) -> dict[str, pa.Array]:
        counts = {"head": entities, "relation": relations, "tail": entities}
        return {
            name: _named("r" if name == "relation" else "n", _skewed(random, count, len(own)))
            for name, count in counts.items()
        }

    return _in_parts(draw, rows)


def features(nodes: int, numbers: int, categories: int = 0) -> Tables:
    """A row for each node, in another order than any file of edges. The numbers tell its class."""
    order = np.random.default_rng(2).permutation(nodes)
    centres = np.random.default_rng(3).normal(0, 0.3, (numbers, CLASSES))

    def draw(random: Generator, own: range) -> dict[str, pa.Array]:
        rows = order[own.start : own.stop]
        columns = {"id": _named("n", rows)}
        for column, centre in enumerate(centres):
            columns[f"x{column}"] = random.normal(centre[_class_of(rows)]).round(2)
        for column in range(categories):
            columns[f"kind{column}"] = _named("sort-", _skewed(random, 20, len(rows)))
        return columns

    return _in_parts(draw, nodes, _PART_ROWS // 16)


def labels(nodes: int) -> Tables:
    """The class of every fifth node."""
    rows = np.arange(0, nodes, 5)
    yield pa.table({"node": _named("n", rows), "label": _named("class-", _class_of(rows))})


def _class_of(nodes: np.ndarray) -> np.ndarray:
    return nodes // 100 % CLASSES


def _skewed(random: Generator, count: int, rows: int) -> np.ndarray:
    return (random.random(rows) ** 2 * count).astype(np.int32)


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _in_parts(
    draw: Callable[[Generator, range], dict[str, pa.Array]], rows: int, step: int = _PART_ROWS
) -> Tables:
    def part(first: int) -> pa.Table:
        random = np.random.default_rng([1, first])
        return pa.table(draw(random, range(first, min(first + step, rows))))

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        yield from threads.map(part, range(0, rows, step))
