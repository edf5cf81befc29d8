"""A knowledge-graph model's formula and its derivatives, as CUDA source. Needs no GPU."""

from collections.abc import Callable
from functools import cache

from gpu_core.tasks.knowledge.autodiff import Parts
from gpu_core.tasks.knowledge.model import KnowledgeModel


def _operator(template: str) -> Callable[..., "_Expression"]:
    return lambda *operands: _Expression(template.format(*map(_text, operands)))


class _Expression:
    """Repeated parts are written out again. The compiler finds them."""

    def __init__(self, text: str) -> None:
        self.text = text

    __add__ = __radd__ = _operator("({} + {})")
    __mul__ = __rmul__ = _operator("({} * {})")
    __sub__ = _operator("({} - {})")
    __rsub__ = _operator("({1} - {0})")
    __truediv__ = _operator("({} / {})")
    __rtruediv__ = _operator("({1} / {0})")
    __neg__ = _operator("(-{})")

    def call(self, function: str) -> "_Expression":
        return _Expression(f"{function}f({self.text})")


def _text(number: _Expression | float) -> str:
    return number.text if isinstance(number, _Expression) else f"{float(number)!r}f"


@cache
def formula(model: KnowledgeModel, reciprocal: bool) -> str:
    def array(name: str, count: int) -> Parts:
        return [_Expression(f"{name}[{part}]") for part in range(count)]

    def assign(name: str, parts: Parts) -> str:
        return "".join(f"  {name}[{part}] = {_text(value)};\n" for part, value in enumerate(parts))

    inverted = None if reciprocal else _Expression("inverted")
    given = (array("h", model.parts), array("r", model.relation_parts), inverted)
    for_head, for_relation = model.gradients(*given, array("query_grads", model.parts))
    inputs = "const float* h, const float* r, float inverted"
    return (
        f"__device__ inline void make_query({inputs}, float* q) {{\n"
        f"{assign('q', model.oriented_query(*given))}}}\n"
        f"__device__ inline void query_gradients({inputs}, const float* query_grads, float* dh, "
        f"float* dr) {{\n{assign('dh', for_head)}{assign('dr', for_relation)}}}"
    )
