PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
TABLES ?= $(or $(BLINDTUNE_DATA),../shared)/tables

.PHONY: install demo test test-all test-lowest lint bench

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev,bench]'
	touch $@

demo: install
	$(BIN)/blindtune run configs/cluster/run.toml --out results/demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow' $(ARGS)

test-all: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

# All tests on the lowest version that pyproject.toml allows of each dependency.
# The checks of scikit-learn 1.6 need SCIPY_ARRAY_API.
test-lowest: install
	$(PYTHON) -m venv $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --editable '.[dev]'
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --upgrade --resolution lowest-direct \
		--requirements pyproject.toml $(addprefix --extra ,anndata astro cytometry dask harmony text)
	SCIPY_ARRAY_API=1 $(VENV)/lowest/bin/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python benchmarks/recovery.py $(TABLES)/check $(ARGS)
