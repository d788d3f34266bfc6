PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.lock

.PHONY: demo test test-servers test-cloud lint peers lock

demo: .venv/installed  ## Build the demo shop and its reports under demo/
	@.ci/system-packages reports
	$(BIN)/nightlift demo demo

test: .venv/installed-dev  ## Everything but the engines of the next two targets
	@.ci/system-packages reports tests
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 -m "not server and not cloud"

test-servers: .venv/installed-dev  ## MariaDB, and a two-node Trino
	@.ci/system-packages servers
	@.ci/engines trino
	$(BIN)/pytest --quiet -m server

test-cloud: .venv/installed-dev  ## MySQL, and the real drivers on stand-ins for BigQuery, Databricks and Snowflake
	@.ci/system-packages tests java
	@.ci/engines mysql stand-ins
	$(INSTALL) --editable '.[bigquery,databricks,redshift,snowflake]'
	$(BIN)/pytest --quiet -m cloud

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

peers: .venv/installed-dev  ## What the benchmarks compare with. gbstats pins an older pandas.
	$(INSTALL) --group peers
	$(BIN)/python -m compileall -q pipeline  # as the peers are, and as pip leaves it for users
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-gbstats
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-gbstats gbstats==0.8.0 duckdb

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev --group peers --all-extras --output-file requirements.lock pyproject.toml

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Nightlift needs Python 3.11 or later: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || .ci/system-packages venv
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'uv>=0.8'

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --group dev
	@touch $@
