"""From a spec and a dataset's counts to resolved defaults and a memory plan. Touches no device."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from gpu_core.catalog import MODELS
from gpu_core.counts import Counts
from gpu_core.errors import SpecError
from gpu_core.memory import Footprint, Plan, Sizing
from gpu_core.spec import MAX_PARTITIONS, DeviceKind, TrainingSpec
from gpu_core.tables import CHUNK_BYTES
from gpu_core.tasks.knowledge import defaults as knowledge_defaults
from gpu_core.tasks.knowledge import footprint as knowledge_footprint
from gpu_core.tasks.layout import defaults as layout_defaults
from gpu_core.tasks.layout import footprint as layout_footprint
from gpu_core.tasks.nodes import defaults as node_defaults
from gpu_core.tasks.nodes import footprint as node_footprint

Spec = TypeVar("Spec", bound=TrainingSpec)

MIB = 2**20
OVERHEAD_BYTES: dict[DeviceKind, int] = {"cuda": 768 * MIB, "cpu": 256 * MIB}
PROCESS_HOST_BYTES: dict[DeviceKind, int] = {"cuda": 1024 * MIB, "cpu": 256 * MIB}
_MEANING = {"order", "norm", "reciprocal"}  # parameters without which vectors cannot be read
_CHUNKS_UNDER_WAY = 16  # while artifacts and checkpoints are written


class _Declarations(NamedTuple):
    defaults: Callable[[TrainingSpec, Counts], dict[str, Any]]
    footprint: Callable[[TrainingSpec, Counts, Sizing], Footprint]


_TASKS = {
    "nodes": _Declarations(node_defaults.defaults, node_footprint.footprint),
    "knowledge": _Declarations(knowledge_defaults.defaults, knowledge_footprint.footprint),
    "layout": _Declarations(layout_defaults.defaults, layout_footprint.footprint),
}


def resolve(spec: Spec, counts: Counts) -> Spec:
    """Fill in every default. Raises SpecError where the spec does not suit the dataset."""
    if (spec.resources.partitions or 1) > counts.nodes:
        raise SpecError(
            "resources.partitions",
            f"There are more partitions than nodes. Ask for {counts.nodes} or fewer.",
        )
    if not counts.edges and not (counts.features and "vectors" in MODELS[spec.model].dataset_kinds):
        raise SpecError("counts.edges", f"{spec.model} needs the number of edges, at least 1.")
    defaults = _TASKS[MODELS[spec.model].task].defaults(spec, counts)
    return type(spec).model_validate(_overlay(spec.model_dump(exclude_none=True), defaults))


def inherit(spec: Spec, earlier: TrainingSpec) -> Spec:
    """Before `resolve`: take over what gives the vectors of `spec.init_from` their meaning.

    `earlier` is that job's resolved spec. Raises SpecError where `spec` contradicts it.
    """
    # The node models differ only in their walks, except for first-order LINE.
    alike = {MODELS[spec.model].task, MODELS[earlier.model].task} == {"nodes"}
    alike &= all(getattr(job.params, "order", 2) != 1 for job in (spec, earlier))
    if spec.model != earlier.model and not alike:
        remedy = f"Use that model, or name a job of {spec.model} with the same parameters."
        raise SpecError("init_from.job", f"That job trained {earlier.model}. {remedy}")
    fixed = earlier.params.model_dump(include=_MEANING & set(type(spec.params).model_fields))
    pairs = {f"params.{name}": (getattr(spec.params, name), fixed[name]) for name in fixed}
    for field, (given, value) in {"dim": (spec.dim, earlier.dim), **pairs}.items():
        if given not in (None, value):
            cause = f"The vectors of `init_from` were trained with {json.dumps(value)}."
            raise SpecError(field, f"{cause} Leave this out to use the same.")
    params = spec.params.model_copy(update=fixed)
    return spec.model_copy(update={"dim": earlier.dim, "params": params})


def _overlay(given: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    sections = {
        name: _overlay(given[name], value)
        for name, value in defaults.items()
        if isinstance(value, dict)
    }
    return defaults | given | sections


def plan(spec: TrainingSpec, counts: Counts, kind: DeviceKind, offer: int | None = None) -> Plan:
    """The plan with the fewest partitions that respects the spec's `memory_limit`.

    `offer` is what each device can give, and bounds `device_bytes + overhead_bytes`.
    """
    spec = resolve(spec, counts)
    offered = None if offer is None else max(0, offer - OVERHEAD_BYTES[kind])
    limits = [limit for limit in (spec.resources.memory_limit, offered) if limit is not None]
    tried = []
    for candidate in _candidates(spec, counts, kind, min(limits, default=None)):
        if candidate.fits:
            return candidate
        tried.append(candidate)
    smallest = min(tried, key=lambda candidate: candidate.device_bytes)
    while not smallest.fits:  # work buffers grow with the limit, so find one that would really do
        footprint = declare(spec, counts, kind, smallest.partitions, smallest.device_bytes)
        smallest = _summarize(footprint, counts, bool(smallest.host_buffers))
    return smallest.model_copy(update={"fits": False})


def declare(
    spec: TrainingSpec, counts: Counts, kind: DeviceKind, partitions: int, limit: int | None
) -> Footprint:
    """Of a resolved spec. A plan's `partitions` and `limit_bytes` reproduce its own footprint."""
    sizing = Sizing(kind, partitions, spec.resources.devices, limit, spec.resources.compress)
    return _TASKS[MODELS[spec.model].task].footprint(spec, counts, sizing)


def _candidates(
    spec: TrainingSpec, counts: Counts, kind: DeviceKind, limit: int | None
) -> Iterator[Plan]:
    """In order of preference."""
    resident = declare(spec, counts, kind, 1, limit)
    fewest = most = spec.resources.partitions or min(MAX_PARTITIONS, counts.nodes)
    if spec.resources.partitions is None:
        devices = spec.resources.devices
        fewest = min(most, 1 if devices == 1 else devices * (2 if resident.shared else 1))
    # Reading the graph across the bus is slower than a few more partitions, but not than many.
    graph_is_large = limit is not None and 2 * sum(b.nbytes for b in resident.inputs) > limit
    for host_allowed in [True] if graph_is_large else [False, True]:
        finest = _summarize(declare(spec, counts, kind, most, limit), counts, host_allowed)
        # Where not even the most partitions fit, the counts in between are not worth a try.
        for partitions in range(fewest, most + 1) if finest.fits else (fewest, most):
            footprint = declare(spec, counts, kind, partitions, limit)
            yield _summarize(footprint, counts, inputs_on_host=False)
            if host_allowed:
                yield _summarize(footprint, counts, inputs_on_host=True)


def _summarize(footprint: Footprint, counts: Counts, inputs_on_host: bool) -> Plan:
    sizing = footprint.sizing
    on_host = footprint.inputs if inputs_on_host else ()
    on_device = [*footprint.device_buffers(), *(() if inputs_on_host else footprint.inputs)]
    buffers = {buffer.name: buffer.nbytes for buffer in on_device}
    device_bytes = sum(buffers.values())
    host_bytes = footprint.host_bytes + footprint.host_table_bytes() + counts.bytes_of_ids
    host_bytes += sum(buffer.nbytes for buffer in on_host)
    host_bytes += PROCESS_HOST_BYTES[sizing.kind] + _CHUNKS_UNDER_WAY * CHUNK_BYTES
    return Plan(
        partitions=sizing.partitions,
        device_bytes=device_bytes,
        overhead_bytes=OVERHEAD_BYTES[sizing.kind],
        host_bytes=host_bytes,
        buffers=buffers,
        host_buffers=[buffer.name for buffer in on_host],
        limit_bytes=sizing.limit,
        fits=sizing.limit is None or device_bytes <= sizing.limit,
    )
