"""The ranker's lists on a GPU. Use it with the device active."""

import numpy as np

from gpu_core.devices.cuda.launch import Kernel, structure
from gpu_core.devices.device import Array, Device
from gpu_core.ops.search.searcher import Lists
from gpu_core.tasks.graph_evaluation.ranker.buffers import RankerBuffers, Scratch
from gpu_core.tasks.graph_evaluation.ranker.kernels import RERANK
from gpu_core.tasks.graph_evaluation.ranker.score import LinkRanker

_THREADS, _BLOCKS_OF_A_CORE = 256, 4


class CudaListRanker:
    def __init__(
        self,
        device: Device,
        buffers: RankerBuffers[Array],
        scratch: Array,
        ranker: LinkRanker,
        allowed: np.ndarray,
        only_new: bool,
    ) -> None:
        """Lists have only `allowed` targets, and with `only_new` none of their source's own."""
        self._device, self._buffers, self._scratch = device, buffers, scratch.reshape(-1)
        self._kernel, self._nodes = Kernel(RERANK, "rerank", _THREADS), len(allowed)
        signals, network, put = ranker.signals, ranker.network, self._put
        scorer, both, given = signals.scorer, signals.undirected, signals.graph
        arrays = (both.offsets, both.neighbors, both.weights)
        graph = edges = structure(*map(put, buffers[:3], arrays))
        if given.directed:
            edges = structure(*map(put, buffers[3:5], (given.offsets, given.neighbors)), None)
        heads = tails = put(buffers.tails, scorer.targets[:])
        if scorer.head_stem != scorer.target_stem:
            heads = put(buffers.heads, scorer.heads[:])
        adjustments = put(buffers.scales, scorer.scales), put(buffers.biases, scorer.biases)
        hidden = put(buffers.hidden, np.transpose(network.hidden))
        output = put(buffers.output, np.array(network.output))
        self._constants = (
            graph,
            edges,
            structure(heads, tails, *adjustments, scorer.targets.dim),
            structure(hidden, output, given.directed, network.both_ways),
            structure(put(buffers.allowed, allowed), put(buffers.sides, scorer.sides), only_new),
        )

    def lists(self, sources: np.ndarray, by_vectors: Lists, k: int) -> Lists:
        """As `ListRanker.lists`."""
        own, device, scratch = self._buffers, self._device, Scratch.of(self._nodes, k)
        room = self._scratch.nbytes // scratch.block_bytes
        blocks = min(room, len(sources), _BLOCKS_OF_A_CORE * device.cores)
        device.clear(self._scratch[: blocks * scratch.block_bytes // self._scratch.itemsize])
        asked = self._put(own.sources, sources), self._put(own.by_vectors, by_vectors.rows)
        lists = structure(*asked, own.rows, own.scores, *by_vectors.rows.shape, k)
        self._kernel(blocks, lists, *self._constants, self._scratch, *scratch)
        found = (device.read(each[: len(sources) * k]) for each in (own.rows, own.scores))
        return Lists(*(each.reshape(-1, k) for each in found))

    def _put(self, buffer: Array, values: np.ndarray | None) -> Array | None:
        if values is None:
            return None
        flat = np.ascontiguousarray(values, buffer.dtype).ravel()
        self._device.compute.copy(buffer[: len(flat)], flat)
        return buffer
