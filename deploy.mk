.PHONY: bundle gpu-check

## Pack an install for a machine with no network. ARGS="--help" lists the options.
bundle: $(VENV)/.bundle
	PYTHONPATH="docker$${PYTHONPATH:+:$$PYTHONPATH}" $(BIN)/python -m bundle $(ARGS)

## Check and time the GPU paths. It installs nothing: `pip install '.[cuda,train]'` first.
gpu-check:
	PYTHONPATH="service:models:export$${PYTHONPATH:+:$$PYTHONPATH}" \
	  $(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu $(STEPS) $(ARGS)

$(VENV)/.bundle: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[bundle]'
	@touch $@
