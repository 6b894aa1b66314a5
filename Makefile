# Each target does its own set-up in .venv, given Python 3.14 or later, Rust 1.100 or later and make.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)

.PHONY: demo test test-oldest lint bench wheel build
.NOTPARALLEL:

test lint bench: EXTRAS := --extras arviz,excel,plot,sklearn

demo: build $(VENV)/demo.installed
	$(BIN)/python examples/penguins.py

test: lint
	cargo test --locked -p partita-core
	$(BIN)/pytest

# The tests, with each Python dependency at its declared minimum, in an environment of their own.
test-oldest: OLDEST := $(VENV)/oldest
test-oldest:
	$(MAKE) VENV=$(OLDEST) $(OLDEST)/bin/python
	$(OLDEST)/bin/python .ci/oldest.py > $(OLDEST)/constraints.txt
	PIP_CONSTRAINT=$(abspath $(OLDEST))/constraints.txt $(MAKE) VENV=$(OLDEST) test

lint: build $(VENV)/test.installed
	cargo fmt --version >/dev/null && cargo clippy --version >/dev/null || rustup component add rustfmt clippy
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ARGS="peers scaling"` runs only those sections.
bench: build $(VENV)/bench.installed
	$(BIN)/python benches/run.py $(ARGS)

# On Linux, zig links against an old glibc, so that the wheel installs on any distribution.
wheel: $(VENV)/wheel.installed
	$(BIN)/maturin build --release --locked --out dist \
		$(if $(filter Linux,$(shell uname -s)),--zig --compatibility manylinux2014)

build: $(VENV)/build.installed
	$(BIN)/maturin develop --release --locked --quiet $(EXTRAS)

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "partita needs Python 3.14 or later")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
