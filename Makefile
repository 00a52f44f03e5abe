PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test test-slow test-lowest lint bench study docs

demo: .venv/.report  ## Score and compare two example models, and write report.html
	$(BIN)/calipers score examples/gp.csv examples/forest.csv
	$(BIN)/calipers compare examples/gp.csv examples/forest.csv --metrics rmse,spearman,nll
	$(BIN)/calipers report examples/gp.csv examples/forest.csv -o report.html

test: .venv/.test  ## The quick tests, which need no peer
	$(BIN)/pytest -q -n 2 -m "not slow and not peer"

test-slow: .venv/.peers  ## Peers, simulations, clusters, installs, and Chromium
	REQUIRE_PEERS=1 $(BIN)/pytest -q -n 2 -m "slow or peer"

test-lowest:  ## The quick tests, on the lowest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear build/lowest
	$(PYTHON) tests/lowest_versions.py > build/lowest.txt
	build/lowest/bin/python -m pip install --quiet --constraint build/lowest.txt ".[test]"
	build/lowest/bin/pytest -q -n 2 -m "not slow and not peer"

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.peers  ## Rewrites the tables of docs/benchmarks.md. ONLY=streams runs one section
	$(INSTALL) fev==0.10.0
	$(BIN)/python -m benchmarks $(ONLY)

study: .venv/.test  ## Rewrites the tables of docs/study.md. ONLY=time runs one section
	$(BIN)/python -m studies $(ONLY)

docs: .venv/.docs  ## Rewrites docs/metrics.md, and builds the site in build/site
	{ printf '# Metrics\n\n'; $(BIN)/calipers metrics --format markdown; } > docs/metrics.md
	$(BIN)/mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.report .venv/.test: .venv/.%: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	@touch $@

.venv/.docs: .venv/.report
	$(INSTALL) "mkdocs==1.6.*" "mkdocstrings[python]==1.*"
	@touch $@

.venv/.lint: .venv/.test
	$(INSTALL) "ruff==0.17.*" "mypy==2.5.*" import-linter scipy-stubs pandas-stubs
	@touch $@

# torch goes first, or dotime would choose its version. alf-core asks for a later Python, but runs.
.venv/.peers: .venv/.test
	$(INSTALL) torch==2.13.0
	$(INSTALL) dotime==0.2.0 scoringrules torchmetrics xarray ml_dtypes statsmodels pydantic jaxtyping beartype playwright pypdf build
	$(INSTALL) gpytorch botorch ngboost utilsforecast autorank
	$(INSTALL) --no-deps --ignore-requires-python alf-core==0.1.0
	@touch $@
