PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
NATIVE := $(shell find kernels/csrc passes -name '*.cpp' -o -name '*.h')

.PHONY: install run test test-quick sanitize lint format clean

install: .venv/.built

.venv/.dependencies: constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "speedgate needs Python 3.11 or newer: run make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet -c constraints.txt scikit-build-core nanobind cmake ninja
	touch $@

# Python edits are live; a change to the C++ or to the metadata builds again.
.venv/.built: .venv/.dependencies pyproject.toml service/pyproject.toml CMakeLists.txt $(NATIVE)
	@echo "Installing the dependencies and building the kernels (a few minutes the first time)"
	PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) install --quiet -c constraints.txt --no-build-isolation \
		--config-settings build-dir=.venv/build --editable '.[dev,pyg]'
	touch $@

run: install
	exec $(BIN)/speedgate serve --demo $(ARGS)

# Three processes fill two cores, since many tests wait for others. tests/conftest.py puts the
# slowest files first.
test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

# The service without its pages: the tests that need no torch, no other process and no PostgreSQL.
test-quick: install
	$(BIN)/pytest --numprocesses 2 -m "not slow" \
		$(addprefix --ignore tests/,kernels passes suites child cli measure web) $(ARGS)

# Python itself is not instrumented, so the runtime is preloaded, with the library whose exceptions
# it intercepts. Output is not captured, or a report would die with the process.
sanitize: install
	PATH="$(CURDIR)/$(BIN):$$PATH" cmake -S . -B .venv/sanitized -G Ninja --log-level=WARNING \
		-DSPEEDGATE_SANITIZE=ON -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" \
		-Dnanobind_DIR="$$($(BIN)/python -m nanobind --cmake_dir)"
	$(BIN)/cmake --build .venv/sanitized
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 SANITIZED_BUILD=.venv/sanitized \
		$(BIN)/python -m pytest -p tests.kernels.sanitized --capture=sys tests/kernels $(ARGS)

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
