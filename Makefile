PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv

.PHONY: build test lint generate

build: .venv/ready
	$(BIN)/registry-compiler build

test: .venv/ready
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

# Rewrites schemas/ and docs/reference/ from the source.
generate: .venv/ready
	$(BIN)/python scripts/generate.py

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv==0.13.15

.venv/ready: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --locked --all-extras --compile-bytecode --python $(PYTHON)
	touch $@
