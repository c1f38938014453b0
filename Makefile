PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Most tests wait more than they compute, so two cores carry this many at once.
WORKERS ?= 5
# For tests that compute. To pytest-xdist, a limit of 0 means no limit.
ONE_PER_CORE := $(if $(filter 0,$(WORKERS)),-n 0,-n auto --maxprocesses=$(WORKERS))
# With tests side by side, more threads for torch would only compete. Each test starts Plumewatch
# anew, which is slower without its cached bytecode.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OMP_NUM_THREADS=1 $(BIN)/python -m pytest
# The newest Python for which ONNX Runtime and Ray have wheels.
NEWEST := 3.14
ON_NEWEST := PYTHON=.tools/python-$(NEWEST)/bin/python VENV=.venv-$(NEWEST)
MAIN_JOB := tests/e2e/test_rtsp_to_alert.py tests/e2e/test_evidence.py

.PHONY: demo install dev dev-newest tools lint format wheel bundle gpu-check
.PHONY: test test-all test-e2e test-release test-models test-cluster test-newest

## Set up the service, without torch, and run it on sample cameras. ARGS="--port 8001" is passed on.
demo: install
	@$(BIN)/plumewatch demo $(ARGS)

install: $(VENV)/.service
dev: $(VENV)/.dev

tools: dev
	$(BIN)/python -m tests.support.tools

## Set up torch, the test tools and an RTSP server, and run the fast tiers. ARGS go to pytest.
test: tools
	$(PYTEST) -n $(WORKERS) $(ARGS)

## Every tier. The cluster mostly waits, so the models train beside it.
test-all: test test-e2e test-release
	$(MAKE) --jobs=$(if $(filter 0,$(WORKERS)),1,2) --output-sync test-models test-cluster

test-e2e: tools
	$(PYTEST) -n $(WORKERS) -m 'not alone' tests/e2e $(ARGS)
	$(PYTEST) -m alone tests/e2e $(ARGS)

test-release: tools
	$(PYTEST) -n $(WORKERS) tests/release $(ARGS)

## These have no deadlines, so they give way to those that have.
test-models: tools
	nice -n 19 $(PYTEST) $(ONE_PER_CORE) tests/models $(ARGS)

## A real Ray cluster, in namespaces that have no route out and end with it. It needs root.
test-cluster: tools
	unshare --net --pid --fork --kill-child --mount-proc sh -c \
	  'ip link set lo up && $(PYTEST) -s tests/e2e/cluster_on_ray/test_cluster.py $(ARGS); exit $$?'

## The fast tiers and the main job on the newest Python, in an environment of its own.
test-newest: dev-newest
	$(MAKE) $(ON_NEWEST) test ARGS='tests/unit tests/service $(MAIN_JOB) $(ARGS)'

dev-newest: dev
	$(BIN)/python -m tests.support.tools python $(NEWEST)
	$(MAKE) $(ON_NEWEST) dev

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

wheel: dev
	$(BIN)/python -m build --wheel

## Pack an install for a machine with no network. ARGS="--help" lists the options.
bundle: $(VENV)/.bundle
	PYTHONPATH="docker$${PYTHONPATH:+:$$PYTHONPATH}" $(BIN)/python -m bundle $(ARGS)

## Check and time the GPU paths. It installs nothing: `pip install '.[cuda,train]'` first.
gpu-check:
	PYTHONPATH="service:models:export$${PYTHONPATH:+:$$PYTHONPATH}" \
	  $(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu $(STEPS) $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.service: pyproject.toml | $(BIN)/pip
	@echo "Installing Plumewatch into $(VENV); the first time takes a minute or two."
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	@echo "Installing the training and test tools into $(VENV); torch is several GB."
	$(BIN)/pip install --quiet --editable '.[train,satellite,cluster,dev]'
	@touch $@ $(VENV)/.service

$(VENV)/.bundle: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[bundle]'
	@touch $@
