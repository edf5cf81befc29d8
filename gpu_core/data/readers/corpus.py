"""Running text as a graph of words, weighted by how often two stand near each other."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.datasets import Graph
from gpu_core.data.readers.archives import open_archive
from gpu_core.data.readers.build import build_graph
from gpu_core.data.readers.containers import container_of
from gpu_core.data.readers.rows import check_name_lengths
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import lengths, read_blocks, split_lines
from gpu_core.data.readers.vocabulary import Vocabulary
from gpu_core.spec.errors import InputError

WINDOW, MIN_COUNT = 5, 5
PAIRS_AT_ONCE = 2**23


def read_corpus(source: Source) -> tuple[Graph, float]:
    """The graph, and the number of pairs that its weights add up to."""
    open_archive(source)
    if container := container_of(source.start):
        raise InputError(f"This is a {container} file. Upload the text itself.")
    options = source.options
    window, min_count = options.window or WINDOW, options.min_count or MIN_COUNT
    source.read_as.update(format="text", window=window, min_count=min_count)
    names, words, line_lengths = _read_words(source)

    counts = np.bincount(words)
    frequent = counts >= min_count
    if rare := len(frequent) - int(frequent.sum()):
        source.warn(f"Left out words that occur fewer than {min_count} times ({rare:,}).")
    kept = frequent[words]
    lines = np.repeat(np.arange(len(line_lengths), dtype=np.uint32), line_lengths)[kept]
    words = (np.cumsum(frequent, dtype=np.int32) - 1)[words[kept]]
    ids = names.filter(frequent)
    del kept

    sources, targets, weights = _count_pairs(words, lines, len(ids), window)
    if not len(weights):
        raise InputError(
            f"No line has two different words that each occur {min_count} times or more. Lower "
            "the `min_count` option, or put each sentence on one line with spaces between words."
        )
    graph = build_graph(ids, sources, targets, weights, source.directed, source.context)
    return graph, float(weights.sum())


def _read_words(source: Source) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The distinct words, the number of each word of the text, and how many each line has."""
    source.check_expansion()
    line_lengths = []
    with ThreadPoolExecutor(source.context.threads) as executor:
        vocabulary = Vocabulary(executor, source.context, 1)
        for lines in map(split_lines, read_blocks(source)):
            # Trimmed, because Arrow 18 can take a line's last space for a word.
            split = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines.text))
            words, owners = split.flatten(), pc.list_parent_indices(split).to_numpy()
            sizes = lengths(words)
            check_name_lengths(source, lines.at(owners, words), sizes)
            vocabulary.add(words.filter(sizes > 0))
            line_lengths.append(np.bincount(owners[sizes > 0]))
        if not any(map(len, line_lengths)):
            raise source.empty()
        (numbers,) = vocabulary.take_numbers()
    return vocabulary.take_names(), numbers.finish(), np.concatenate(line_lengths)


def _count_pairs(
    words: np.ndarray, lines: np.ndarray, distinct: int, window: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Earlier words, later words, and how often each such pair occurs."""
    from scipy.sparse import csr_array  # slow to import, and only text needs it

    total, chunk = csr_array((distinct, distinct)), PAIRS_AT_ONCE // window
    for start in range(0, len(words), chunk):
        pairs = []
        for distance in range(1, window + 1):
            first = np.arange(start, min(start + chunk, len(words) - distance))
            first = first[lines[first] == lines[first + distance]]
            pair = np.stack([words[first], words[first + distance]])
            pairs.append(pair[:, pair[0] != pair[1]])
        both = np.hstack(pairs)
        total += csr_array((np.ones(both.shape[1]), both), total.shape)
    entries = total.tocoo()
    return entries.row, entries.col, entries.data
