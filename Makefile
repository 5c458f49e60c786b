PYTHON ?= python3
BIN := .venv/bin
# Installs the project with the extras $(1), at the versions in constraints.txt.
install = $(BIN)/python -m uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[$(1)]'

.PHONY: demo test lint sim sim-coverage mutants chaos bench generate pins

demo: .venv/run.installed
	$(BIN)/station-gateway demo

# One worker more than two cores fills the time in which others wait for a browser or a process.
# The tests start many processes. Each would compile all that it imports where bytecode is turned off.
test: export PYTHONDONTWRITEBYTECODE :=
test: export PYTHONPYCACHEPREFIX := $(CURDIR)/.cache/bytecode
test: .venv/test.installed
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

sim: .venv/test.installed
	@$(BIN)/python -m tests.sim $(ARGS)

sim-coverage: .venv/test.installed
	@$(BIN)/python -m tests.sim.branches

mutants: .venv/test.installed
	@$(BIN)/python -m tests.mutants $(ARGS)

chaos: .venv/test.installed
	@$(BIN)/python -m tests.proof.chaos $(ARGS)

bench: .venv/bench.installed
	.ci/postgres/run $(BIN)/python -m benchmarks $(ARGS)

# The files that follow from the code. A test fails while one is stale.
generate: .venv/test.installed
	$(BIN)/station-gateway openapi > openapi.yaml
	$(BIN)/python -m tests.generated_docs
	$(BIN)/python -m tests.generated_client

pins: .venv/uv.installed
	$(BIN)/python -m uv pip compile --quiet --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt $(ARGS)

extras.run := onvif
extras.test := onvif,postgres,compression,test
extras.lint := lint,bench
extras.bench := bench

.venv/uv.installed:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	@touch $@

.venv/%.installed: .venv/uv.installed pyproject.toml constraints.txt
	$(call install,$(extras.$*))
	@touch $@
