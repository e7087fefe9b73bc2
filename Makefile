# A thin layer over the `knnlab` command. Bare `make` lists the targets.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
VENV ?= .venv
KNN_DATA_DIR ?= $(if $(wildcard ../shared/data),$(CURDIR)/../shared/data)
export KNN_DATA_DIR
TABLES ?= $(wildcard ../shared/tables)

# These reach the command through the environment, unexpanded, so that they stay text.
TEXT := DATA LABEL OUT TITLE AUTHOR STUDENT_ID
$(foreach name,$(TEXT),$(eval override KNNLAB_$(name) := $$(if $$(filter command,$$(origin $(name))),$$(value $(name)))))
unexport $(TEXT)
export $(addprefix KNNLAB_,$(TEXT))
MAKEOVERRIDES :=
option = $${KNNLAB_$(1):+"--$(2)=$$KNNLAB_$(1)"}

# An active conda environment made from environment.yml is used as it is.
ifneq ($(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/$(SCRIPTS)/knnlab*)),)
BIN := $(CONDA_PREFIX)/$(SCRIPTS)
PY := python
READY :=
else
BIN := $(VENV)/$(SCRIPTS)
PY := "$(BIN)/python"
READY := $(VENV)/.ready
endif

PYTEST := $(PY) -m pytest --numprocesses=logical --maxprocesses=4 --dist=loadgroup

.PHONY: help setup report lab test quick compatibility lint bench lock parameters clean

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

setup: $(READY) ## create .venv from the lock file, as the other targets do, and check pandoc
	@$(PY) -m knnlab.export.pandoc

$(VENV)/.ready: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(PY) -m pip install --quiet --disable-pip-version-check -r requirements.lock -e .
	@touch $@

report: $(READY) ## build build/report.pdf, .html and .docx; for your table add DATA=FILE LABEL=COL
	@"$(BIN)/knnlab" report --fresh $(call option,LABEL,label) $(call option,OUT,out) \
	  $(call option,TITLE,title) $(call option,AUTHOR,author) $(call option,STUDENT_ID,student-id) \
	  $(if $(KNNLAB_DATA),-- "$$KNNLAB_DATA",--figures figures)

lab: $(READY) ## open the notebooks in JupyterLab
	"$(BIN)/knnlab" lab

test: $(READY) ## run the tests, which execute every notebook
	$(PYTEST) -m "not compatibility"

quick: $(READY) ## run the tests that are quick, in about a minute
	$(PYTEST) -m "not slow and not compatibility"

compatibility: $(READY) ## run the long tests: simulations, repeated builds, other machines, earlier releases
	$(PYTEST) -m compatibility

lint: $(READY) ## run ruff and mypy
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"

bench: $(READY) ## install the peers and race them; TABLES=FOLDER adds the accuracy on those tables, AGAINST=FOLDER an earlier checkout
	$(PY) -m pip install --quiet --disable-pip-version-check $(if $(READY),-c requirements.lock) -e '.[bench]'
	TQDM_DISABLE=1 $(PY) -m benchmarks.peers
	TQDM_DISABLE=1 $(PY) -m benchmarks.corners
	TQDM_DISABLE=1 $(PY) -m benchmarks.twins
	$(PY) -m benchmarks.processes $(if $(AGAINST),--against "$(AGAINST)")
	$(PY) -m benchmarks.scale
	TQDM_DISABLE=1 $(PY) -m benchmarks.images
	$(if $(TABLES),TQDM_DISABLE=1 $(PY) -m benchmarks.accuracy "$(TABLES)")

lock: $(READY) ## rewrite requirements.lock from pyproject.toml
	"$(BIN)/uv" pip compile --quiet --universal --python-version 3.11 --extra test --no-annotate \
	  --custom-compile-command 'make lock' pyproject.toml -o requirements.lock

parameters: $(READY) ## rewrite the table notebook's parameters from knnlab/options.py
	$(PY) -m knnlab.present.parameters

clean: ## remove build/
	rm -rf build
