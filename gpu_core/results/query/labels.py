"""One label for each of some nodes, to colour them by."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Labels
from gpu_core.results.query.chunks import chunks, gathered
from gpu_core.results.query.names import Names
from gpu_core.results.query.ranking import NO_ROWS


def commonest_labels(
    labels: Labels, ids: Iterable[str], count: int
) -> tuple[list[str], np.ndarray]:
    """The `count` commonest labels, and for each id the place of its commonest among them.

    That place is `count` if the node has only other labels, and -1 if it has none.
    """
    parts = list(chunks(len(labels.pairs), 8))
    sizes = np.zeros(len(labels.label_ids), np.int64)
    for part in parts:
        sizes += np.bincount(labels.pairs[part, 1], minlength=len(sizes))
    commonest = np.argsort(-sizes, kind="stable")[:count]
    place_of_label = np.full(len(sizes), count)
    place_of_label[commonest] = np.arange(len(commonest))

    labelled = Names(labels.ids, "node")
    found = [labelled.rows(pa.array(some, pa.string())) for some in gathered(ids, len)]
    rows = np.concatenate([NO_ROWS, *found])
    order = np.argsort(rows)
    places = np.full(len(rows), count + 1)
    for part in parts:
        nodes, tags = labels.pairs[part][np.isin(labels.pairs[part, 0], rows)].T
        np.minimum.at(places, order[np.searchsorted(rows[order], nodes)], place_of_label[tags])
    return labels.label_ids.take(commonest).to_pylist(), np.where(places > count, -1, places)
