PYTHON ?= python3
BIN := .venv/bin
# Each job has a lab of its own. Most of a cluster test is waiting, so three fit even on two cores.
# The files run in order, so that the long cluster tests come first and the unit tests fill the end.
JOBS ?= 3
# The oldest and the newest that fedctl supports.
PYTHONS ?= 3.11 3.14

.PHONY: test test-pythons lint demo sweep venv

test: lint
	$(BIN)/pytest --lab --timeout=900 --numprocesses=$(JOBS) --dist=loadfile --no-loadscope-reorder $(ARGS)

test-pythons: venv
	$(BIN)/python -m scripts.pythons $(filter-out $(EXCEPT),$(PYTHONS)) -- --timeout=900 --numprocesses=$(JOBS) $(ARGS)

lint: venv
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: venv
	@$(BIN)/python -m scripts.demo

sweep: venv
	$(BIN)/python -m tests.faults.sweep $(ARGS)

venv: .venv/installed

.venv/installed: requirements-dev.txt pyproject.toml scripts/create-venv
	scripts/create-venv $(PYTHON)
	touch $@
