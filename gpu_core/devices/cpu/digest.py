"""A digest of a module's source, and of the source of all that it imports from this package."""

import hashlib
import re
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^from (gpu_core[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def source_digest(module: str) -> str:
    found, waiting = {module}, [module]
    while waiting:
        waiting += (fresh := _imports(waiting.pop()) - found)
        found |= fresh
    return hashlib.sha256("".join(map(_source, sorted(found))).encode()).hexdigest()[:12]


@cache
def _source(module: str) -> str:
    """Empty for a name that is no module."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text("utf-8") if path.is_file() else ""


@cache
def _imports(module: str) -> set[str]:
    # A regular expression, because parsing these files would slow the start of every job.
    return {
        name
        for parent, members in _IMPORT.findall(_source(module))
        for name in (parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members)))
    }
