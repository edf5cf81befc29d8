"""DeepWalk as it is usually run: 10 walks of 80 from each node, and gensim's skip-gram."""

import time
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec

from gpu_core.data.datasets import Graph, load_dataset
from gpu_core.devices.cpu.threads import THREADS


def gensim_seconds(dataset: Path) -> float:
    """Of one training pass with window 10. Making the walks and the vocabulary is not counted."""
    graph = load_dataset(dataset)
    assert isinstance(graph, Graph)
    rng, degrees = np.random.default_rng(0), np.diff(graph.offsets)
    steps = [rng.permutation(np.repeat(np.flatnonzero(degrees), 10))]
    while len(steps) < 80:
        steps.append(graph.neighbors[graph.offsets[steps[-1]] + rng.integers(degrees[steps[-1]])])
    walks = np.array(graph.ids.to_pylist(), object)[np.transpose(steps)].tolist()
    model = Word2Vec(vector_size=128, window=10, min_count=0, sg=1, workers=THREADS)
    model.build_vocab(walks)
    started = time.perf_counter()
    model.train(walks, total_examples=len(walks), epochs=1)
    return time.perf_counter() - started
