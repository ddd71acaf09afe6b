# Each target sets up what it needs in .venv. Only Python 3.11 or later and make are required.

RECENT := import sys; sys.exit(sys.version_info < (3, 11))
FOUND := $(shell for name in python3 python python3.14 python3.13 python3.12 python3.11; do \
	$$name -c '$(RECENT)' 2>/dev/null && echo $$name && break; done)
PYTHON ?= $(or $(FOUND),$(error Python 3.11 or later was not found; name it with PYTHON=/path/to/python))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
SERVICE_TESTS := tests/cli/service tests/deploy tests/connectors/test_ledger.py

.PHONY: demo test test-library test-service check broker cluster constraints

demo: .venv/installed
	$(BIN)/graphtide demo

# The service's tests mostly wait for brokers, so `make -j2 test` runs the two halves side by side.
test: test-library test-service

# The doctests are found through the installed package, as core/ may not be imported under its folder's name.
test-library: .venv/installed-dev
	$(BIN)/pytest --pyargs graphtide --doctest-modules
	$(BIN)/pytest tests $(SERVICE_TESTS:%=--ignore=%)

test-service: .venv/installed-dev
	$(BIN)/pytest $(SERVICE_TESTS)

check: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

broker:
	$(PYTHON) deploy/broker/launch.py

cluster:
	$(PYTHON) deploy/broker/cluster.py

# Pins the newest versions that pyproject.toml allows.
constraints: | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate --output-file constraints.txt

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

# An editable install links each file of api/, so a new one calls for another.
.venv/installed: pyproject.toml constraints.txt $(wildcard api/*.py) | .venv/pyvenv.cfg
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt $(wildcard api/*.py) | .venv/pyvenv.cfg
	$(INSTALL) '.[dev]'
	touch .venv/installed $@
