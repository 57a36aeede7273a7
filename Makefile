# Every target sets up what it needs, given python3.14 and pip.
BIN := .venv/bin
UV := $(or $(shell command -v uv),.tools/bin/uv)
# With no bytecode, imports take three times as long.
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --compile-bytecode

.PHONY: demo test test-slow lint docs bench
.DELETE_ON_ERROR:

demo: .venv/installed
	$(BIN)/python examples/rotation.py

test: .venv/installed-dev
	$(BIN)/python -m pytest $(PYTEST_ARGS)

test-slow: .venv/installed-dev
	$(BIN)/python -m pytest -m slow $(PYTEST_ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

.tools/bin/uv:
	python3 -m pip install --quiet --disable-pip-version-check --root-user-action ignore --target .tools uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q distreg
	touch $@

.venv/installed-dev: .venv/installed | $(UV)
	$(INSTALL) --editable ".[bambi,dask]" --group dev
	touch $@
