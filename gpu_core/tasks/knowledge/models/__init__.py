"""The registry. A model listed here appears in the API, the tests and both back ends."""

from gpu_core.tasks.knowledge.models import complex, distmult, quate, rotate, simple, transe

KNOWLEDGE_MODELS = {
    "transe": transe.MODEL,
    "distmult": distmult.MODEL,
    "complex": complex.MODEL,
    "simple": simple.MODEL,
    "rotate": rotate.MODEL,
    "quate": quate.MODEL,
}
