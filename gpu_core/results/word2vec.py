"""`embeddings.txt`, in word2vec's text format."""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.datasets import one_array
from gpu_core.data.threads import cores, map_ahead
from gpu_core.results.chunks import CHUNK_NUMBERS, WORKING_BYTES, name_chunks
from gpu_core.results.model import Model

_UNSAFE = re.compile(r"[\s%]")
"""Blanks would end the word, and `%` is escaped so that no two ids become the same word."""

_MAYBE_UNSAFE = r"[^!-~]|%"
_BYTES_A_NUMBER = 36
"""A number's text, in the two copies that formatting has at a time."""

_MOST_THREADS = WORKING_BYTES // CHUNK_NUMBERS - 2  # each holds a chunk, as does the reader


def text_sections(model: Model, first: int = 0) -> Iterator[list[bytes]]:
    """The `Sections` of the file: one for each chunk of rows."""
    parts = name_chunks(model.ids.array, (model.vectors.shape[1] + 4) * _BYTES_A_NUMBER)
    threads = min(cores(), _MOST_THREADS)
    return map_ahead(
        lambda part: [_format(model, part)], islice(parts, first, None), threads, inline=1
    )


def _format(model: Model, part: slice) -> bytes:
    count, dim = model.vectors.shape
    words = one_array(model.ids.array[part]).cast(pa.string())
    if pc.match_substring_regex(words, _MAYBE_UNSAFE).true_count:
        words = pa.array(_UNSAFE.sub(lambda found: quote(found[0]), it) for it in words.to_pylist())
    lines = pc.binary_join_element_wise(words, " ", _spelled(model.vectors[part]), "\n", "")
    _, offsets, text = lines.buffers()
    end = np.frombuffer(offsets, np.int32)[len(lines)]
    return b"".join([b"" if part.start else b"%d %d\n" % (count, dim), text[:end]])


def _spelled(vectors: np.ndarray) -> pa.Array:
    starts = np.arange(0, vectors.size + 1, vectors.shape[1], dtype=np.int32)
    rows = pa.ListArray.from_arrays(starts, pa.array(vectors.ravel()).cast(pa.string()))
    return pc.binary_join(rows, " ")
