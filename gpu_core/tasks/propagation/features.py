"""Matching the rows of the features with a graph's nodes."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from gpu_core.data.datasets import Graph, joined_ids, places_among
from gpu_core.spec.errors import SpecError
from gpu_core.tasks.runner import Warn


class FeatureRows:
    def __init__(self, graph: Graph, ids: pa.Array) -> None:
        """`ids` are the features'. Those that `graph` lacks become its last nodes."""
        self.nodes = places_among(ids, graph.ids).astype(np.int32)
        """int32[rows]: whose features each row holds."""

        if (unmatched := self.nodes < 0).all():
            raise SpecError(
                "features",
                f"No id of the features, such as {ids[0].as_py()!r}, is a node of the graph, such "
                f"as {graph.ids[0].as_py()!r}. Ids are compared as case-sensitive text, and a "
                "matrix's are its row numbers from 0. For a table, the `id` option picks them.",
            )
        self._seems_shifted = bool(
            unmatched[0]
            and [ids[0].as_py(), ids[-1].as_py()] == ["0", str(len(ids) - 1)]
            and graph.ids.index(str(len(ids))).as_py() >= 0
        )
        self.graph = graph.with_ids(joined_ids(graph.ids, ids))
        self.nodes[unmatched] = np.arange(len(graph.ids), len(self.graph.ids))

    def selection(self) -> csr_array:
        """float32[all nodes, rows]: 1 where a row holds a node's features."""
        rows = np.arange(len(self.nodes), dtype=np.int32)
        shape = (len(self.graph.ids), len(rows))
        return csr_array((np.ones(len(rows), np.float32), (self.nodes, rows)), shape)

    def report(self, linked: np.ndarray, vectors: np.ndarray, warn: Warn) -> dict[str, float]:
        """`linked` is bool[nodes]: whether it has an edge."""
        featured = np.zeros(len(linked), bool)
        featured[self.nodes] = True
        edgeless, featureless = (
            int(np.count_nonzero(it)) for it in (featured & ~linked, ~featured)
        )
        if self._seems_shifted:
            warn(
                "The graph's ids seem to count from 1, but the features' rows count from 0, so "
                "each node may have the next one's. Put a row of zeros in front, or give them ids."
            )
        if edgeless:
            warn(f"{edgeless:,} nodes have features but no edge, and are placed by those alone.")
        if featureless:
            message = f"{featureless:,} of the {len(linked):,} nodes have no features"
            if blank := int(np.count_nonzero(~featured & ~vectors.any(axis=1))):
                message += f". {blank:,} of them are out of reach of any, and have a zero vector"
                message += "; more `params.hops` or the model `fastrp` would help. The others"
            else:
                message += ", and"
            warn(f"{message} are placed by their neighbours.")
        return {"nodes_without_edges": edgeless, "nodes_without_features": featureless}
