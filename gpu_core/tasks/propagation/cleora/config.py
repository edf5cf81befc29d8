"""Cleora's `params`, their defaults, and what `tune` tries around them."""

from typing import Any

from pydantic import Field

from gpu_core.spec.config import Config
from gpu_core.spec.counts import Counts
from gpu_core.spec.fields import Section
from gpu_core.spec.spec import Range, Space, Spec
from gpu_core.tasks.graph_evaluation import LABEL_METRICS, LINK_METRICS
from gpu_core.tasks.propagation.config import DIM, check_one_device
from gpu_core.tasks.task import Tuning

_ROUNDS, _WARM_ROUNDS = 10, 4


class CleoraParams(Section):
    rounds: int = Field(ge=1, le=100)
    """How often the vectors are whitened and then smoothed. Left out, 10, or 4 in a warm start."""

    max_passes: int = Field(ge=1, le=16)
    """The most passes of four hops in a round. The more alike neighbours stay, the more it has."""

    self_weight: float = Field(ge=0.05, le=4)
    """The weight of a node's own vector in a hop, where its neighbours' mean weighs 1."""


def usual_params(is_warm: bool) -> CleoraParams:
    rounds = _WARM_ROUNDS if is_warm else _ROUNDS
    return CleoraParams(rounds=rounds, max_passes=3, self_weight=0.35)


def choose_defaults(spec: Spec, _: Counts) -> dict[str, Any]:
    check_one_device(spec)
    return {"dim": DIM, "params": usual_params(bool(spec.init_from)).model_dump()}


def _space(spec: Config[CleoraParams], _: Counts) -> Space:
    return {
        "params.rounds": Range(low=2, high=min(2 * spec.params.rounds + 1, 100)),
        "params.max_passes": Range(low=1, high=6),
        "params.self_weight": Range(low=0.1, high=1.5, log=True),
    }


TUNING = Tuning(_space, trials=20, label_metrics=LABEL_METRICS, link_metrics=LINK_METRICS)
