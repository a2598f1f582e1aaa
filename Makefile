PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
PEERS := .venv-peers/.installed
COMPILED := .venv/.compiled
SOURCES := $(shell find src -name '*.py')

.PHONY: help install train sweep ui test test-browser lint reproduce bench pin

help: ## list these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## /{printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(COMPILED) ## set up .venv and compile the solvers ahead

train: $(READY) ## train and log one run; ARGS="data=iris C=10"
	@$(BIN)/svmlab train $(ARGS)

sweep: $(READY) ## run a sweep; ARGS="kernel=linear,rbf C=1,10"
	@$(BIN)/svmlab train -m $(or $(ARGS),sweep=kernels)

ui: $(READY) ## browse the runs in MLflow
	@$(BIN)/svmlab ui $(ARGS)

test: $(COMPILED) ## run the tests
	$(BIN)/pytest -n 2 $(ARGS)

test-browser: $(COMPILED) ## check MLflow's pages in Chromium, which must be on PATH
	$(BIN)/uv pip install --quiet --python $(BIN)/python playwright
	$(BIN)/pytest -m browser $(ARGS)

lint: $(READY) ## check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reproduce: $(READY) ## run the textbook experiments, and print expected against measured
	@$(BIN)/python -m pipelines.reproduce $(ARGS)

bench: $(COMPILED) $(PEERS) ## time svmlab beside its peers; ARGS="--quick --data FOLDER"
	@env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pipelines.bench $(ARGS)

pin: $(READY) ## write requirements.txt from pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make pin" --output-file requirements.txt pyproject.toml

$(READY): requirements.txt pyproject.toml
	@echo "Setting up .venv"
	@test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e .
	@touch $@

$(COMPILED): $(READY) $(SOURCES)
	@$(BIN)/svmlab compile
	@touch $@

$(PEERS): pipelines/bench/peers.txt | $(READY)
	@$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-peers
	@$(BIN)/uv pip install --quiet --python .venv-peers/bin/python --compile-bytecode -r $<
	@touch $@
