"""Every kernel compiles under both CUDA versions. NVRTC needs neither a GPU nor a driver."""

import ctypes
import sys
from importlib import metadata

import pytest

from gpu_core.devices.cuda.source import KERNELS, OPTIONS, assemble
from gpu_core.engine.optimizers import state as optimizers
from gpu_core.tasks.knowledge.cuda.formula import formula
from gpu_core.tasks.knowledge.model import Comparison
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is installed on Linux only")

TILE_VARIANTS = [
    {"WIDTH": 128, "OPTIMIZER": optimizers.SGD, "NEGATIVE_GROUPS": 1},
    {"WIDTH": 16, "OPTIMIZER": optimizers.ADAM, "NEGATIVE_GROUPS": 1},
    {"WIDTH": 776, "OPTIMIZER": optimizers.ROW_ADAGRAD, "NEGATIVE_GROUPS": 4},
]
VARIANTS = {
    "devices/cuda/randomize": [{}],
    "tasks/nodes/cuda/walks": [{"WEIGHTED": 0, "BIASED": 0}, {"WEIGHTED": 1, "BIASED": 1}],
    "tasks/knowledge/cuda/triples": [{}],
    "ops/search/nearest": [{"WARPS": 4, "MAX_NEIGHBORS": 256}],
    "tasks/layout/cuda/forces": [
        {"POINTS": 128, "MOST_ARCS": 256, "MEASURED_EVERY": 16, "MAX_NEGATIVES": 1024}
        | {"SHAKE": 1e-4, "OPTIMIZER": optimizers.ADAM}
    ],
    "tasks/knowledge/cuda/queries": [
        {"WIDTH": 16, "RELATION_WIDTH": 16, "DIM": 12, "COMPARISON": comparison}
        | {"PARTS": model.parts, "RELATION_PARTS": model.relation_parts}
        | {"PREDICTS_RELATIONS": name == "complex", "FORMULA": formula(model, reciprocal=False)}
        for name, comparison in (("complex", Comparison.DOT), ("rotate", Comparison.EUCLIDEAN))
        for model in [KNOWLEDGE_MODELS[name]]
    ],
    "tasks/knowledge/cuda/losses": [
        {"COMPARISON": Comparison.EUCLIDEAN, "SAMPLED": 1, "ADVERSARIAL": 1}
    ],
    "tasks/knowledge/cuda/rows": [
        {"WIDTH": 16, "DIM": 12, "COMPARISON": Comparison.EUCLIDEAN, "OPTIMIZER": optimizers.ADAM}
    ],
    "tasks/knowledge/cuda/moduli": [{"WIDTH": 16, "DIM": 12, "PARTS": 2}],
    "tasks/nodes/cuda/skipgram": TILE_VARIANTS,
    "tasks/nodes/cuda/waves": TILE_VARIANTS,
}


@pytest.fixture(scope="module", params=[12, 13])
def nvrtc(request):
    package = {12: "nvidia-cuda-nvrtc-cu12", 13: "nvidia-cuda-nvrtc"}[request.param]
    files = {file.name: file.locate() for file in metadata.files(package)}
    # NVRTC looks for its built-ins by name, so they must be loaded first.
    ctypes.CDLL(next(str(files[name]) for name in files if name.startswith("libnvrtc-builtins.so")))
    library = ctypes.CDLL(str(files[f"libnvrtc.so.{request.param}"]))
    major, minor = ctypes.c_int(), ctypes.c_int()
    library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    assert major.value == request.param
    return library


def compile_for(nvrtc, source, architecture):
    """Returns NVRTC's status and log."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    # Optimising takes most of the time, and finds no errors.
    chosen = (*OPTIONS, f"-arch={architecture}", "--Ofast-compile=max")
    options = [option.encode() for option in chosen]
    array = (ctypes.c_char_p * len(options))(*options)
    status = nvrtc.nvrtcCompileProgram(program, len(options), array)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status, log.value.decode()


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize(
    "name", sorted(path.relative_to(KERNELS).as_posix()[:-3] for path in KERNELS.rglob("*.cu"))
)
def test_kernel_compiles(nvrtc, name, architecture):
    for constants in VARIANTS[name]:
        status, log = compile_for(nvrtc, assemble(name, constants), architecture)
        assert status == 0, log


def test_an_instruction_that_a_card_lacks_does_not_compile(nvrtc):
    source = '__global__ void wait() { asm volatile("cp.async.bulk.commit_group;"); }'
    assert compile_for(nvrtc, source, "sm_90")[0] == 0
    assert compile_for(nvrtc, source, "sm_75")[0] != 0


def test_a_broken_kernel_does_not_compile(nvrtc):
    status, log = compile_for(nvrtc, "__global__ void broken() { missing(); }", "sm_90")
    assert status != 0
    assert "missing" in log
