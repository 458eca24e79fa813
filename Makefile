PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-slow hil lint evidence docs clean

demo: .venv/.product
	$(BIN)/gazed demo

test: .venv/.test
	$(BIN)/pytest

test-slow: .venv/.test
	$(BIN)/pytest -m slow --durations=20

# The bench suite, on emulators. For a robot: make hil ARGS="--rig FILE --allow-motion"
hil: .venv/.test
	$(BIN)/pytest tests/hil $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright

# Full campaigns, soaks and many-seed tables: hours.
evidence: .venv/.test
	$(BIN)/pytest -m evidence --capture=no --timeout=0
	$(BIN)/gazed bench

docs: .venv/.product
	$(BIN)/python -m gazed.tools.config_reference docs/configuration.md

clean:
	rm -rf .venv build dist gazed-demo *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/.test: .venv/.product
	$(PIP) --editable '.[test]'
	touch $@

.venv/.lint: .venv/.test
	$(PIP) --editable '.[lint]'
	touch $@
