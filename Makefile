PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: install bytecode demo quick test lint docs bench

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	@touch $@

# The images and the IR come from Intel's compiler. Both runs are on this CPU; the first takes
# the add-ons that the GPU would.
demo: export PATH := $(BIN):$(PATH)
demo: install
	@mkdir -p build/demo
	offbin wrap fixtures/sycl/postlink/spv.table --sycl-abi 8 -o build/demo/device.o
	offbin ls build/demo/device.o
	offbin props build/demo/device.o --kernel Spec
	offbin resolve build/demo/device.o --device x86_64 --kernel 'Fp*'
	offbin resolve build/demo/device.o --device intel_gpu_tgllp --kernel 'Fp*' || test $$? = 1
	offbin extract build/demo/device.o -o build/demo/images
	offbin split fixtures/conditional/nested.O2.bc -o build/demo/nested
	offbin wrap build/demo/nested/images.table -o build/demo/nested.o
	offbin run build/demo/nested.o --device intel_gpu_tgllp --kernel main::Nested --items 4 --arg 'i32[4]'
	offbin run build/demo/nested.o --device host --kernel main::Nested --items 4 --arg 'i32[4]'

# Where Python is told to write no bytecode, each process that a test starts would compile offbin.
bytecode: install
	$(BIN)/python -m compileall -q __init__.py formats bundler cli

test: bytecode
	$(BIN)/python -m pytest -n auto --dist worksteal

# The tests that need no toolchain.
quick: bytecode
	$(BIN)/python -m pytest -n auto --dist worksteal --ignore tests/interop

# mypy and import-linter name a package after its folder, hence the link.
lint: install
	$(BIN)/python -m pip install --quiet --editable '.[lint]'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/offbin" \
	&& cd "$$links" \
	&& $(BIN)/mypy --config-file offbin/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" offbin \
	&& $(BIN)/lint-imports offbin/pyproject.toml --no-cache

# Writes docs/python.md from the docstrings.
docs: install
	$(BIN)/python docs/make_python.py

bench: install
	$(BIN)/python benchmarks/run.py
