# `make` checks every paper and builds the site. It needs only Python 3.11 or later, and installs the rest in .venv.
# With npm as well, the site's exercises run in the page.
PYTHON ?= python3
PYTEST_ARGS ?=
BIN := .venv/bin
READY := .venv/.ready
INSTALL := $(BIN)/uv pip install --python $(BIN)/python

.PHONY: all check runtime site test lint lock install

all: $(READY)
	$(MAKE) --no-print-directory --jobs=2 check runtime
	$(BIN)/paper2kernel site

check: $(READY)
	$(BIN)/paper2kernel check

# The site builds without it too.
runtime: $(READY)
	-$(BIN)/paper2kernel runtime

site: runtime
	$(BIN)/paper2kernel site

# One thread for each worker: the workers already fill the cores.
test: $(READY)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 8 --dist worksteal $(PYTEST_ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# Brings the lock up to date with pyproject.toml, and keeps each version that it already holds.
# To move one: make lock UPGRADE='torch==2.13.0 triton'. The benchmark records name the versions that they ran on.
lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file requirements.lock $(addprefix --upgrade-package=,$(UPGRADE))

install: $(READY)

$(READY): requirements.lock pyproject.toml | $(BIN)/uv
	$(INSTALL) --compile-bytecode --requirements requirements.lock
	$(INSTALL) --no-deps --no-build-isolation --editable .
	touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv==0.13.15
