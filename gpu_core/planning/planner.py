"""Choosing the partition count, and what stays on the host, so that a footprint fits a limit."""

from collections.abc import Callable, Iterator

from gpu_core.planning.buffers import CHUNK_BYTES, bytes_of, leaves
from gpu_core.planning.footprint import Footprint
from gpu_core.planning.plan import PROCESS_HOST_BYTES, TEAM_HOST_BYTES, Plan, overhead_bytes
from gpu_core.spec.counts import Counts, DatasetCounts
from gpu_core.spec.spec import MAX_PARTITIONS, DeviceKind, ResourcesSpec

Declare = Callable[[int, int | None], Footprint]
"""A job's footprint for a number of partitions and a limit in bytes."""

_CHUNKS_UNDER_WAY = 16  # while artifacts and checkpoints are written
_LEARNED_LINK_BYTES = 48  # gathered, sorted and indexed
_SHARE_BYTES_A_NODE = 16  # a share's nodes and rows, and the nodes of a checkpoint's parts
PARQUET_COPIES = 4
"""The copies of ids read from a job's artifacts: the file's pages, a growing array, its cast."""


def choose_plan(
    declare: Declare, resources: ResourcesSpec, counts: Counts, kind: DeviceKind, offer: int | None
) -> Plan:
    """The plan with the fewest partitions that respects `resources.memory_limit`.

    `offer` is what each device can give, and bounds `device_bytes + overhead_bytes`.
    """
    offered = None if offer is None else max(0, offer - overhead_bytes(kind, resources.workers))
    limits = [limit for limit in (resources.memory_limit, offered) if limit is not None]
    tried = []
    for candidate in _candidates(declare, resources, counts, min(limits, default=None)):
        if candidate.fits:
            return candidate
        tried.append(candidate)
    smallest = min(tried, key=lambda candidate: candidate.device_bytes)
    while not smallest.fits:  # work buffers grow with the limit, so find one that would really do
        footprint = declare(smallest.partitions, smallest.device_bytes)
        smallest = _summarize(footprint, counts, bool(smallest.host_buffers))
    return smallest.model_copy(update={"fits": False})


def _candidates(
    declare: Declare, resources: ResourcesSpec, counts: Counts, limit: int | None
) -> Iterator[Plan]:
    """The plans to try, in order of preference."""
    resident = declare(1, limit)
    fewest = most = resources.partitions or min(MAX_PARTITIONS, counts.nodes)
    step = 1
    if resources.partitions is None:
        devices = resources.devices * resources.workers
        fewest = min(most, 1 if devices == 1 else devices * (2 if resident.shared else 1))
        if resources.workers > 1:  # with any other count, some would rest in many rounds
            step, most = fewest, most - most % fewest
    # Reading the graph across the bus is slower than a few more partitions, but not than many.
    graph_is_large = limit is not None and 2 * bytes_of(resident.inputs) > limit
    for host_allowed in [True] if graph_is_large else [False, True]:
        finest = _summarize(declare(most, limit), counts, host_allowed)
        # Where not even the most partitions fit, the counts in between are not worth a try.
        for partitions in range(fewest, most + 1, step) if finest.fits else (fewest, most):
            footprint = declare(partitions, limit)
            yield _summarize(footprint, counts, inputs_on_host=False)
            if host_allowed:
                yield _summarize(footprint, counts, inputs_on_host=True)


def _summarize(footprint: Footprint, counts: Counts, inputs_on_host: bool) -> Plan:
    choices = footprint.choices
    on_host = footprint.inputs if inputs_on_host else ()
    on_device = (footprint.device_buffers(), () if inputs_on_host else footprint.inputs)
    device_bytes = bytes_of(on_device)
    host_bytes = footprint.host_bytes + footprint.host_table_bytes()
    host_bytes += bytes_of(on_host)
    host_bytes += PROCESS_HOST_BYTES[choices.kind] + common_host_bytes(counts)
    if choices.workers > 1:
        host_bytes += TEAM_HOST_BYTES[choices.kind] + _SHARE_BYTES_A_NODE * counts.nodes
    return Plan(
        partitions=choices.partitions,
        workers=choices.workers,
        device_bytes=device_bytes,
        overhead_bytes=overhead_bytes(choices.kind, choices.workers),
        host_bytes=host_bytes,
        buffers={buffer.label: buffer.nbytes for buffer in leaves(on_device) if buffer.nbytes},
        host_buffers=[buffer.label for buffer in leaves(on_host)],
        limit_bytes=choices.limit,
        fits=choices.limit is None or device_bytes <= choices.limit,
    )


def common_host_bytes(counts: Counts) -> int:
    total = counts.bytes_of_ids + _CHUNKS_UNDER_WAY * CHUNK_BYTES
    if counts.others:
        total += 3 * counts.bytes_of_ids + 96 * counts.nodes  # a hash table, to match ids with
    if counts.has_triples_as_edges:  # the triples, and sorting them in both directions
        total += (96 if counts.weighted else 64) * counts.edges
    if "evaluate.labels" in counts.others:  # a copy of the features without the labels' columns
        total += 4 * _numbers(counts.others.get("features", counts))
    for field, other in counts.others.items():
        total += counts.arcs if other.features and other.edges else 0  # which of ours it learned
        total += _earlier_job_bytes(other) if field == "init_from.job" else _dataset_bytes(other)
    return total


def _earlier_job_bytes(job: DatasetCounts) -> int:
    """The bytes for `init_from`, whose vectors come in chunks. At worst, all its links are new."""
    return PARQUET_COPIES * job.bytes_of_ids + 40 * job.nodes + _LEARNED_LINK_BYTES * job.edges


def _dataset_bytes(dataset: DatasetCounts) -> int:
    """The bytes of a stored dataset and its ids' places. What a task makes of it is not counted."""
    return dataset.bytes_of_ids + 32 * dataset.nodes + _link_bytes(dataset) + 4 * _numbers(dataset)


def _numbers(dataset: DatasetCounts) -> int:
    return dataset.nodes * dataset.features if dataset.entries is None else 2 * dataset.entries


def _link_bytes(dataset: DatasetCounts) -> int:
    """The bytes of an input's links. Only a job that serves as features also has vectors."""
    return (_LEARNED_LINK_BYTES if dataset.features else 12) * dataset.edges
