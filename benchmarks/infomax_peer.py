"""Deep Graph Infomax (Veličković et al. 2019), with the settings of PyTorch Geometric's example."""

import time

import numpy as np
import torch
from torch_geometric.nn import DeepGraphInfomax, GCNConv, Sequential

_DIM, _EPOCHS, _WARM_UP_EPOCHS = 512, 300, 3


def infomax(features: np.ndarray, edges: np.ndarray, device: str) -> tuple[np.ndarray, float]:
    """features[nodes, n] and edges[2, arcs] -> the vectors, and the seconds that they took."""
    rows, arcs = torch.from_numpy(features).to(device), torch.from_numpy(edges).long().to(device)
    torch.manual_seed(0)
    for epochs in (_WARM_UP_EPOCHS, _EPOCHS):
        started = time.perf_counter()
        layers = [(GCNConv(rows.shape[1], _DIM, cached=True), "x, e -> x"), torch.nn.PReLU(_DIM)]
        model = DeepGraphInfomax(
            _DIM,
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
