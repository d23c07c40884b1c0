PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN := $(VENV)/bin

.PHONY: install demo test test-slow lint docs results gpu

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'cl-bench needs Python 3.11 or newer: set PYTHON=')"
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[dev,cluster,export,text]"
	touch $@

demo: install
	$(BIN)/cl-bench run --strategy limix --scenario digits-domains
	$(BIN)/cl-bench run --strategy limix-plus --scenario digits-domains
	$(BIN)/cl-bench sweep --strategy openvae,openvae-plus,replay,ewc,finetune,joint --scenario open-world-digits --seeds 2 --jobs 2
	$(BIN)/cl-bench sweep --strategy ncm --scenario discover-digits --policy cluster,random,most-novel,all --seeds 2

test: install
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "not slow"

test-slow: install
	$(BIN)/python -m pytest -n 2 --dist loadfile -m slow

docs: install
	$(BIN)/mkdocs build --strict

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

gpu: install
	$(BIN)/python benchmarks/gpu.py

# Hours of work. It can be stopped at any time, and goes on from there.
results: install
	$(BIN)/python benchmarks/reference.py | xargs -n 1 -P $(JOBS) $(BIN)/python benchmarks/reference.py
	$(BIN)/python benchmarks/tables.py
