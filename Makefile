PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/spectra run -c configs/demo.yaml -o out/demo.h5 --force
	@echo "Open out/demo.html in a browser."

test: .venv/installed-test
	$(BIN)/python -m compileall -q spectra # once, for the many tests that start the command
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python benchmarks/run.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet -e ".[$*]"
	touch $@
