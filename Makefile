PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo install dev test test-cluster lint format wheel

## Set up the service, without torch, and run it on sample cameras. ARGS="--port 8001" is passed on.
demo: install
	@$(BIN)/plumewatch demo $(ARGS)

install: $(VENV)/.service
dev: $(VENV)/.dev

## Set up torch, the test tools and an RTSP server, and run the tests. ARGS go to pytest.
test: dev
	$(BIN)/python -m tests.support.tools
	$(BIN)/python -m pytest $(ARGS)

## A real Ray cluster, in namespaces that have no route out and end with it. It needs root.
test-cluster: dev
	$(BIN)/python -m tests.support.tools
	unshare --net --pid --fork --kill-child --mount-proc sh -c \
	  'ip link set lo up && $(BIN)/python -m pytest -s tests/e2e/cluster_on_ray/test_cluster.py $(ARGS); exit $$?'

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

-include deploy.mk
