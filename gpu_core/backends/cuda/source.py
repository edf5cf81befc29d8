"""The text that NVRTC compiles. Needs no GPU."""

import re
from collections.abc import Mapping
from pathlib import Path

from gpu_core import optimizers
from gpu_core.tasks.nodes import tiles

KERNELS = Path(__file__).with_name("kernels")
OPTIONS = ("--std=c++17",)

_SHARED_CONSTANTS = {
    name: value
    for module in (optimizers, tiles)
    for name, value in vars(module).items()
    if name.isupper() and isinstance(value, int | float)
}


def assemble(name: str, constants: Mapping[str, float]) -> str:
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

    definitions = [
        f"constexpr float {key} = {value!r}f;"
        if isinstance(value, float)
        else f"constexpr int {key} = {value:d};"
        for key, value in {**_SHARED_CONSTANTS, **constants}.items()
    ]
    return "\n".join([*definitions, text_of(f"{name}.cu")])
