# make demo                 embed a small graph and print some nearest neighbours
# make demo EDGES=my.csv    the same for your own file; ARGS="--directed --dim 64" adds flags
# make demo CUDA=13         on an NVIDIA GPU, with CUDA 13 (or 12) from pip
# make test                 run the tests; CUDA=13 includes those that need a GPU
#                           and GRAPHKILN_CUDA_CAPABILITY=75 (or 80) runs older cards' code
#                           CLUSTER=1 installs PyTorch, for the tests of jobs on several workers
# make test-quick           the quickest of them, in about a minute
# make test-all             the same, with the slow runs from end to end
# make test-lowest          all of them on the oldest dependencies allowed, in a folder of their own
# make lint                 check style, types and imports
# make record-release       keep this version's data and answers, for later ones to be tested on

PYTHON ?= python3
VENV ?= .venv
OUT ?= embeddings
CUDA ?=
CLUSTER ?=
CONSTRAINTS := constraints.txt

ifneq ($(filter-out 12 13,$(CUDA)),)
$(error CUDA is 12 or 13, or left out for the CPU)
endif

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
# The library from reading to queries, and one pass through the service.
QUICK := tests/gpu_core/data tests/gpu_core/results tests/gpu_core/test_job.py \
	tests/graphkiln/client tests/graphkiln/in_memory/test_same_answers.py tests/api/test_jobs.py
COMMA := ,
EXTRAS := $(if $(CUDA),cuda$(CUDA)) $(if $(CLUSTER),cluster)
RUNTIME := $(VENV)/.installed-runtime$(if $(CLUSTER),-cluster)$(CUDA)
TOOLS := $(VENV)/.installed-tools$(if $(CLUSTER),-cluster)$(CUDA)

export EDGES OUT

.PHONY: demo test test-quick test-all test-lowest lint install tools record-release

demo: $(RUNTIME)
	@$(BIN)/graphkiln demo $(if $(EDGES),"$$EDGES") --out "$$OUT" $(if $(CUDA),--device cuda) $(ARGS)

test: $(TOOLS)
	$(PYTEST) -m 'not slow' $(ARGS)

test-quick: $(TOOLS)
	$(PYTEST) -m 'not slow' $(QUICK) $(ARGS)

test-all: $(TOOLS)
	$(PYTEST) $(ARGS)

test-lowest:
	$(MAKE) test-all VENV=$(VENV)-lowest CONSTRAINTS=$(VENV)-lowest/lowest.txt

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(RUNTIME)

tools: $(TOOLS)

record-release: $(TOOLS)
	$(BIN)/python -m tests.releases.record

# Debian's Python has no ensurepip unless python3-venv is installed, so pip can come from outside.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "graphkiln needs Python 3.11 or later. Try: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv --without-pip $(VENV)
	$(BIN)/python -m ensurepip --default-pip >/dev/null 2>&1 || \
		$(PYTHON) -m pip --python $(BIN)/python install --quiet pip

# Each line "name>=version" of pyproject.toml becomes name==version.
$(VENV)/lowest.txt: pyproject.toml | $(BIN)/pip
	sed -nE 's/^ +"([a-z0-9-]+)(\[[a-z,]+\])?>=([0-9.]+).*/\1==\3/p' $< >$@

# The CuPy builds for the two CUDA versions are one module, so only one may be installed.
define install
	@echo "Installing into $(VENV). The first time takes a few minutes."
	@$(if $(CUDA),rm -f $(VENV)/.installed-*$(filter-out $(CUDA),12 13))
	@$(if $(CUDA),$(PIP) uninstall -qq --yes cupy-cuda$(filter-out $(CUDA),12 13)x)
	$(PIP) install --quiet --constraint $(CONSTRAINTS) --editable '.$(if $(1),[$(subst $() ,$(COMMA),$(1))])'
	@touch $(RUNTIME) $@
endef

$(RUNTIME): pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	$(call install,$(strip $(EXTRAS)))

$(TOOLS): pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	$(call install,$(strip dev $(EXTRAS)))
