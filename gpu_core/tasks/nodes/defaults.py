"""The node models' defaults, from a graph's size and density."""

import math
from typing import Any

from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import SpecError
from gpu_core.spec.spec import MAX_EPOCHS, PRESET_LENGTHS, OptimizerName, Spec
from gpu_core.tasks.nodes.params import NodeParams

_LEARNING_RATES: dict[OptimizerName, float] = {
    "sgd": 0.05,
    "momentum": 0.05,
    "adagrad": 0.15,
    "row_adagrad": 0.1,
    "rmsprop": 0.01,
    "adam": 0.01,
}
_PAIRS_PER_NODE = 9000
_FEWEST_EPOCHS = 50
_REACH = 8000
_WEIGHT_DECAY, _MOST_WEIGHT_DECAY = 0.01, 0.02
_WARM_RATE = 0.4
_UNLEARNING = 0.2


def choose_defaults(spec: Spec[NodeParams], counts: Counts) -> dict[str, Any]:
    if spec.evaluate.test and spec.evaluate.holdout:
        raise SpecError("evaluate.holdout", "It would make a second test set. Leave one out.")
    natural = _natural_window(counts)
    # LINE looks at direct neighbours, and at theirs only where there are too few.
    window = spec.params.window or (1 + (natural > 3) if spec.model == "line" else natural)
    optimizer = spec.optimizer.name or "sgd"
    # Small graphs train longer for each node, since that costs next to nothing.
    per_node = _PAIRS_PER_NODE * min(4, max(1, 10_000 / counts.nodes))
    usual = max(per_node * counts.nodes / counts.edges, _FEWEST_EPOCHS)
    epochs = min(math.ceil(usual * PRESET_LENGTHS[spec.preset]), MAX_EPOCHS)
    decay, rate = _weight_decay(natural, window), _LEARNING_RATES[optimizer]
    if spec.init_from:
        rate *= _WARM_RATE
        if not spec.init_from.freeze:
            # Training on learns edges by heart. More decay unlearns that, even in a short run.
            decay *= 1 + min(1, _UNLEARNING * usual / (spec.epochs or epochs))
    params = {"window": window, "weight_decay": round(decay, 5)}
    return {
        "dim": 128,
        "epochs": epochs,
        "params": params | ({"order": 2} if spec.model == "line" else {}),
        "optimizer": {"name": optimizer, "lr": round(rate, 5), "schedule": "linear"},
    }


def _weight_decay(natural_window: int, window: int) -> float:
    """A sparse graph's few edges are soon learnt by heart, which more decay prevents.

    A wider window dilutes what the pairs say, and the same decay would erase it.
    """
    sparseness = max(1, (natural_window - 1) / 2)
    return min(_WEIGHT_DECAY * sparseness * natural_window / window, _MOST_WEIGHT_DECAY)


def _natural_window(counts: Counts) -> int:
    """The steps after which a walk could have reached some thousand nodes, or all of them."""
    degree = max(2 * counts.edges / counts.nodes, 2)
    return min(5, max(1, round(math.log(min(counts.nodes, _REACH), degree))))
