"""The knowledge-graph models' CUDA sources, with their constants. Needs no GPU."""

from typing import NamedTuple

from gpu_core.devices.cuda.source import Module, constants_in
from gpu_core.engine.contrastive.cuda.modules import TERM_CONSTANTS
from gpu_core.ops.comparison import Comparison
from gpu_core.planning.buffers import row_width
from gpu_core.tasks.knowledge import config as definitions
from gpu_core.tasks.knowledge.config import KgeConfig
from gpu_core.tasks.knowledge.cuda.formula import formula

_SHARED = TERM_CONSTANTS | constants_in(vars(definitions))


class KnowledgeModules(NamedTuple):
    sampling: Module
    queries: Module
    moduli: Module | None


def modules_of(config: KgeConfig) -> KnowledgeModules:
    model = config.model
    shape = {"WIDTH": config.width, "DIM": config.dim, "PARTS": model.parts}
    queries = _module(
        "queries",
        **shape,
        RELATION_WIDTH=row_width(config.relation_dim),
        RELATION_PARTS=model.relation_parts,
        COMPARISON=config.comparison,
        PREDICTS_RELATIONS=config.relation_weight > 0,
        FORMULA=formula(model, config.reciprocal),
    )
    return KnowledgeModules(
        _module("sampling"),
        queries,
        _module("moduli", **shape) if config.comparison is Comparison.MODULI else None,
    )


def _module(stem: str, **constants: float | str) -> Module:
    return Module.of(f"tasks/knowledge/cuda/{stem}.cu", **_SHARED, **constants)
