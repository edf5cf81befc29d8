"""Other people's models, as one would write them in PyTorch."""

import time
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from gpu_core.data.datasets import Triples
from gpu_core.data.events import Events
from gpu_core.tasks.knowledge.evaluate import both_ways

_TRIPLES_A_BATCH, _INFOMAX_DIM = 1000, 512
_DIM, _LENGTH, _LAYERS, _HEADS, _BATCH, _DROPOUT = 64, 50, 2, 2, 256, 0.5  # of SASRec


def complex_epochs(data: Triples, dim: int, device: str, share: float) -> Iterator[float]:
    """ComplEx with N3 and a softmax over relations, in bfloat16 on a GPU.

    It gives the seconds of one epoch after another, from timing `share` of each.
    """
    relation_count = len(data.relation_ids)
    samples = torch.from_numpy(both_ways(data.triples, relation_count)).long().to(device)
    entities, relations = (
        torch.nn.Parameter(1e-3 * torch.randn(rows, dim, device=device))
        for rows in (len(data.ids), 2 * relation_count)
    )
    optimizer = torch.optim.Adagrad([entities, relations], lr=0.1)
    while True:
        started = time.perf_counter()
        order = torch.randperm(len(samples), device=device)[: round(share * len(samples))]
        for batch in samples[order].split(_TRIPLES_A_BATCH):
            source, relation, target = batch.T
            rows = (entities[source], relations[relation], entities[target])
            (a, b), (x, y), (c, d) = halves = [row.chunk(2, dim=1) for row in rows]
            with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                scores = torch.cat([a * x - b * y, a * y + b * x], dim=1) @ entities.T
                relation_scores = torch.cat([a * c + b * d, a * d - b * c], dim=1) @ relations.T
                loss = cross_entropy(scores, target) + 4 * cross_entropy(relation_scores, relation)
            n3 = sum(((re * re + im * im) ** 1.5).sum() for re, im in halves) / len(batch)
            optimizer.zero_grad()
            (loss + 0.05 * n3).backward()
            optimizer.step()
        loss.item()  # waits for the device
        yield (time.perf_counter() - started) / share


def infomax(features: np.ndarray, edges: np.ndarray, device: str) -> tuple[np.ndarray, float]:
    """Deep Graph Infomax (Veličković et al. 2019), as in PyTorch Geometric's example.

    features[nodes, n] and edges[2, arcs] -> the vectors, and the seconds that they took.
    """
    from torch_geometric.nn import DeepGraphInfomax, GCNConv, Sequential

    rows, arcs = torch.from_numpy(features).to(device), torch.from_numpy(edges).long().to(device)
    torch.manual_seed(0)
    for epochs in (3, 300):  # the first run warms up
        started = time.perf_counter()
        layers = [
            (GCNConv(rows.shape[1], _INFOMAX_DIM, cached=True), "x, e -> x"),
            torch.nn.PReLU(_INFOMAX_DIM),
        ]
        model = DeepGraphInfomax(
            _INFOMAX_DIM,
            Sequential("x, e", layers),
            summary=lambda vectors, *_: vectors.mean(dim=0).sigmoid(),
            corruption=lambda x, e: (x[torch.randperm(len(x), device=device)], e),
        ).to(device)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.001)
        for _ in range(epochs):
            optimizer.zero_grad()
            model.loss(*model(rows, arcs)).backward()
            optimizer.step()
        vectors = model.encoder(rows, arcs).detach().cpu().numpy()
    return vectors, time.perf_counter() - started


def _latest(events: Events, length: int) -> torch.Tensor:
    """[users, length]: each user's last items, numbered from 1, and then zeros."""
    starts = np.maximum(events.offsets[:-1], events.offsets[1:] - length)
    places = starts[:, None] + np.arange(length)
    items = events.items.take(places, mode="clip") + 1
    return torch.from_numpy(np.where(places < events.offsets[1:, None], items, 0)).long()


class _SasRec(torch.nn.Module):
    """Kang and McAuley 2018, with a softmax over all items, which suits it best."""

    def __init__(self, items: int) -> None:
        super().__init__()
        self.items = torch.nn.Embedding(items + 1, _DIM)
        self.places = torch.nn.Parameter(0.02 * torch.randn(_LENGTH, _DIM))
        torch.nn.init.normal_(self.items.weight, std=0.02)
        self.entry = torch.nn.Sequential(torch.nn.LayerNorm(_DIM), torch.nn.Dropout(_DROPOUT))
        layer = torch.nn.TransformerEncoderLayer(
            _DIM, _HEADS, 4 * _DIM, _DROPOUT, "gelu", batch_first=True
        )
        self.layers = torch.nn.TransformerEncoder(layer, _LAYERS, enable_nested_tensor=False)

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        mask = torch.nn.Transformer.generate_square_subsequent_mask(_LENGTH, sequences.device)
        return self.layers(self.entry(self.items(sequences) + self.places), mask, is_causal=True)


def sasrec(
    events: Events, items: int, device: str, epochs: int
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """After each epoch: the seconds of training so far, the users' queries and the items."""
    torch.manual_seed(0)
    model = _SasRec(items).to(device)
    optimizer, seconds = torch.optim.Adam(model.parameters(), lr=0.001), 0.0
    sequences, histories = (_latest(events, _LENGTH + more).to(device) for more in (1, 0))
    for _ in range(epochs):
        started = time.perf_counter()
        model.train()
        for batch in sequences[torch.randperm(len(sequences))].split(_BATCH):
            has_next = batch[:, 1:] > 0
            logits = model(batch[:, :-1])[has_next] @ model.items.weight[1:].T
            loss = cross_entropy(logits, batch[:, 1:][has_next] - 1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()  # waits for the device
        seconds += time.perf_counter() - started
        model.eval()
        with torch.no_grad():
            queries = [
                model(it)[torch.arange(len(it)), it.count_nonzero(dim=1) - 1]
                for it in histories.split(_BATCH)
            ]
        yield seconds, torch.cat(queries).cpu().numpy(), model.items.weight[1:].numpy(force=True)
