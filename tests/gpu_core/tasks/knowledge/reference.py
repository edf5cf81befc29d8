"""The models' scores in float64, written apart from their formulas in the product."""

import numpy as np


def _complex(vectors):
    real, imaginary = np.split(vectors, 2, axis=-1)
    return real + 1j * imaginary


def _quaternion(vectors):
    """As a pair of complex numbers: a + bj."""
    w, x, y, z = np.split(vectors, 4, axis=-1)
    return w + 1j * x, y + 1j * z


def score(model, norm, h, r, t):
    """Broadcasts over leading axes."""
    if model in ("transe", "rotate"):
        gaps = h + r - t if model == "transe" else _complex(h) * np.exp(1j * r) - _complex(t)
        return -np.linalg.norm(gaps, norm, axis=-1)
    if model == "distmult":
        return (h * r * t).sum(axis=-1)
    if model == "complex":
        return (_complex(h) * _complex(r) * _complex(t).conj()).real.sum(axis=-1)
    if model == "simple":
        (h1, h2), (r1, r2), (t1, t2) = (np.split(v, 2, axis=-1) for v in (h, r, t))
        return (h1 * r1 * t2 + t1 * r2 * h2).sum(axis=-1)
    assert model == "quate"
    (a, b), (c, d), (e, f) = map(_quaternion, (h, r, t))
    product = (a * c - b * d.conj()) * e.conj() + (a * d + b * c.conj()) * f.conj()
    return (product.real / np.hypot(abs(c), abs(d))).sum(axis=-1)
