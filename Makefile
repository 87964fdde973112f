PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.installed .venv/.kernels
	$(BIN)/pbv demo

test: .venv/.installed .venv/.kernels
	$(BIN)/pytest $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	touch $@

# numba notices an edit to a kernel's own file, but not to the steps that it inlines from other files.
.venv/.kernels: $(shell grep -rlE '@step|intrinsic' --include='*.py' miner worker) | .venv/.installed
	find miner worker -name '*.nb[ic]' -delete
	touch $@
