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

# Full campaigns, soaks, many-seed tables and benchmarks: hours. A failure ends nothing early.
# Simulations share the cores; then what runs in real time has them alone.
EVIDENCE = $(BIN)/pytest -rA --timeout=0 --durations=0 --durations-min=60 -o junit_logging=system-out $(ARGS)
evidence: .venv/.evidence
	$(EVIDENCE) -m 'evidence and not alone' --numprocesses=auto --dist=loadfile --junitxml=out/evidence/simulated.xml; \
	simulated=$$?; $(EVIDENCE) -m 'evidence and alone' --junitxml=out/evidence/timed.xml && exit $$simulated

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

.venv/.evidence: .venv/.test
	$(PIP) --editable '.[evidence]'
	touch $@

.venv/.lint: .venv/.test
	$(PIP) --editable '.[lint]'
	touch $@
