"""The optimizers, as their papers state them."""

import numpy as np


def reference_change(optimizer, state, row, gradient, dim, rate):
    """Advances the row's state, and returns what to add to its values."""
    if optimizer in ("momentum", "adam"):
        state["first"][row] = 0.9 * state["first"][row] + 0.1 * gradient
    match optimizer:
        case "sgd":
            return -rate * gradient
        case "momentum":
            return -rate * state["first"][row]
        case "adagrad":
            state["second"][row] += gradient**2
            return -rate * gradient / (np.sqrt(state["second"][row]) + 1e-10)
        case "row_adagrad":
            state["scalar"][row] += (gradient[:dim] ** 2).mean()
            return -rate * gradient / (np.sqrt(state["scalar"][row]) + 1e-10)
    state["scalar"][row] += 1
    steps = state["scalar"][row]
    state["second"][row] = 0.999 * state["second"][row] + 0.001 * gradient**2
    direction = state["first"][row] / (1 - 0.9**steps) if optimizer == "adam" else gradient
    return -rate * direction / (np.sqrt(state["second"][row] / (1 - 0.999**steps)) + 1e-10)
