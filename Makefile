# Builds in ./build, with the tools in ./.venv. Needs Python 3.11 or later and a C++ compiler.

PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
BIN := $(CURDIR)/.venv/bin
export PATH := $(CURDIR)/build/bin:$(BIN):$(PATH)

SOURCES_CXX = $(shell find core dialects -name '*.cpp' -o -name '*.h')

.PHONY: build demo test lint format docs bench clean

build: build/build.ninja
	$(BIN)/cmake --build build --parallel $(JOBS)

demo: build
	$(SHELL) examples/demo.sh

test: build
	$(BIN)/cmake --build build --target check-mosaic

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/python $(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(SOURCES_CXX)

format: .venv/requirements.txt
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(SOURCES_CXX)

docs: build
	PYTHONPATH=build/python $(BIN)/python docs/generate.py build docs

bench: build
	PYTHONPATH=build/python $(BIN)/python benchmarks/run.py

clean:
	rm -rf build

build/build.ninja: .venv/requirements.txt
	$(BIN)/cmake -G Ninja -S . -B build -DPython_EXECUTABLE=$(BIN)/python \
	  $(if $(MLIR_DIR),-DMLIR_DIR=$(MLIR_DIR))
	@touch $@

.venv/requirements.txt: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python cmake/list_requirements.py > $@.new
	$(BIN)/python -m pip install --quiet --requirement $@.new
	mv $@.new $@
