"""Reverse-mode automatic differentiation, so that a model is written once and needs no kernel.

A formula is plain arithmetic on parts of vectors. It runs on NumPy arrays, on objects that write
CUDA source, or on `Traced` wrappers of either, which record what the chain rule needs.
"""

from collections.abc import Callable, Sequence
from typing import Any

Number = Any
Parts = Sequence[Number]


class Traced:
    __array_ufunc__ = None  # so that `array * traced` reaches `__rmul__`

    def __init__(self, value: Number, *operands: tuple[Number, Number]) -> None:
        """Each operand comes with the derivative of `value` with respect to it."""
        self.value = value
        self.operands = [pair for pair in operands if isinstance(pair[0], Traced)]
        self.depth: int = max((operand.depth + 1 for operand, _ in self.operands), default=0)

    def __add__(self, other: Number) -> "Traced":
        return Traced(self.value + _value(other), (self, 1), (other, 1))

    def __sub__(self, other: Number) -> "Traced":
        return Traced(self.value - _value(other), (self, 1), (other, -1))

    def __rsub__(self, other: Number) -> "Traced":
        return Traced(other - self.value, (self, -1))

    def __mul__(self, other: Number) -> "Traced":
        return Traced(self.value * _value(other), (self, _value(other)), (other, self.value))

    def __truediv__(self, other: Number) -> "Traced":
        return self * (1 / other)

    def __rtruediv__(self, other: Number) -> "Traced":
        quotient = other / self.value
        return Traced(quotient, (self, -quotient / self.value))

    def __neg__(self) -> "Traced":
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def call(self, function: str) -> "Traced":
        x = self.value
        y = _call(function, x)
        rules = {"cos": lambda: -sin(x), "sin": lambda: cos(x), "rsqrt": lambda: -0.5 * y * y * y}
        return Traced(y, (self, rules[function]()))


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


def backward(formula: Callable[[Parts], Parts], inputs: Parts, output_grads: Parts) -> list[Number]:
    """dL/dinputs, given dL/dformula(inputs)."""
    leaves = [Traced(value) for value in inputs]
    grads: dict[Traced, Number] = {}

    def accumulate(node: Traced, grad: Number) -> None:
        grads[node] = grads[node] + grad if node in grads else grad

    for output, grad in zip(formula(leaves), output_grads, strict=True):
        if isinstance(output, Traced):  # and not a constant
            accumulate(output, grad)
    while (node := max(grads, key=lambda node: node.depth)).depth:
        grad = grads.pop(node)
        for operand, derivative in node.operands:
            accumulate(operand, grad * derivative)
    return [grads.get(leaf, 0.0) for leaf in leaves]
