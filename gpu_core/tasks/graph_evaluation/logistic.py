"""Logistic regressions for many labels at once, so that every pass is a matrix product."""

import numpy as np

_TOLERANCE = 0.01  # on the gradient's length, which bounds the distance to the best weights
_MOST_STEPS = 100
_INEXACTNESS = 0.1


def fit_logistic(features: np.ndarray, truth: np.ndarray, strength: float) -> np.ndarray:
    """A row of weights w for each row of `truth`, which minimises |w|^2 / 2 + strength * loss."""
    weights = np.zeros((len(truth), features.shape[1]), np.float32)
    unfinished = np.arange(len(truth))
    for _ in range(_MOST_STEPS):
        chances = (1 + np.tanh(weights[unfinished] @ features.T / 2)) / 2
        gradient = weights[unfinished] + strength * ((chances - truth[unfinished]) @ features)
        steep = np.linalg.norm(gradient, axis=1) > _TOLERANCE
        if not steep.any():
            break
        unfinished, chances = unfinished[steep], chances[steep]
        step = _newton_step(features, strength * chances * (1 - chances), gradient[steep])
        # Shortened like this, a step always lowers the loss (Sun and Tran-Dinh 2019).
        reach = np.abs(step @ features.T).max(axis=1, keepdims=True) + 1e-6
        weights[unfinished] -= step * (np.log1p(reach) / reach)
    return weights


def _newton_step(features: np.ndarray, curvatures: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """By conjugate gradients."""
    step, residual, direction = np.zeros_like(gradient), gradient, gradient
    squares = np.vecdot(gradient, gradient)[:, None]
    enough = _INEXACTNESS**2 * squares
    for _ in range(features.shape[1]):
        if not (moving := squares > enough).any():
            break
        bent = direction + (curvatures * (direction @ features.T)) @ features
        length = moving * squares / (np.vecdot(direction, bent)[:, None] + 1e-30)
        step, residual = step + length * direction, residual - length * bent
        earlier, squares = squares, np.vecdot(residual, residual)[:, None]
        direction = moving * (residual + squares / (earlier + 1e-30) * direction)
    return step
