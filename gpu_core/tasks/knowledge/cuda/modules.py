"""The knowledge-graph models' CUDA sources, with their constants. Needs no GPU."""

from typing import NamedTuple

from gpu_core.devices.cuda.source import Module, constants_in
from gpu_core.engine.optimizers.cuda import optimizer_constants
from gpu_core.planning.buffers import row_width
from gpu_core.tasks.knowledge import config as definitions
from gpu_core.tasks.knowledge.config import KgeConfig, Side
from gpu_core.tasks.knowledge.cuda.formula import formula
from gpu_core.tasks.knowledge.model import Comparison

_SHARED = constants_in({**vars(definitions), **Comparison.__members__})


class TermModules(NamedTuple):
    rows: Module
    losses: Module


class KnowledgeModules(NamedTuple):
    sampling: Module
    queries: Module
    moduli: Module | None
    entity: TermModules
    relation: TermModules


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
        _term_modules(config, "entity", config.width),
        _term_modules(config, "relation", row_width(config.relation_dim)),
    )


def _term_modules(config: KgeConfig, side: Side, width: int) -> TermModules:
    term, optimizer = config.terms[side], optimizer_constants(config.optimizer)
    loss = {"SAMPLED": term.sampled, "ADVERSARIAL": term.adversarial}
    return TermModules(
        _module("rows", **optimizer, WIDTH=width, DIM=term.dim, COMPARISON=term.comparison),
        _module("losses", **loss, COMPARISON=term.comparison),
    )


def _module(stem: str, **constants: float | str) -> Module:
    return Module.of(f"tasks/knowledge/cuda/{stem}.cu", **_SHARED, **constants)
