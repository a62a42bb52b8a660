# Every target sets up what it needs in .venv, given Python 3.10+ and a C++17 compiler.
PYTHON ?= python3
BIN := .venv/bin
SOURCES := CMakeLists.txt pyproject.toml $(wildcard cmake/* cpp/*.cpp cpp/*/*)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint stubs docs bench sanitize

demo: .venv/.built .venv/.demo  ## a Firth Cox analysis of real data
	$(BIN)/python examples/demo.py

test: .venv/.built .venv/.test  ## the tests, on each build of the core
	$(BIN)/pytest -q -n auto
	STEADFIT_CORE=avx2 $(BIN)/pytest -q -n auto
	STEADFIT_CORE=baseline $(BIN)/pytest -q -n auto

lint: .venv/.built .venv/.test .venv/.lint  ## style, types and stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/write_stubs.py --check
	$(BIN)/clang-format --dry-run --Werror cpp/*.cpp cpp/*/*

stubs: .venv/.built .venv/.lint  ## rewrite _core.pyi after changing the bindings
	$(BIN)/python tools/write_stubs.py

docs: .venv/.built .venv/.docs  ## the manual, in site/
	$(BIN)/mkdocs build --strict

bench: .venv/.built .venv/.test  ## time the peers, and rewrite the performance page
	$(BIN)/pip install -q --no-build-isolation -C build-dir=build/editable -e ".[bench]"
	$(BIN)/python bench/speed.py
	$(BIN)/python bench/wide.py

sanitize: .venv/.built .venv/.test  ## the tests under ASan, UBSan and TSan (Linux, GCC)
	tools/sanitize.sh address,undefined
	tools/sanitize.sh thread

.venv/.tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/pip install -q --group build
	touch $@

.venv/.built: .venv/.tools $(SOURCES)
	@echo "Compiling the core. The first time takes a few minutes."
	$(BIN)/pip install -q --no-build-isolation -C build-dir=build/editable -e .
	touch $@

.venv/.demo .venv/.test .venv/.lint .venv/.docs: .venv/.%: .venv/.tools
	$(BIN)/pip install -q --group $*
	touch $@
