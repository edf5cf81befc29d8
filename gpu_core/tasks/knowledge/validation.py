"""Validation during training: keeping the best vectors, and stopping when they stay the best."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpu_core.engine.tables import HostTable, Tables

CHECKS = 20
_RECORD = np.dtype([(name, "<f8") for name in ("checks", "failures", "score", "fraction")])


class Validation:
    def __init__(self, measure: Callable[[Tables], float], patience: int) -> None:
        self._measure, self._patience = measure, patience
        self._record = np.zeros(1, _RECORD)
        self._best: dict[str, np.ndarray] = {}

    @property
    def best_fraction(self) -> float:
        return float(self._record["fraction"][0])

    def memory(self, tables: Tables) -> Tables:
        one_row = replace(tables["relation"].declared, rows=1)
        return {"validation": HostTable(one_row, {"values": self._record})} | {
            f"best_{name}": replace(table, columns={"values": self._best_of(table)})
            for name, table in tables.items()
        }

    def _best_of(self, table: HostTable) -> np.ndarray:
        name, values = table.declared.name, table.columns["values"]
        if name not in self._best:
            self._best[name] = np.zeros(values.shape, values.dtype)
        return self._best[name]

    def is_due(self, fraction: float) -> bool:
        return bool(int(fraction * CHECKS) > self._record["checks"][0])

    def review(self, tables: Tables, fraction: float) -> bool:
        record, score = self._record[0], self._measure(tables)
        is_best = not record["checks"] or score > record["score"]
        record["checks"] = int(fraction * CHECKS)
        record["failures"] = 0 if is_best else record["failures"] + 1
        finished = bool(fraction == 1 or record["failures"] >= self._patience)
        if is_best:
            record["score"], record["fraction"] = score, fraction
        for table in tables.values():
            if finished and not is_best:
                np.copyto(table.columns["values"], self._best_of(table))
            elif is_best and not finished:
                np.copyto(self._best_of(table), table.columns["values"])
        return finished
