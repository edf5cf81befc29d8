"""Softmax and self-adversarial (Sun et al. 2019) losses, fused with their gradients."""

import numpy as np

from gpu_core.devices.cpu.threads import inlined, kernel

_ONE = np.float32(1)
_LOWEST = np.float32(-1e30)


@inlined
def _exp(x: np.float32) -> np.float32:
    """For x up to 0. Unlike the library's it is vectorised, and it never makes denormal numbers."""
    power = max(x, np.float32(-50)) * np.float32(1.4426950408889634)
    whole = np.floor(power + np.float32(0.5))
    r = (power - whole) * np.float32(0.6931471805599453)
    rest = np.float32(1 / 6) + r * (np.float32(1 / 24) + r * np.float32(1 / 120))
    rest = _ONE + r * (_ONE + r * (np.float32(1 / 2) + r * rest))
    return (
        np.float32(0) if x < -50 else rest * np.int32(np.int32(whole) + 127 << 23).view(np.float32)
    )


@inlined
def _softplus(x: np.float32) -> float:
    return max(x, 0) + np.log1p(np.exp(-abs(x)))


@inlined
def _sigmoid(x: np.float32) -> np.float32:
    small = _exp(-abs(x))
    return (_ONE if x > 0 else small) / (_ONE + small)


@inlined
def _largest(numbers: np.ndarray) -> np.float32:
    """Compared as integers, since LLVM vectorises a maximum of floats only if none can be NaN."""
    words, top = numbers.view(np.int32), np.int32(-(2**31))
    for i in range(len(words)):
        top = max(top, np.int32(words[i] ^ (words[i] >> 31 & 0x7FFFFFFF)))
    return np.int32(top ^ (top >> 31 & 0x7FFFFFFF)).view(np.float32)


@kernel
def loss_and_grad(
    scores: np.ndarray,
    score_grads: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    spared: np.ndarray,
    rows: np.ndarray,
    biases: np.ndarray,
    queries: int,
    adversarial: bool,
    constants: np.ndarray,
    first: int,
    end: int,
) -> float:
    """scores[Q, c] -> score_grads[Q, c], for some queries. Returns their loss.

    `rows` and `biases` are [chunks, c]. `spared[Q]` is a row that is no negative. It may be empty,
    and so may `weights[Q]`.
    """
    term_weight, margin, temperature = constants
    temperature = temperature if adversarial else _ONE
    loss = 0.0
    for query in range(first, end):
        own, out, label = scores[query], score_grads[query], labels[query]
        own_rows, own_biases = rows[query // queries], biases[query // queries]
        weight = term_weight * (weights[query] if len(weights) else _ONE)
        right, right_row = own[label], own_rows[label]
        spared_row = spared[query] if len(spared) else right_row
        for i in range(len(own)):
            logit = temperature * own[i] + own_biases[i]
            is_negative = (own_rows[i] != right_row) & (own_rows[i] != spared_row)
            out[i] = logit if is_negative else np.float32(-np.inf)
        top = max(_largest(out), _LOWEST if adversarial else right)
        wrong = np.float32(0)
        for i in range(len(own)):
            out[i] = _exp(out[i] - top)
            wrong += out[i]
        if adversarial:
            factor = weight / max(wrong, _ONE)
            for i in range(len(own)):
                if out[i] > 1e-6:
                    loss += factor * out[i] * _softplus(own[i] + margin)
            for i in range(len(own)):
                out[i] *= factor * _sigmoid(own[i] + margin)
            out[label] = -weight * _sigmoid(-right - margin)
            loss += weight * _softplus(-right - margin)
        else:
            total = wrong + _exp(right - top)
            for i in range(len(own)):
                out[i] *= weight / total
            out[label] = -weight * wrong / total
            loss += weight * (np.log(total) + top - right)
    return loss
