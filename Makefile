PYTHON ?= python3
GPU ?= 0
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help install lock train train-gpu train-multi-gpu docker test lint tensorboard peers benchmark clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "trainer needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# One stamp per set of extras, so that each is installed once, and again when the versions change.
EXTRAS.gpu := [gpu]
EXTRAS.dev := [dev,onnx,litert,profile,sweep]
.PRECIOUS: .venv/installed-%
.venv/installed-%: setup.cfg constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable '.$(EXTRAS.$*)'
	@touch $@

install: .venv/installed-base ## Set up .venv, with the command in .venv/bin/trainer

lock: | $(BIN)/python ## Renew constraints.txt after a change to setup.cfg; ARGS=--upgrade takes the newest versions
	$(BIN)/python $(INSTALL) uv==0.14.0
	$(BIN)/uv pip compile setup.cfg scripts/peers/requirements.txt --all-extras --universal --python-version=3.11 \
		--quiet --no-annotate --custom-compile-command='make lock' --output-file=constraints.txt $(ARGS)

train: .venv/installed-base ## Train; pass flags as ARGS="--model=cnn"
	@$(BIN)/trainer $(ARGS)

train-gpu: .venv/installed-gpu ## Install the CUDA libraries and train on GPU=0
	@$(BIN)/trainer --device=gpu:$(GPU) $(ARGS)

train-multi-gpu: .venv/installed-gpu ## Install the CUDA libraries and train on all GPUs
	@$(BIN)/trainer --strategy=mirrored --device=gpu $(ARGS)

docker: ## Build the image `trainer`; with EXTRAS=gpu, `trainer:gpu`
	docker build --file scripts/containers/Dockerfile --build-arg EXTRAS=$(EXTRAS) --tag trainer:$(or $(EXTRAS),latest) .

test: .venv/installed-dev ## Run the tests
	$(BIN)/pytest -q --numprocesses=2 --dist=loadfile --no-loadscope-reorder --max-worker-restart=0 $(ARGS)

lint: .venv/installed-dev ## Check style, types and the layers' imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tensorboard: .venv/installed-base ## Serve runs/ at http://localhost:6006
	$(BIN)/tensorboard --logdir=runs --host=localhost $(ARGS)

# The peers get their own environment: TensorFlow would import their libraries at every start.
.venv-peers/installed: scripts/peers/requirements.txt constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python $(INSTALL) --requirement $<
	@touch $@

peers: .venv-peers/installed ## Install PyTorch, JAX, pandas and CatBoost, for the comparisons in scripts/

benchmark: .venv/installed-base .venv-peers/installed ## Time trainer beside its peers; needs an idle machine
	$(BIN)/python -m scripts.benchmark $(ARGS)

clean: ## Remove the environments and caches, but not runs/
	rm -rf .venv .venv-peers build dist *.egg-info .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .hypothesis
	find . -name __pycache__ -prune -exec rm -rf {} +
