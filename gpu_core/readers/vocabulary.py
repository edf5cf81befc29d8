"""Numbers for names, in order of first appearance."""

from concurrent.futures import Executor, Future

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BATCH_BYTES = 2**26


class Vocabulary:
    """Encodes in batches, beside the parsing, so that the text of all rows is never held at once.

    Arrow cannot add to a dictionary. Encoding the known names ahead of each batch has the same
    effect, and batches several times their size keep the time linear.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._known = pa.array([], pa.large_string())
        self._numbers: list[np.ndarray] = []
        self._waiting: list[pa.Array] = []
        self._waiting_bytes = 0
        self._running: Future[None] | None = None

    def add(self, names: pa.Array) -> None:
        self._waiting.append(names)
        self._waiting_bytes += names.nbytes
        if self._waiting_bytes > max(BATCH_BYTES, 5 * self._known.nbytes):
            self._start_batch()

    def finish(self) -> tuple[pa.LargeStringArray, np.ndarray]:
        """The distinct names, and the number of each name that was added."""
        self._start_batch().result()
        numbers, self._numbers = self._numbers, []
        return self._known, np.concatenate([np.empty(0, np.int32), *numbers])

    def _start_batch(self) -> Future[None]:
        if self._running:
            self._running.result()
        self._running = self._executor.submit(self._encode, self._waiting)
        self._waiting, self._waiting_bytes = [], 0
        return self._running

    def _encode(self, batch: list[pa.Array]) -> None:
        chunks = [self._known]
        while batch:
            chunks.append(batch.pop(0).cast(pa.large_string()))
        if encoded := pc.dictionary_encode(pa.chunked_array(chunks)).chunks:
            numbers = np.concatenate([chunk.indices.to_numpy() for chunk in encoded])
            self._numbers.append(numbers[len(self._known) :])
            self._known = encoded[-1].dictionary
