# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench calibrate

demo: .venv/base
	cd examples/churn && ../../$(BIN)/gatekeeper check boosted.json --policy policy.yaml
	@echo; echo "The next candidate is blocked, so the gate exits 1:"; echo
	cd examples/churn && ../../$(BIN)/gatekeeper check tree.json --policy policy.yaml; test $$? -eq 1

test: .venv/test
	$(BIN)/python -m pytest -n auto

lint: .venv/lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/test
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.selection speed
	$(BIN)/python -m benchmarks.probes
	$(BIN)/python -m benchmarks.report
	$(BIN)/python -m benchmarks.ledger

calibrate: .venv/test
	$(BIN)/python -m benchmarks.calibration

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/test .venv/lint: .venv/base
	$(BIN)/python -m pip install --quiet --editable ".[test,$(@F)]"
	touch $@
