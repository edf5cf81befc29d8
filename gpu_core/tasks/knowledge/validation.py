"""Validation during training: keeping the best vectors, and stopping when they stay the best."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from gpu_core.tables import HostTable

Tables = Mapping[str, HostTable]

CHECKS = 20


class Validation:
    def __init__(self, measure: Callable[[Tables], float], patience: int) -> None:
        self._measure, self._patience = measure, patience
        self._checks_done = self._failures = 0
        self._best: dict[str, np.ndarray] = {}
        self.best_score, self.best_fraction = -math.inf, 0.0

    def is_due(self, fraction: float) -> bool:
        return int(fraction * CHECKS) > self._checks_done

    def review(self, tables: Tables, fraction: float) -> bool:
        self._checks_done, score = int(fraction * CHECKS), self._measure(tables)
        self._failures = 0 if score > self.best_score else self._failures + 1
        finished = fraction == 1 or self._failures >= self._patience
        if not self._failures:
            self.best_score, self.best_fraction = score, fraction
        for name, table in tables.items():
            values = table.columns["values"]
            if self._failures and finished:
                np.copyto(values, self._best[name])
            elif not self._failures and not finished:
                np.copyto(self._best.setdefault(name, np.empty_like(values)), values)
        return finished
