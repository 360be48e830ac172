PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
NATIVE := $(shell find kernels/csrc passes -name '*.cpp' -o -name '*.h')

.PHONY: install run test lint format clean

install: .venv/.built

.venv/.dependencies: constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "speedgate needs Python 3.11 or newer: run make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet -c constraints.txt scikit-build-core nanobind cmake ninja
	touch $@

# Python edits are live; a change to the C++ or to the metadata builds again.
.venv/.built: .venv/.dependencies pyproject.toml CMakeLists.txt $(NATIVE)
	@echo "Installing the dependencies and building the kernels (a few minutes the first time)"
	PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) install --quiet -c constraints.txt --no-build-isolation \
		--config-settings build-dir=.venv/build --editable '.[dev,pyg]'
	touch $@

run: install
	exec $(BIN)/speedgate serve --demo $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(NATIVE)

clean:
	rm -rf .venv
