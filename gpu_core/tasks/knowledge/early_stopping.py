"""Early stopping: keeping the vectors that validate best, and ending once they stay the best.

While the learning rate falls, later vectors are usually the better ones, and a score that stands
still says little about the end. A check then counts against them only if it is clearly worse.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpu_core.engine.stepper import CHECKS
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.planning.buffers import Column

_VALUES = Column("values")
_RECORD = np.dtype([(name, "<f8") for name in ("checks", "failures", "score", "fraction")])


class ValidationStopping:
    def __init__(
        self, measure: Callable[[Tables], np.ndarray], patience: int, rate_falls: bool
    ) -> None:
        """`measure` gives a score for each validation query."""
        self._measure, self._patience, self._rate_falls = measure, patience, rate_falls
        self.latest_score = 0.0
        self._record = np.zeros(1, _RECORD)
        self._best: dict[str, np.ndarray] = {}

    @property
    def best_fraction(self) -> float:
        return float(self._record["fraction"][0])

    def state(self, tables: Tables) -> Tables:
        record = HostTable(self._record, 1, 1, columns={_VALUES: self._record})
        return {"validation": record} | {
            f"best_{name}": replace(table, columns={_VALUES: self._best_of(name, table)})
            for name, table in tables.items()
        }

    def _best_of(self, name: str, table: HostTable) -> np.ndarray:
        if name not in self._best:
            self._best[name] = np.zeros(table.values.shape, table.values.dtype)
        return self._best[name]

    def is_due(self, fraction: float) -> bool:
        return bool(int(fraction * CHECKS) > self._record["checks"][0])

    def validate(self, tables: Tables, fraction: float) -> bool:
        record, scores = self._record[0], self._measure(tables)
        score, noise = scores.mean(), scores.std() / len(scores) ** 0.5 if self._rate_falls else 0
        self.latest_score = float(score)
        shortfall = record["score"] - score if record["checks"] else -np.inf
        keeps, fails = shortfall < noise, shortfall >= 2 * noise
        record["checks"] = int(fraction * CHECKS)
        record["failures"] = record["failures"] + 1 if fails else 0
        record["score"] = max(record["score"], score)
        finished = bool(fraction == 1 or record["failures"] >= self._patience)
        if keeps:
            record["fraction"] = fraction
        for name, table in tables.items():
            if finished and not keeps:
                np.copyto(table.values, self._best_of(name, table))
            elif keeps and not finished:
                np.copyto(self._best_of(name, table), table.values)
        return finished
