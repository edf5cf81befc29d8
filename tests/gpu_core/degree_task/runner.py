import numpy as np

from gpu_core.engine.tables import HostTable
from gpu_core.planning.records import map_leaves
from gpu_core.results.artifacts import Export
from gpu_core.tasks.runner import Outputs


class DegreeRunner:
    def __init__(self, spec, inputs):
        self._scale, self._graph = spec.params.scale, inputs.dataset

    def tiny_job(self):
        return None

    def run(self, context):
        device, graph = context.devices[0], self._graph
        work = map_leaves(device.allocate, context.footprint.work)
        degrees = np.diff(graph.offsets)
        means = np.add.reduceat(degrees[graph.neighbors], graph.offsets[:-1]) / degrees
        with device.active():
            device.compute.copy(work.vectors, np.stack([degrees, means], 1).astype(np.float32))
            device.xp.multiply(work.vectors, self._scale, out=work.vectors)
        export = Export(
            "embeddings", graph.ids, {"vector": HostTable.of(device.read(work.vectors))}
        )
        return Outputs(
            [export], evaluations={"degrees": lambda _: {"largest": float(degrees.max())}}
        )
