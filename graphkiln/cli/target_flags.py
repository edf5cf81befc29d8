"""The flags that narrow what `predict` and `recommend` may list."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import BadParameter, Option

from graphkiln.cli.flags import assignments

Prefix = Annotated[str, Option(help="Only ids that start with this.")]
Exact = Annotated[bool, Option("--exact", help="Compare with every vector, despite an index.")]


@dataclass(frozen=True)
class TargetFlags:
    prefix: Prefix = ""
    candidate: Annotated[list[str] | None, Option(help="Only these ids. May be repeated.")] = None
    candidates_from: Annotated[
        str | None,
        Option(metavar="FILE", help="Only the ids in this file of labels, or stored dataset."),
    ] = None
    label: Annotated[
        list[str] | None, Option(help="Only those with this label there. May be repeated.")
    ] = None
    candidates_option: Annotated[
        list[str] | None,
        Option(metavar="OPTION=VALUE", help="How to read that file, such as label=status."),
    ] = None
    exact: Exact = False

    def options(self) -> dict[str, Any]:
        """The arguments of `predict` and `recommend`."""
        return {"prefix": self.prefix, "candidates": self._candidates(), "exact": self.exact}

    def _candidates(self) -> object:
        if self.candidates_from is None:
            if self.label or self.candidates_option:
                raise BadParameter("name the file or dataset", param_hint="--candidates-from")
            return self.candidate or None
        if self.candidate:
            raise BadParameter("give only one", param_hint="--candidate or --candidates-from")
        table = {"dataset": self.candidates_from, "labels": self.label or None}
        reading = assignments(self.candidates_option, "--candidates-option")
        return table | {"options": reading}
