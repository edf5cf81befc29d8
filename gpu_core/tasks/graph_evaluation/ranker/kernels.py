"""The ranker's CUDA source. Needs no GPU."""

from gpu_core.devices.cuda.source import Module
from gpu_core.ops.search.searcher import NO_TARGET
from gpu_core.tasks.graph_evaluation.ranker import MOST_ARCS
from gpu_core.tasks.graph_evaluation.ranker.buffers import SLOT_BYTES
from gpu_core.tasks.graph_evaluation.ranker.network import UNITS
from gpu_core.tasks.graph_evaluation.ranker.paths import THREE_STEPS_PROMISE
from gpu_core.tasks.graph_evaluation.ranker.score import FLOOR

RERANK = Module.of(
    "tasks/graph_evaluation/ranker/rerank.cu",
    FLOOR=FLOOR,
    MOST_ARCS=MOST_ARCS,
    NO_TARGET=NO_TARGET,
    SLOT_BYTES=SLOT_BYTES,
    THREE_STEPS_PROMISE=THREE_STEPS_PROMISE,
    UNITS=UNITS,
)
