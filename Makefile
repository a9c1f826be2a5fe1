# Every target sets up what it needs in .venv.
PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip --quiet
NATIVE := CMakeLists.txt $(shell find dialect -type f)
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint bench sweep wheel check-install clean

# Bytecode is written here, as pip does for a wheel, in case Python is set not to write it.
install: $(VENV)/castir.stamp
	@$(BIN)/python -m compileall -q python

demo: install
	$(BIN)/python examples/demo.py

# lit runs with LLVM's FileCheck, which is stricter, and with the `filecheck` package.
test: install $(VENV)/test.group
	$(BIN)/lit --succinct --verbose test
	$(BIN)/lit --succinct --verbose --param filecheck=filecheck test
	$(BIN)/pytest --quiet --numprocesses auto

lint: install $(VENV)/lint.group $(VENV)/test.group
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install $(VENV)/bench.group
	$(BIN)/python benchmarks/run.py $(ONLY)

# All 2**32 float32 inputs through every small float format: too slow for `make test`.
sweep: install
	$(BIN)/python test/arrays/sweep.py

wheel: $(VENV)/build.stamp
	$(PIP) wheel --no-deps --wheel-dir dist .

# Installs castir as users do, in each way, and runs it outside the checkout.
check-install:
	test/check_install.sh $(PYTHON)

clean:
	rm -rf $(VENV) build dist

$(VENV)/build.stamp: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1" cmake ninja $$($(BIN)/python -c 'import tomllib; \
	  print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"])')
	touch $@

# Python files are read from the checkout, so only a change to the C++ needs this step.
$(VENV)/castir.stamp: $(VENV)/build.stamp $(NATIVE)
	$(PIP) install --no-build-isolation --config-settings build-dir=build/editable --editable .
	touch $@

$(VENV)/%.group: $(VENV)/build.stamp
	$(PIP) install --group $*
	touch $@
