"""Fitting a graph job's link ranker before it trains.

Vectors score the edges that they were trained on too well, so a ranker fitted on those would trust
them blindly. A probe is a short run of the job's model without some edges, on at most a part of the
graph. The ranker learns to find those edges, and the probe's vectors are thrown away.
"""

from contextlib import ExitStack
from functools import reduce
from typing import Any, cast

import numpy as np
import pyarrow as pa

from gpu_core.catalog import task_of
from gpu_core.data.background import beside
from gpu_core.data.datasets import Graph
from gpu_core.data.readers.build import build_graph
from gpu_core.devices.cpu.products import release_blas
from gpu_core.engine.tables import HostTable
from gpu_core.job.allocation import Allocation, open_runner
from gpu_core.job.defaults import with_defaults
from gpu_core.job.inputs import Inputs
from gpu_core.job.region import features_of, hide_edges, region_of, subgraph
from gpu_core.job.spec import TrainingSpec
from gpu_core.ops.seeds import random_key
from gpu_core.results.artifacts import Export, Writer
from gpu_core.results.files import MemoryFiles
from gpu_core.results.model import Model
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import GraphkilnError, Warn
from gpu_core.spec.spec import EvaluateSpec, OptimizerSpec
from gpu_core.tasks.graph_evaluation.ranker import FEWEST_EDGES, PROBE_NODES
from gpu_core.tasks.graph_evaluation.ranker.network import Network
from gpu_core.tasks.graph_evaluation.ranker.score import VECTORS_SIGNAL, Signals
from gpu_core.tasks.graph_evaluation.ranker.train import Examples, examples_of, fit_layers
from gpu_core.tasks.graph_evaluation.score import GraphScorer
from gpu_core.tasks.runner import TaskData
from gpu_core.tasks.task import LINK_RANKER

_HIDDEN_SHARE, _FEWEST_HIDDEN = 0.1, 50
_LENGTH, _RATE = 0.08, 2  # of the job's samples, and of the default learning rate
_MOST_PROBES, _EDGES_WORTH_PROBING, _SAMPLES_WORTH_A_PROBE = 2, 20_000, 10**7
_SIMILAR_SIZE = 1.25
_WARM_UP_NODES, _WARM_UP_EDGES = 2**12, 2**16


def fit_ranker(
    spec: TrainingSpec, inputs: Inputs, data: TaskData, allocation: Allocation, warn: Warn
) -> Writer | None:
    """What writes the ranker's file, or None if the job is to have none or has too little for one.

    `spec` is resolved. The network is fitted in the background, and its writer waits for that.
    """
    wanted = task_of(spec.model).artifacts if spec.outputs is None else spec.outputs
    if LINK_RANKER not in wanted:
        return None
    graph = cast(Graph, data.dataset)
    if inherited := _inherited(spec, inputs.init_from, graph):
        return inherited.write
    if spec.epochs == 0 or graph.num_edges < FEWEST_EDGES:
        return None
    random = np.random.default_rng(random_key(spec.seed))
    region, found = subgraph(graph, region_of(graph, random)), []
    for _ in range(probes := _probe_count(spec, graph)):
        rest, hidden = hide_edges(region, _HIDDEN_SHARE, random)
        if len(hidden) < _FEWEST_HIDDEN:
            return None
        try:
            probe = _probe(spec, data, rest, allocation, _LENGTH / probes)
        except GraphkilnError as error:  # the job's own run may still succeed
            warn(f"Links are ranked by the vectors alone, since the ranker's probe failed: {error}")
            return None
        # In a large graph, fetching more vectors would be much of a list's time.
        both_ways = probe.scorer.target_stem != "embeddings" and len(graph.ids) <= PROBE_NODES
        found.append(examples_of(Signals(probe.scorer, rest, both_ways), hidden, random))
        del probe.scorer  # a cycle, which would keep the tables while the job trains
    # Another job's vectors, as features, may have learned the hidden edges.
    ignored = [VECTORS_SIGNAL] if isinstance(inputs.features, Model) else []
    known = {"edges": graph.num_edges, "directed": graph.directed, "both_ways": both_ways}
    fitting = beside(_network, found, ignored, random, known)
    return lambda file: fitting.result().write(file)


def _network(
    found: list[Examples], ignored: list[int], random: np.random.Generator, known: dict[str, Any]
) -> Network:
    hidden, output = fit_layers(reduce(Examples.joined, found), ignored, random)
    return Network(hidden=hidden.tolist(), output=output.tolist(), **known)


def _probe_count(spec: TrainingSpec, graph: Graph) -> int:
    """A small graph has few edges to hide, so a run that is long enough is shared among several."""
    affordable = int((spec.epochs or 0) * graph.num_edges / _SAMPLES_WORTH_A_PROBE)
    return max(1, min(_EDGES_WORTH_PROBING // graph.num_edges, affordable, _MOST_PROBES))


def warm_up_ranker() -> None:
    """Load the kernels that fitting a ranker needs on the host, and start their threads."""
    random, ids = np.random.default_rng(0), pa.nulls(_WARM_UP_NODES, pa.large_string())
    sources, targets = random.integers(len(ids), size=(2, _WARM_UP_EDGES), dtype=np.int32)
    graph = build_graph(ids, sources, targets, None, directed=False)
    graph, hidden = hide_edges(graph, _HIDDEN_SHARE, random)
    table = HostTable.of(random.random((len(ids), 128), np.float32))
    vectors = Export("embeddings", ids, {"vector": table})
    model = Model({"spec": {"model": "vectors"}}, MemoryFiles([vectors]), GraphScorer, graph)
    fit_layers(examples_of(Signals(model.scorer, graph, False), hidden[:256], random), [], random)
    release_blas()


def _inherited(spec: TrainingSpec, earlier: Model | None, graph: Graph) -> Network | None:
    """A warm start keeps its ranker, and the meaning of its scores, until the graph outgrows it."""
    if not (earlier and LINK_RANKER in earlier.files):
        return None
    network = Network.read(earlier.files)
    is_similar = 1 / _SIMILAR_SIZE < graph.num_edges / network.edges < _SIMILAR_SIZE
    suits = spec.epochs == 0 or (is_similar and earlier.name == spec.model)
    return network if suits and network.directed == graph.directed else None


def _probe(
    spec: TrainingSpec, data: TaskData, graph: Graph, allocation: Allocation, length: float
) -> Model:
    features = features_of(graph, data.features) if data.features else None
    counts = Inputs(graph, features).counts(spec.model)
    spec = _probe_spec(spec, counts, cast(Graph, data.dataset).num_edges, length)
    allocation = allocation.smallest_for(spec, counts)
    with ExitStack() as devices:
        context = allocation.open(devices, spec, counts)
        own = TaskData(graph, features=features, label_columns=data.label_columns)
        return open_runner(spec, own).run(context).model


def _probe_spec(spec: TrainingSpec, counts: Counts, edges: int, length: float) -> TrainingSpec:
    """The job's model from a cold start, for the share `length` of a run on its own `edges`."""
    cold = {
        "init_from": None,
        "preset": "default",
        "epochs": None,
        "optimizer": OptimizerSpec(name=spec.optimizer.name),
        "evaluate": EvaluateSpec(),
        "resources": spec.resources.model_copy(
            update={"devices": 1, "workers": 1, "partitions": None}
        ),
    }
    usual = with_defaults(spec.model_copy(update=cold), counts)
    if not (spec.epochs and usual.epochs and usual.optimizer.lr):
        return usual
    epochs = min(spec.epochs, length * min(spec.epochs * edges / counts.edges, usual.epochs))
    return usual.with_values({"epochs": epochs, "optimizer.lr": _RATE * usual.optimizer.lr})
