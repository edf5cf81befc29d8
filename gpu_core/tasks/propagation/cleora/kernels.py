"""What Cleora needs from a back end beside the sparse product, and its CUDA source."""

from typing import Protocol

import numpy as np

from gpu_core.devices.cuda.source import Module
from gpu_core.devices.device import Array

NORMALIZE = Module.of("tasks/propagation/cleora/normalize.cu")


class Rows(Protocol):
    """A table, and the steps that need its whole rows. Each row has a weight, and they sum to 1.

    A row of weight 0 becomes zero whenever the rows are scaled to length 1.
    """

    table: Array
    """float32[nodes, dim]"""

    def randomize(self, key: int) -> None: ...

    def write(self, values: np.ndarray) -> None: ...

    def prepare_host(self) -> None:
        """Call it once, some time before `on_host`."""

    def on_host(self, other: Array) -> tuple[np.ndarray, np.ndarray]:
        """At the end: the table and another like it, which are copied only from a GPU."""

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The weighted mean of the rows, and of their outer products."""

    def transform(self, matrix: np.ndarray, shift: np.ndarray) -> None:
        """Each row becomes `row @ matrix - shift`, scaled to length 1. Both are float32."""

    def normalize(self) -> None:
        """Scale each row to length 1."""

    def mean_length(self) -> float:
        """The weighted mean of the lengths that the rows had before they were last scaled."""

    def close(self) -> None:
        """End what runs in the background, before the device is closed."""
