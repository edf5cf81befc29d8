"""What every task's job keeps on the host, because of its inputs and its artifacts."""

from gpu_core.planning.buffers import CHUNK_BYTES
from gpu_core.spec.counts import Counts, DatasetCounts

_CHUNKS_UNDER_WAY = 16  # while artifacts and checkpoints are written
PARQUET_COPIES = 4
"""Of ids that are read from a job's artifacts: the file's pages, the growing array and its cast."""


def common_host_bytes(counts: Counts) -> int:
    total = counts.bytes_of_ids + _CHUNKS_UNDER_WAY * CHUNK_BYTES
    if counts.others:
        total += 3 * counts.bytes_of_ids + 96 * counts.nodes  # a hash table, to match ids with
    for field, other in counts.others.items():
        total += _earlier_job_bytes(other) if field == "init_from.job" else _dataset_bytes(other)
    return total


def _earlier_job_bytes(job: DatasetCounts) -> int:
    """Its vectors are read a chunk at a time."""
    return PARQUET_COPIES * job.bytes_of_ids + 24 * job.nodes


def _dataset_bytes(dataset: DatasetCounts) -> int:
    """As it is stored, and the place of each id. What a task makes of it is in its footprint."""
    numbers = dataset.nodes * dataset.features if dataset.entries is None else 2 * dataset.entries
    return dataset.bytes_of_ids + 32 * dataset.nodes + 12 * dataset.edges + 4 * numbers
