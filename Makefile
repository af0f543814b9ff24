# Needs only Python 3.11 or newer. Everything else is installed on first use.
PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: help demo run test lint generate chaos bench

help: ## List these targets; ARGS='...' passes options to demo, run, test, chaos and bench
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-9s %s\n", $$1, $$2}' Makefile

demo: .venv/.installed ## Serve metrics of simulated activity through real Kafka; needs no cluster
	$(BIN)/kubefold demo $(ARGS)

run: .venv/.installed ## Watch the cluster of the current kubeconfig
	$(BIN)/kubefold run $(ARGS)

test: .venv/.installed ## Run the tests, on real Kafka, kube-apiserver and Prometheus
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/.installed ## Check style, types and import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/.installed ## Rewrite schemas/ and docs/metrics.md from the code
	$(BIN)/python -m tests.generated

chaos: .venv/.installed ## Inject faults under load, and compare the numbers with a recount
	$(BIN)/python -m tests.chaos $(ARGS)
	$(BIN)/python -m tests.chaos.store

bench: .venv/.installed-bench .venv/quix/.installed ## Measure speed against Kafka Streams, Quix Streams, Faust and kube-state-metrics
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("kubefold needs Python 3.11 or newer; name one with make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing kubefold and its dependencies into .venv" >&2
	$(PIP_INSTALL) --editable '.[cel,local,dev]'
	@touch $@

.venv/.installed-bench: .venv/.installed
	$(PIP_INSTALL) --editable '.[cel,local,dev,bench]'
	@touch $@

.venv/quix/.installed: benchmarks/peers/requirements.txt | $(BIN)/pip
	$(PYTHON) -m venv .venv/quix
	.venv/quix/bin/python -m pip install --quiet --requirement $<
	@touch $@
