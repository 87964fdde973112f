PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo kernels test lint bench soak

demo: .venv/.installed
	$(BIN)/pbv demo

kernels: .venv/.installed
	$(BIN)/python -m worker.warm_up

# Compiled first, since each of pytest's processes would do it otherwise.
test: kernels
	$(BIN)/pytest --numprocesses auto --dist loadgroup $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Quix Streams pins another confluent-kafka, so it gets an environment of its own.
bench: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	test -x .venv-bench/bin/python || $(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet quixstreams
	$(BIN)/python -m tests.benchmarks $(if $(DATA),--data '$(DATA)') $(ARGS)

soak: kernels
	$(BIN)/python -m tests.soak $(ARGS)

.venv/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	touch $@
