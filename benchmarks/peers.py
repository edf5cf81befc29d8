"""What one would use in place of our models, on a public set. Each imports its own library."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.harness.timing import timed
from benchmarks.public import PublicSet
from benchmarks.recommend_peers import implicit_als
from gpu_core.data.columns import EntryRows
from gpu_core.data.datasets import places_among
from gpu_core.data.readers.read import read_dataset
from gpu_core.devices.cpu.threads import THREADS

Figures = dict[str, float]

_SASREC_EPOCHS = 100


def gensim(data: PublicSet, device: str, seed: int) -> Figures:
    """One skip-gram pass at window 10, over 10 walks of 80 from each node, which are not timed."""
    from gensim.models import Word2Vec

    graph = data.dataset
    rng, degrees = np.random.default_rng(seed), np.diff(graph.offsets)
    steps = [rng.permutation(np.repeat(np.flatnonzero(degrees), 10))]
    while len(steps) < 80:
        steps.append(graph.neighbors[graph.offsets[steps[-1]] + rng.integers(degrees[steps[-1]])])
    walks = np.array(graph.ids.to_pylist(), object)[np.transpose(steps)].tolist()
    model = Word2Vec(vector_size=128, window=10, min_count=0, sg=1, workers=THREADS, seed=seed)
    model.build_vocab(walks)
    _, seconds = timed(lambda: model.train(walks, total_examples=len(walks), epochs=1))
    ids = pa.array(model.wv.index_to_key, pa.large_string())
    return {"train s": seconds} | data.label_scores(ids, model.wv.vectors)


def pycleora(data: PublicSet, device: str, seed: int) -> Figures:
    """With its defaults, but at dim 128 and without weights. Building its matrix is not timed."""
    import pycleora

    edges = np.loadtxt(data.source, str, usecols=(0, 1))
    matrix = pycleora.SparseMatrix.from_iterator(map(" ".join, edges), "complex::reflexive::node")
    vectors, seconds = timed(lambda: pycleora.embed(matrix, feature_dim=128))
    ids = pa.array(matrix.entity_ids, pa.large_string())
    return {"train s": seconds} | data.label_scores(ids, vectors)


def umap(data: PublicSet, device: str, seed: int) -> Figures:
    """Its first call compiles, and a seed would confine it to one thread."""
    from umap import UMAP

    for _ in range(2):
        places, seconds = timed(lambda: UMAP().fit_transform(data.source))
    return {"train s": seconds} | data.layout_scores(places)


def implicit(data: PublicSet, device: str, seed: int, dim: int) -> Figures:
    seconds, users, items = implicit_als(data.dataset, dim, device)
    return {"train s": seconds} | data.list_scores(users, items)


def infomax(data: PublicSet, device: str, seed: int) -> Figures:
    """The better of two runs: on the features as they are, and on rows that sum to 1."""
    from sklearn.preprocessing import normalize

    from benchmarks import torch_peers

    graph = data.dataset
    rows: Any = read_dataset(data.folder / "features.npz", "vectors").dataset
    arcs = np.stack([EntryRows(graph.offsets)[:], graph.neighbors])
    edges, given = places_among(graph.ids, rows.ids)[arcs], rows.matrix().toarray()
    runs = (
        torch_peers.infomax(values, edges, device) for values in (given, normalize(given, "l1"))
    )
    figures = ({"train s": seconds} | data.label_scores(rows.ids, it) for it, seconds in runs)
    return max(figures, key=lambda it: it["micro_f1"])


def sasrec(data: PublicSet, device: str, seed: int) -> Figures:
    """The epoch with the best test score, which is in its favour."""
    from benchmarks import torch_peers

    epochs = torch_peers.sasrec(data.dataset.events, len(data.dataset.ids), device, _SASREC_EPOCHS)
    figures = ({"train s": seconds} | data.list_scores(*tables) for seconds, *tables in epochs)
    return max(figures, key=lambda it: it["ndcg_at_10"])


def torch_complex(data: PublicSet, device: str, seed: int) -> Figures:
    """The second epoch of the recipe in `fb15k-237-complex.yaml`. A CPU times a hundredth of it."""
    from benchmarks import torch_peers

    epochs = torch_peers.complex_epochs(data.dataset, 2000, device, 1 if device == "cuda" else 0.01)
    next(epochs)
    return {"epoch s": next(epochs)}


PEERS: dict[str, Callable[[PublicSet, str, int], Figures]] = {
    **{it.__name__: it for it in (gensim, pycleora, umap, infomax, sasrec, torch_complex)},
    **{f"implicit-{dim}": partial(implicit, dim=dim) for dim in (64, 256)},
}
