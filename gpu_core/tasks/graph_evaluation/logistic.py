"""Logistic regression for one label, by Newton's method with conjugate gradients.

A whole fit is one kernel, so that labels are fitted side by side. The Hessian is that of a sample
of the examples, drawn by their curvature (Xu et al. 2016). The gradient is exact.
"""

import numpy as np

from gpu_core.devices.cpu.products import dot
from gpu_core.devices.cpu.threads import inlined, kernel

_MOST_STEPS, _MOST_TRIES = 100, 30
_INEXACTNESS = 0.1
_SAMPLED_FOR_A_WEIGHT = 16


@kernel
def fit_logistic(
    features: np.ndarray,
    truth: np.ndarray,
    strengths: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
) -> None:
    """Move the float32 `weights` w to the least of |w|^2 / 2 + the losses times their `strengths`.

    It ends once the gradient, which bounds the distance to there, is shorter than `tolerance`.
    """
    scores = features @ weights
    slopes, curvatures = np.empty_like(scores), np.empty_like(scores)
    for _ in range(_MOST_STEPS):
        for row in range(len(features)):
            chance = _sigmoid(scores[row])
            slopes[row] = strengths[row] * (chance - truth[row])
            curvatures[row] = strengths[row] * chance * (1 - chance)
        gradient = slopes @ features
        _add(gradient, 1, weights)
        if not dot(gradient, gradient) > tolerance**2:
            return
        step = _newton_step(_sample(features, curvatures), gradient)
        changes = features @ step
        length = _best_length(weights, step, gradient, scores, changes, truth, strengths)
        _add(weights, length, step)
        _add(scores, length, changes)


@kernel
def _sample(features: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    """Some rows, scaled so that their outer products add up to about the losses' Hessian."""
    most, count, total, passed_over = _SAMPLED_FOR_A_WEIGHT * features.shape[1], 0, 1e-30, 0.0
    for row in range(len(features)):
        total += curvatures[row]
    sample, least = (
        np.empty((min(most, len(features)), features.shape[1]), np.float32),
        total / most,
    )
    for row in range(len(features)):  # a row stands for the flat ones before it
        passed_over += min(curvatures[row], least)
        if passed_over >= least and count < len(sample):
            scale = np.float32(np.sqrt(max(curvatures[row], least)))
            for i in range(features.shape[1]):
                sample[count, i] = scale * features[row, i]
            count, passed_over = count + 1, passed_over - least
    return sample[:count]


@kernel
def _newton_step(sample: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    step, residual, direction = np.zeros_like(gradient), -gradient, np.zeros_like(gradient)
    squares, earlier = dot(residual, residual), np.float32(1)
    enough = _INEXACTNESS**2 * squares
    for _ in range(len(gradient)):
        for i in range(len(gradient)):
            direction[i] = residual[i] + squares / earlier * direction[i]
        bent = (sample @ direction) @ sample
        _add(bent, 1, direction)
        length = squares / dot(direction, bent)
        _add(step, length, direction)
        _add(residual, -length, bent)
        earlier, squares = squares, dot(residual, residual)
        if squares <= enough:
            break
    return step


@inlined
def _best_length(
    weights: np.ndarray,
    step: np.ndarray,
    gradient: np.ndarray,
    scores: np.ndarray,
    changes: np.ndarray,
    truth: np.ndarray,
    strengths: np.ndarray,
) -> float:
    """A multiple of the step at which the loss has become nearly level, found by bisection."""
    level, low, high, length = -2 * _INEXACTNESS * dot(gradient, step), 0.0, np.inf, 1.0
    for _ in range(_MOST_TRIES):
        slope = dot(weights, step) + length * dot(step, step)
        for row in range(len(scores)):
            error = _sigmoid(scores[row] + length * changes[row]) - truth[row]
            slope += strengths[row] * error * changes[row]
        if abs(slope) <= level:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length = min(2 * length, (low + high) / 2)
    return length


@inlined
def _sigmoid(score: float) -> float:
    return 1 / (1 + np.float64(np.exp(np.float32(min(max(-score, -40), 40)))))


@inlined
def _add(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += np.float32(factor) * source[i]
