"""The CUDA source of `mf`, with its constants. Needs no GPU."""

from gpu_core.devices.cuda.source import Module
from gpu_core.engine.contrastive.cuda.modules import TERM_CONSTANTS
from gpu_core.engine.contrastive.term import LossTerm


def batch_module(loss: LossTerm) -> Module:
    return Module.of(
        "tasks/recommend/mf/batch.cu", **TERM_CONSTANTS, WIDTH=loss.width, DIM=loss.dim
    )
