"""Derivatives of a model's formula, so that a model is written once and needs no kernel.

The formula is plain arithmetic on parts of vectors. It runs on NumPy arrays, on objects that write
CUDA source, or on `Traced` wrappers of either, which record what the chain rule needs.
"""

from collections.abc import Callable, Sequence
from typing import Any

Number = Any
Parts = Sequence[Number]


class Traced:
    __array_ufunc__ = None  # so that `array * traced` reaches `__rmul__`

    def __init__(self, value: Number, *causes: tuple[Number, Number]) -> None:
        """A cause is an operand, and the derivative of the value with respect to it."""
        self.value = value
        self.causes = [cause for cause in causes if isinstance(cause[0], Traced)]
        self.depth: int = max((operand.depth + 1 for operand, _ in self.causes), default=0)

    def __add__(self, other: Number) -> "Traced":
        return Traced(self.value + _value(other), (self, 1), (other, 1))

    def __sub__(self, other: Number) -> "Traced":
        return Traced(self.value - _value(other), (self, 1), (other, -1))

    def __mul__(self, other: Number) -> "Traced":
        return Traced(self.value * _value(other), (self, _value(other)), (other, self.value))

    def __neg__(self) -> "Traced":
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def call(self, function: str) -> "Traced":
        x = self.value
        y = _call(function, x)
        slopes = {"cos": lambda: -sin(x), "sin": lambda: cos(x), "rsqrt": lambda: -0.5 * y * y * y}
        return Traced(y, (self, slopes[function]()))


def _value(number: Number) -> Number:
    return number.value if isinstance(number, Traced) else number


def _call(function: str, x: Number) -> Number:
    if hasattr(x, "call"):
        return x.call(function)
    xp = x.__array_namespace__()  # importing NumPy would slow the command line's start
    return 1 / xp.sqrt(x) if function == "rsqrt" else getattr(xp, function)(x)


def cos(x: Number) -> Number:
    return _call("cos", x)


def sin(x: Number) -> Number:
    return _call("sin", x)


def rsqrt(x: Number) -> Number:
    return _call("rsqrt", x)


def pull_back(formula: Callable[[Parts], Parts], inputs: Parts, slopes: Parts) -> list[Number]:
    """The gradient, for each of `inputs`, of the sum of `slopes` times the formula's results."""
    leaves = [Traced(value) for value in inputs]
    pending: dict[Traced, Number] = {}

    def credit(node: Traced, slope: Number) -> None:
        pending[node] = pending[node] + slope if node in pending else slope

    for result, slope in zip(formula(leaves), slopes, strict=True):
        credit(result, slope)
    while (node := max(pending, key=lambda node: node.depth)).depth:
        slope = pending.pop(node)
        for operand, derivative in node.causes:
            credit(operand, slope * derivative)
    return [pending[leaf] for leaf in leaves]
