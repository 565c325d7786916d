PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick lint benchmark

demo: .venv/installed
	$(BIN)/pasc-omop demo --out demo

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

test-quick: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" --durations=5

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks.suite

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed. Name one: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
