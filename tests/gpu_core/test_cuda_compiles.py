"""Every kernel compiles under both CUDA versions. NVRTC needs neither a GPU nor a driver."""

import ctypes
import sys
from dataclasses import replace
from functools import cache
from importlib import metadata
from itertools import cycle, product
from typing import get_args

import pytest

from gpu_core.devices.cuda.source import OPTIONS, RANDOMIZE, ROOT
from gpu_core.engine.contrastive.kernels import term_modules
from gpu_core.engine.optimizers.state import NAMES
from gpu_core.job.plan import resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.ops.search.kernels import nearest_module
from gpu_core.ops.sparse.kernels import PRODUCT
from gpu_core.planning.footprint import PlanChoices
from gpu_core.spec.counts import Counts
from gpu_core.tasks.graph_evaluation.ranker.kernels import RERANK
from gpu_core.tasks.knowledge.footprint import make_config
from gpu_core.tasks.knowledge.kernels import modules_of
from gpu_core.tasks.knowledge.model import Loss
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS
from gpu_core.tasks.layout.kernels import forces_module
from gpu_core.tasks.nodes.kernels import sampling_module, training_module
from gpu_core.tasks.nodes.tiles import Objective
from gpu_core.tasks.propagation.cleora.kernels import NORMALIZE
from gpu_core.tasks.recommend.als.kernels import steps_module
from gpu_core.tasks.recommend.mf.footprint import loss_term
from gpu_core.tasks.recommend.mf.kernels import batch_module
from gpu_core.tasks.recommend.two_tower import kernels as towers
from tests.gpu_core.tasks.knowledge.odd_model import ODD_MODEL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is installed on Linux only")


def knowledge_configs():
    """Each model with each norm and each loss, while the other choices take turns."""
    counts = Counts(nodes=1000, edges=9000, relations=50)
    turns = zip(cycle(NAMES), cycle([True, False]))
    for name, model in KNOWLEDGE_MODELS.items():
        norms = [{"norm": 1}, {"norm": 2}] if "norm" in model.params.model_fields else [{}]
        for params, loss in product(norms, get_args(Loss)):
            optimizer, reciprocal = next(turns)
            params = params | {"loss": loss, "reciprocal": reciprocal}
            spec = TrainingSpec(model=name, dim=12, params=params, optimizer={"name": optimizer})
            config = make_config(resolve(spec, counts).config(), counts, PlanChoices("cuda"))
            yield config
    yield replace(config, model=ODD_MODEL, relation_weight=1)


def all_modules():
    yield from (RANDOMIZE, PRODUCT, NORMALIZE, RERANK, forces_module(NAMES.index("momentum")))
    yield from (nearest_module(Metric(comparison, 2, 5)) for comparison in Comparison)
    yield from (sampling_module(both, both) for both in (False, True))
    for dim, optimizer, groups, halves in (
        (128, "sgd", 1, False),
        (16, "adam", 1, False),
        (776, "row_adagrad", 4, False),
        (128, "sgd", 1, True),
        (40, "momentum", 1, True),
    ):
        objective = Objective(dim, NAMES.index(optimizer), 2, 0, 16, groups, halves)
        yield from (training_module(objective, synchronous) for synchronous in (False, True))
    yield from map(steps_module, (256, 8, 1032))
    mf = resolve(TrainingSpec(model="mf", dim=13), Counts(nodes=100, users=90, edges=900))
    term = loss_term(mf.config())
    yield from (batch_module(term), *term_modules(term))
    for sides, has_content in ((2, True), (1, False)):
        yield towers.batch_module(towers.TowerConfig(term, 8, sides, has_content, 0.1, 0.2))
    for config in knowledge_configs():
        yield from filter(None, modules_of(config))
        for term in config.terms.values():
            yield from term_modules(term)


TARGETS = [(12, 75), (13, 90), (13, 75), (12, 90)]  # of CUDA, and compute capability
MODULES = list(dict.fromkeys(all_modules()))
FILES = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.rglob("*.cu"))


@cache
def nvrtc_of(version):
    package = {12: "nvidia-cuda-nvrtc-cu12", 13: "nvidia-cuda-nvrtc"}[version]
    files = {file.name: file.locate() for file in metadata.files(package)}
    # NVRTC looks for its built-ins by name, so they must be loaded first.
    ctypes.CDLL(next(str(files[name]) for name in files if name.startswith("libnvrtc-builtins.so")))
    library = ctypes.CDLL(str(files[f"libnvrtc.so.{version}"]))
    major, minor = ctypes.c_int(), ctypes.c_int()
    library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    assert major.value == version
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


@pytest.mark.parametrize("file", FILES)
def test_kernel_compiles(file):
    """The first variant for every target, and the others for each in turn."""
    first, *others = [module for module in MODULES if module.file == file]
    for module, (version, card) in zip([first] * len(TARGETS) + others, cycle(TARGETS)):
        status, log = compile_for(nvrtc_of(version), module.source(card), f"sm_{card}")
        assert status == 0, (module.constants, log)


def test_an_instruction_that_a_card_lacks_does_not_compile():
    source = '__global__ void wait() { asm volatile("cp.async.bulk.commit_group;"); }'
    assert compile_for(nvrtc_of(13), source, "sm_90")[0] == 0
    assert compile_for(nvrtc_of(13), source, "sm_75")[0] != 0


def test_a_broken_kernel_does_not_compile():
    status, log = compile_for(nvrtc_of(13), "__global__ void broken() { missing(); }", "sm_90")
    assert status != 0
    assert "missing" in log
