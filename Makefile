PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test models servers cluster lint wheel docs constraints install

demo: install
	@rm -rf scratch
	@$(BIN)/ghost --workspace scratch reflect examples/kiln.jsonl

test: .venv/.dev
	$(BIN)/python -m compileall -q ghost  # once, and not in each process that a test starts
	$(BIN)/pytest -q -n auto

# The judge's and the search's models, for the tests of meaning. They are skipped without them.
models: install
	$(BIN)/python -c 'from ghost.models.local_judge import LocalJudge; LocalJudge(print).prepare()'
	$(BIN)/python -c 'from ghost.models.local_embedder import LocalEmbedder as E; [E(is_large=large).fetch(print, lambda: None) for large in (False, True)]'

# Temporal and SeaweedFS, for `make cluster` and the cluster's tests, which are skipped without them.
servers: .venv/servers/bin/weed

.venv/servers/bin/weed: | install
	@command -v micromamba >/dev/null || { echo "This needs micromamba: https://mamba.readthedocs.io"; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv/servers --override-channels \
		--channel conda-forge temporalio-cli=1.7.0 seaweedfs=4.18

cluster: servers
	$(BIN)/pip install --quiet -c constraints.txt -e '.[cluster]'
	$(BIN)/python examples/cluster/local_cluster.py scratch-cluster

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: .venv/.dev
	.ci/wheel

docs: install
	$(BIN)/python tests/cli/test_reference.py

# The newest releases, from a new venv. Run it with the oldest Python that Ghost supports.
constraints:
	rm -rf .venv-new
	$(PYTHON) -m venv .venv-new
	.venv-new/bin/pip install --quiet --no-compile -e '.[dev]'
	.venv-new/bin/pip freeze --exclude-editable --exclude setuptools > constraints.txt
	rm -rf .venv-new

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ghost needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	@touch $@
