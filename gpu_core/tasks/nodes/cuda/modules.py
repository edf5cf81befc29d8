"""The node models' CUDA sources, with their constants. Needs no GPU."""

from gpu_core.devices.cuda.source import Module, constants_in
from gpu_core.engine.optimizers.cuda import optimizer_constants
from gpu_core.planning.buffers import row_width
from gpu_core.tasks.nodes import tiles

_TILES = constants_in(vars(tiles))


def sampling_module(weighted: bool, biased: bool) -> Module:
    return Module.of("tasks/nodes/cuda/walks.cu", **_TILES, WEIGHTED=weighted, BIASED=biased)


def training_module(objective: tiles.Objective, synchronous: bool) -> Module:
    return Module.of(
        f"tasks/nodes/cuda/{'synchronous' if synchronous else 'hogwild'}.cu",
        **_TILES,
        **optimizer_constants(objective.optimizer),
        WIDTH=row_width(objective.dim),
        NEGATIVE_GROUPS=objective.negative_groups,
        HALVES=objective.halves,
    )
