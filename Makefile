# Every target sets up what it needs, in VENV.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet $(if $(FLOORS),--constraint $(VENV)/floors.txt)

.PHONY: demo test test-services smoke lint bench calibrate test-3.13 smoke-3.13 test-lowest smoke-lowest

demo: $(VENV)/base
	cd examples/churn && ../../$(BIN)/gatekeeper check boosted.json --policy policy.yaml
	@echo; echo "The next candidate is blocked, so the gate exits 1:"; echo
	cd examples/churn && ../../$(BIN)/gatekeeper check tree.json --policy policy.yaml; test $$? -eq 1

test: $(VENV)/test
	$(BIN)/python -m pytest -n auto -m "not services"

# Tests that start the gate's server or another program: a browser, MLflow, a model server or a store.
test-services: $(VENV)/test
	$(BIN)/python -m pytest -n auto -m services

# Tests that need no extra, and so also show that a base install works.
smoke: $(VENV)/smoke
	$(BIN)/python -m pytest -n auto tests/test_manual.py tests/ledger/test_promotion.py \
		-k "README or data-checks or reports or signing or example_in_the_manual"

# Either of those on the newest Python, or with each dependency at its lowest declared version.
test-3.13 smoke-3.13:
	$(MAKE) $(@:-3.13=) VENV=.venv-$@ PYTHON=python3.13 EXTRAS=,mlflow
test-lowest smoke-lowest:
	$(MAKE) $(@:-lowest=) VENV=.venv-$@ FLOORS=yes EXTRAS=,mlflow

lint: $(VENV)/lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/test
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.wide
	$(BIN)/python -m benchmarks.size
	$(BIN)/python -m benchmarks.inspect_log
	$(BIN)/python -m benchmarks.sanity_cost
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.partitions
	$(BIN)/python -m benchmarks.selection speed
	$(BIN)/python -m benchmarks.probes
	$(BIN)/python -m benchmarks.endpoints
	$(BIN)/python -m benchmarks.report
	$(BIN)/python -m benchmarks.ledger
	$(BIN)/python -m benchmarks.server

calibrate: $(VENV)/test
	$(BIN)/python -m benchmarks.calibration
	$(BIN)/python -m benchmarks.calibration.evaluations
	$(BIN)/python -m benchmarks.calibration.tasks
	$(BIN)/python -m benchmarks.false_alarms
	$(BIN)/python -m benchmarks.canary

$(VENV)/base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python .ci/floors.py > $(VENV)/floors.txt
	$(INSTALL) --editable .
	touch $@

$(VENV)/smoke: $(VENV)/base
	$(INSTALL) hypothesis pytest pytest-xdist
	touch $@

$(VENV)/test $(VENV)/lint: $(VENV)/base
	$(INSTALL) --editable ".[test,$(@F)$(EXTRAS)]"
	touch $@
