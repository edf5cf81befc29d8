"""The text that NVRTC compiles. Needs no GPU."""

import re
from collections.abc import Mapping
from pathlib import Path

from gpu_core.engine.optimizers import state as optimizers
from gpu_core.tasks.knowledge import recipe
from gpu_core.tasks.knowledge.model import Comparison
from gpu_core.tasks.nodes import tiles

KERNELS = Path(__file__).parents[2]
OPTIONS = ("--std=c++17", "-default-device")

_SHARED_CONSTANTS = {
    name: value
    for names in (vars(optimizers), vars(tiles), vars(recipe), Comparison.__members__)
    for name, value in names.items()
    if name.isupper() and isinstance(value, int | float)
}


def assemble(name: str, constants: Mapping[str, float | str]) -> str:
    """A `.cu` file behind its constants, with its headers in place.

    CuPy caches a compiled kernel by its text, and would not notice a change to an included file.
    """
    included = set()

    def text_of(file: str) -> str:
        if file in included:
            return ""
        included.add(file)
        text = (KERNELS / file).read_text().replace("#pragma once", "")
        return re.sub(r'#include "(.+)"', lambda match: text_of(match[1]), text)

    definitions = [_define(*item) for item in {**_SHARED_CONSTANTS, **constants}.items()]
    return "\n".join([*definitions, text_of(f"{name}.cu")])


def _define(name: str, value: float | str) -> str:
    """Text is generated code, and stands as it is."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"constexpr float {name} = {value!r}f;"
    return f"constexpr int {name} = {int(value)};"
